import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { highlight } from "../src/highlight.js";
import { digest } from "./support/digest.js";

const read = (name) => readFileSync(new URL(`recorded/${name}`, import.meta.url), "utf8");
const events = read("events.jsonl").trim().split("\n").map(JSON.parse);
const expected = JSON.parse(read("stories.json"));

test("the recorded events fold into the recorded stories", () => {
  assert.deepEqual(digest(events), expected);
});

test("repeats and unknown types change nothing", () => {
  const unknown = { ...events[0], type: "script.paused", seq: events.length + 1 };
  assert.deepEqual(digest([...events, ...events.slice(0, -3), unknown]), expected);
});

test("highlighting keeps every character, wherever the script is cut", () => {
  const script = 'const a = `x\n${1}` /* y\n*/ + "z\\"" // q\n\nawait tools.mail.send(a.default, 0x1f);';
  for (let end = 0; end <= script.length; end++) {
    const lines = highlight(script.slice(0, end)).map((line) => line.map(({ text }) => text).join(""));
    assert.equal(lines.join("\n"), script.slice(0, end));
  }
  const coloured = highlight(script)
    .at(-1)
    .flatMap(({ kind, text }) => (kind ? `${kind} ${text}` : []));
  assert.deepEqual(coloured, ["keyword await", "tool tools.mail.send", "number 0x1f"]);
});
