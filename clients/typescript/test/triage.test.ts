import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

/** Runs the example with this answer, and gives the lines that it printed for a reader. */
async function triage(answer: string) {
  const running = promisify(execFile)(process.execPath, [join(import.meta.dirname, "../../triage/triage.mjs")]);
  running.child.stdin!.end(`${answer}\n`);
  const lines = (await running).stdout.split("\n");
  return (reader: string) =>
    lines.filter((line) => line.startsWith(`${reader}> `)).map((line) => line.slice(reader.length + 2));
}

test("the triage example asks once, sends exactly its drafts, and keeps the tickets from the model", async () => {
  const printed = await triage("y");
  const parsed = (reader: string) => printed(reader).map((line) => JSON.parse(line));
  const angry = Array.from({ length: 20 }, (_, index) => `customer${10 * index + 4}@example.com`);
  assert.deepEqual(
    parsed("sent").map(({ to }) => to),
    angry,
  );
  assert.deepEqual(parsed("sent"), parsed("draft"));
  assert.equal(printed("person").filter((line) => line.startsWith("Approval needed")).length, 1);
  assert.deepEqual(printed("log"), ["The stand-in was asked 220 times."]);
  assert.match(printed("model").join("\n"), /"replied":\s*20/);
  assert.doesNotMatch(printed("model").join("\n"), /kettle|unacceptable/);
  assert.match(printed("person").at(-1)!, /“Broken kettle, again”/);
});

test("the triage example sends nothing after a no", async () => {
  const printed = await triage("n");
  assert.deepEqual([printed("draft").length, printed("sent")], [20, []]);
});
