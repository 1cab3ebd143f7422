#!/usr/bin/env node
// The `sluicegate` command of a package that has a platform package beside it.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { packagedBinary, PLATFORM_PACKAGE } from "./binary.js";

const binary = packagedBinary();
if (!binary) {
  console.error(`The package ${PLATFORM_PACKAGE}, which holds Sluicegate's program, isn't installed. Install it too.`);
  process.exit(1);
}
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
// A terminal sends Ctrl-C to the child too, which would take a second one to mean "at once".
process.on("SIGINT", () => process.stdin.isTTY || process.stderr.isTTY || child.kill("SIGINT"));
child.on("error", (error) => {
  console.error(`Can't start ${binary}: ${error.message}.`);
  process.exit(1);
});
child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal!]));
