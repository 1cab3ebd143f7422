// Writes src/protocol.ts from protocol/schema.json, and copies the fold of events from the web component.
// With --check it only says whether they are current.
// json-schema-to-typescript 16 isn't used, because it gives the events' types numbered names such as `Event1`.
import { readFileSync, writeFileSync } from "node:fs";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const schema = JSON.parse(read("../../protocol/schema.json"));
const SCALARS = { string: "string", integer: "number", number: "number", boolean: "boolean", null: "null" };

const comment = ({ description }, indent = "") =>
  description ? `${indent}/** ${description.replaceAll("*/", "*\\/").replace(/\s+/g, " ")} */\n` : "";

/** The alternatives of a type. */
function union(node) {
  if (node.$ref) return [node.$ref.split("/").at(-1)];
  if (node.const ?? node.enum) return (node.enum ?? [node.const]).map((value) => JSON.stringify(value));
  if (node.oneOf ?? node.anyOf) return (node.oneOf ?? node.anyOf).flatMap(union);
  if (!node.type) return ["unknown"];
  return [node.type].flat().map((type) => {
    if (type === "array") return `Array<${union(node.items).join(" | ")}>`;
    if (type === "object" && node.additionalProperties) {
      return `Record<string, ${union(node.additionalProperties).join(" | ")}>`;
    }
    if (!SCALARS[type]) throw new Error(`generate.js has no rule for ${JSON.stringify(node)}`);
    return SCALARS[type];
  });
}

function fields(node) {
  // Params, which refuse unknown fields, may hold null. The host itself leaves an absent field out.
  const takesNull = node.additionalProperties === false;
  const lines = Object.entries(node.properties).map(([name, field]) => {
    const type = union(field).filter((each) => takesNull || each !== "null");
    return `${comment(field, "  ")}  ${name}${node.required?.includes(name) ? "" : "?"}: ${type.join(" | ")};\n`;
  });
  return `{\n${lines.join("")}}`;
}

function declare(name, node) {
  if (node.type !== "object") return `type ${name} = ${union(node).join(" | ")};`;
  if (!node.properties) return `type ${name} = Record<string, never>;`;
  if (!node.oneOf) return `interface ${name} ${fields(node)}`;
  const variants = node.oneOf.map((each) => `  | ({ type: ${union(each.properties.type)} } & ${union(each)})\n`);
  return `type ${name} = ${fields(node)} & (\n${variants.join("")});`;
}

const methods = Object.entries(schema.methods).map(
  ([name, { params, result }]) => `  "${name}": { params: ${union(params)}; result: ${union(result)} };\n`,
);
const text = [
  "// Generated from protocol/schema.json by `npm run generate`. Don't edit it.\n",
  ...Object.entries(schema.$defs).map(([name, node]) => `${comment(node)}export ${declare(name, node)}\n`),
  `${comment(schema)}export interface Methods {\n${methods.join("")}}\n`,
].join("\n");

// A copy, so that this folder builds alone.
const FOLD = "ui-events/web/src/pieces.js";
const fold = `// Copied from ${FOLD} by \`npm run generate\`. Don't edit it.\n${read(`../../${FOLD}`)}`;

for (const [path, wanted] of Object.entries({ "src/protocol.ts": text, "src/pieces.js": fold })) {
  if (!process.argv.includes("--check")) {
    writeFileSync(new URL(path, import.meta.url), wanted);
  } else if (read(path) !== wanted) {
    console.error(`${path} doesn't match its source. Run \`npm run generate\`.`);
    process.exitCode = 1;
  }
}
