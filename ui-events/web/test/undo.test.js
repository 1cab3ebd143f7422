// Undo of a backend's changes: a selection, later changes, a preview that no longer holds, and Stop.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { assertAccessible, button, launch, shows } from "./support/browser.js";
import { onPhone } from "./support/page.js";
import { until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

async function tagged(t, count, onUndo, more) {
  const tools = [{ name: "tag", effect: "write", reversible: true, undo: true, run: () => true, onUndo, ...more }];
  const opened = await onPhone(t, browser, { mode: "auto", tools });
  await opened.backend.run("Tag", `for (let n = 1; n <= ${count}; n++) await tools.tag({ id: "m" + n + "x" })`);
  return opened;
}

test("a selection is found by a search, and undone in one request", async (t) => {
  const undone = [];
  const { page } = await tagged(t, 150, ({ id }) => (undone.push(id), {}));
  await button(page, "Undo all 150 changes").click();
  await button(page, "Choose which").click();
  for (const id of ["m149x", "m7x"]) {
    await page.getByLabel("Search the changes").fill(id);
    await page.getByRole("checkbox", { name: id }).check();
  }
  await assertAccessible(page);
  await button(page, "Go on with 2").click();
  await shows(page, "Undo will take back 2 calls");
  await button(page, "Undo").click();
  await shows(page, "2 changes undone");
  assert.deepEqual(undone, ["m149x", "m7x"]);
});

test("Stop ends an Undo that is under way, and no Redo is offered for a tool that has none", async (t) => {
  const held = [];
  const { page } = await tagged(t, 5, () => new Promise((answer) => held.push(answer)), { redo: false });
  await button(page, "Undo all 5 changes").click();
  await button(page, "Undo").click();
  await until(() => held[0]);
  await assertAccessible(page);
  const isStop = (response) => response.request().postData()?.includes("run.stop");
  await Promise.all([page.waitForResponse(isStop), button(page, "Stop").click()]);
  held[0]({});
  await shows(page, "Undo was stopped.");
  await button(page, "Undo all 4 changes").waitFor();
  assert.equal(held.length, 1);
  assert.equal(await page.getByRole("button", { name: /^Redo/ }).count(), 0);
});

test("a record that was changed again is undone only when the person includes it", async (t) => {
  const undone = [];
  const { page, card, backend } = await tagged(t, 1, ({ id }) => (undone.push(id), {}));
  await backend.run("Again", `await tools.tag({ id: "m1x", colour: "red" })`);
  await button(card, "Undo 1 change").click();
  await shows(card, "Nothing would change");
  await button(card, "Include what was changed since").click();
  await shows(card, "that change would be lost");
  await assertAccessible(page);
  assert.deepEqual(undone, []);
  await button(card, "Undo").click();
  await shows(card, "1 change undone");
  assert.deepEqual(undone, ["m1x"]);
});

test("a file that is edited after a forced preview is kept, and the preview is shown anew", async (t) => {
  const { server, page, backend } = await onPhone(t, browser, { mode: "acceptEdits" });
  const path = join(server.workspace, "a.txt");
  await backend.run("Write", `await tools.Write({ file_path: "a.txt", content: "one" })`);
  await writeFile(path, "two");
  await button(page, "Undo 1 change").click();
  await button(page, "Include files changed since").click();
  await shows(page, "Those edits go");
  await writeFile(path, "three");
  await button(page, "Undo").click();
  await page.getByRole("alert").waitFor();
  await button(page, "Undo").waitFor();
  assert.equal(await readFile(path, "utf8"), "three");
});
