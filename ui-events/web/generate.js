// Writes src/protocol.ts and wording.json. With --check it only says whether they are current.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const at = (path) => fileURLToPath(new URL(path, import.meta.url));
const read = (path) => readFileSync(at(path), "utf8");
const isCheck = process.argv.includes("--check");

// The client's generator makes the types from the schema. They are copied, so that this package stands alone.
execFileSync(process.execPath, [at("../../clients/typescript/generate.js"), ...process.argv.slice(2)]);
const types = read("../../clients/typescript/src/protocol.ts");

const modules = readdirSync(at("src")).filter((name) => name.endsWith(".js"));
const source = modules.map((name) => read(`src/${name}`)).join("\n");
const sentences = [...source.matchAll(/\b(?:t|en)\(\s*("(?:[^"\\]|\\.)+")/g)].map(([, text]) => JSON.parse(text));
const counts = [...source.matchAll(/\bcount\([^"\n]*, "([^"]+)"\)/g)].map(([, noun]) => `{n} ${noun}|{n} ${noun}s`);
const own = [...sentences, ...counts].sort().map((text) => [text, text]);
const wording = { ...JSON.parse(read("../../protocol/schema.json")).wording, ...Object.fromEntries(own) };

const files = { "src/protocol.ts": types, "wording.json": `${JSON.stringify(wording, null, 2)}\n` };
for (const [path, wanted] of Object.entries(files)) {
  if (!isCheck) {
    writeFileSync(at(path), wanted);
  } else if (read(path) !== wanted) {
    console.error(`${path} doesn't match its source. Run \`npm run generate\`.`);
    process.exitCode = 1;
  }
}
