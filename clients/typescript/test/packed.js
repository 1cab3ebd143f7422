// Runs the tests against the package as a user gets it: packed, installed, and compiled against its own types.
// The folder lies inside this one so that the development dependencies resolve. Arguments pick test files.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";

const root = resolve(import.meta.dirname, "..");
const packed = resolve(root, ".packed");
const env = {
  ...process.env,
  FIXTURES: resolve(root, "../../tests/fixtures"),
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

const wanted = (name) => process.argv.length === 2 || process.argv.slice(2).some((word) => name.includes(word));

/** Compiles the test files in a folder that has the package installed, and runs the wanted ones. */
function testIn(folder, include) {
  for (const source of ["test", "example"]) cpSync(resolve(root, source), resolve(folder, source), { recursive: true });
  const compilerOptions = { rootDir: ".", outDir: "built", declaration: false };
  const project = { extends: resolve(root, "tsconfig.json"), compilerOptions, include };
  writeFileSync(resolve(folder, "tsconfig.json"), JSON.stringify(project));
  run(folder, process.execPath, resolve(root, "node_modules/typescript/bin/tsc"));
  const built = resolve(folder, "built/test");
  const tests = readdirSync(built).filter((name) => name.endsWith(".test.js") && wanted(name));
  run(built, process.execPath, "--test", "--test-reporter=spec", "--test-timeout=300000", ...tests);
}

for (const example of ["../../examples/billing", "../../examples/triage", "react-chat"]) {
  cpSync(resolve(root, example), resolve(packed, basename(example)), { recursive: true });
}
testIn(packed, ["test/*.ts", "example"]);

// Once more for the AI SDK's tests, with version 7 in the place of 6.
if (["ai.test.js", "ai-tools.test.js", "ai-approvals.test.js"].some(wanted)) {
  const seven = resolve(packed, "ai7");
  cpSync(resolve(packed, "node_modules/sluicegate"), resolve(seven, "node_modules/sluicegate"), { recursive: true });
  symlinkSync(resolve(root, "node_modules/ai7"), resolve(seven, "node_modules/ai"));
  testIn(seven, ["test/ai*.test.ts"]);
}
