// Runs the tests against the package as a user gets it: packed, installed, and compiled against its own types.
// The folder lies inside this one so that the development dependencies resolve. Arguments pick test files.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";

const root = resolve(import.meta.dirname, "..");
const packed = resolve(root, ".packed");
const env = {
  ...process.env,
  SLUICEGATE_BIN: resolve(process.env.SLUICEGATE_BIN || `${root}/../../target/debug/sluicegate`),
};

function run(cwd, command, ...args) {
  const { status, error } = spawnSync(command, args, { cwd, env, stdio: "inherit" });
  if (status === 0) return;
  console.error(`${command} ${args.join(" ")} failed. ${error?.message ?? ""}`);
  process.exit(1);
}

run(root, process.execPath, "generate.js", "--check");
run(root, env.SLUICEGATE_BIN, "--version");

for (const stale of [packed, resolve(root, "dist")]) rmSync(stale, { recursive: true, force: true });
mkdirSync(packed);
run(root, "npm", "pack", "--loglevel=error", "--pack-destination", packed);
const [archive] = readdirSync(packed);
writeFileSync(resolve(packed, "package.json"), JSON.stringify({ private: true, type: "module" }));
run(packed, "npm", "install", "--prefix", packed, "--prefer-offline", "--no-audit", "--no-fund", `./${archive}`);

for (const folder of ["test", "example"]) cpSync(resolve(root, folder), resolve(packed, folder), { recursive: true });
const compilerOptions = { rootDir: ".", outDir: "built", declaration: false };
const project = { extends: "../tsconfig.json", compilerOptions, include: ["test/*.ts", "example"] };
writeFileSync(resolve(packed, "tsconfig.json"), JSON.stringify(project));
run(packed, process.execPath, resolve(root, "node_modules/typescript/bin/tsc"));

const wanted = (name) => process.argv.length === 2 || process.argv.slice(2).some((word) => name.includes(word));
const tests = readdirSync(resolve(packed, "built/test")).filter((name) => name.endsWith(".test.js") && wanted(name));
run(
  resolve(packed, "built/test"),
  process.execPath,
  "--test",
  "--test-reporter=spec",
  "--test-timeout=300000",
  ...tests,
);
