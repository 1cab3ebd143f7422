import assert from "node:assert/strict";
import { test } from "node:test";
import { compare, loadRows } from "../src/rows.js";
import { inert } from "../src/words.js";

test("what rows share and what each holds besides always make up its text again", () => {
  let seed = 7;
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const words = ["pay", "a-long-shared-word", "https://x.example/a", "⟦row 2: /a b⟧", "\n", "", "ana@x.example"];
  const some = (count) => Array.from({ length: count }, () => words[below(words.length)]);
  let split = 0;
  for (let round = 0; round < 2000; round++) {
    const model = ["Dear", ...some(below(8))];
    const texts = [0, 1, 2].map(() => model.toSpliced(1 + below(8), below(2), ...some(below(3))).join(" "));
    const { shared, own } = compare(texts.map((body) => ({ body })));
    const parts = shared[0]?.parts ?? ["", ""];
    if (shared.length && parts.length > 1) split++;
    const whole = own.map(([field]) => parts.map((part, at) => part + (field?.texts[at] ?? "")).join(""));
    assert.deepEqual(whole, texts);
  }
  assert.ok(split > 500);
});

test("a field that one row adds, or that differs only in its type or place, isn't shared", () => {
  const { shared, own } = compare([
    { to: "a", n: 1, x: { y: 1 } },
    { to: "a", n: "1", "x.y": 1, bcc: "b" },
  ]);
  assert.deepEqual(shared, [{ pointer: "/to", parts: ["a"] }]);
  assert.deepEqual(
    own.map((fields) => fields.map(({ pointer }) => pointer).join()),
    ["/n,/x/y", "/n,/x.y,/bcc"],
  );
});

test("rows are paged by their own numbers", async () => {
  const rows = [4, 9, 10].map((row) => ({ row }));
  const request = async (_, { after }) => ({ rows: rows.filter(({ row }) => row > after).slice(0, 2) });
  assert.deepEqual(await loadRows({ plan: { rows: 3 } }, request), rows);
});

test("rows that repeat, or end early, are an error", async () => {
  for (const pages of [
    [[1], []],
    [[1], [1]],
  ]) {
    const request = async () => ({ rows: pages.shift().map((row) => ({ row })) });
    await assert.rejects(loadRows({ plan: { rows: 2 } }, request), /didn't arrive/);
  }
});

test("invisible characters are spelled out, but for those that emoji and scripts need", () => {
  for (const hidden of "\u00ad\u034f\u115f\u180e\u200b\u200c\u200d\u202e\u2066\u206a\u3164\ufe0f\u{e0041}\u{e0100}\r\0") {
    assert.equal(inert(`a${hidden}b`), `a\\u{${hidden.codePointAt(0).toString(16)}}b`);
  }
  for (const text of ["👩\u200d💻", "❤\ufe0f\u200d🔥", "1\ufe0f\u20e3", "می\u200cروم", "a\tb\n"])
    assert.equal(inert(text), text);
  assert.equal(inert("é\u200d\u200d"), "é\u200d\\u{200d}");
});
