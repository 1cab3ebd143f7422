import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const here = fileURLToPath(new URL("..", import.meta.url));

const USE = `
import { connect, Stories } from "sluicegate-story";
const stories = new Stories();
stories.apply({ type: "script.run", conversationId: "c", seq: 1, runId: "r", title: "Packed" });
console.log(stories.get("r")?.run.title);

/** @param {import("sluicegate-story").ScriptStory} element */
export function show(element) {
  element.source = connect({ url: "/", conversationId: "c", token: async () => "t" });
  // @ts-expect-error A source needs its stories.
  element.source = {};
  document.createElement("script-story").source = element.source;
  // @ts-expect-error The tag is known.
  document.createElement("script-conversation").source = 1;
}`;

test("the wire types and the list of wording are current", () => {
  execFileSync(process.execPath, ["generate.js", "--check"], { cwd: here });
});

test("the packed archive has types, and can be imported where there is no DOM", (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "sluicegate-story-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8" });
  execFileSync("npm", ["pack", "--silent", "--pack-destination", cwd], { cwd: here });
  const [archive] = readdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  writeFileSync(join(cwd, "use.js"), USE);
  run("npm", "install", "--offline", "--no-audit", `./${archive}`);
  const flags = ["--noEmit", "--strict", "--allowJs", "--checkJs", "--module", "nodenext"];
  run(join(here, "node_modules/.bin/tsc"), ...flags, "use.js");
  assert.equal(run(process.execPath, "use.js"), "Packed\n");
});
