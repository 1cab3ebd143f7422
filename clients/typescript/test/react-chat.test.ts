import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { addressOf, folder } from "./host.js";

test("the React chat approves a plan after a reload", async (t) => {
  const onPath = process.env.PATH!.split(delimiter).map((each) => join(each, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "There is no `chromium` on the PATH. Install it, or set CHROMIUM.");
  const env = { ...process.env, PORT: "0", DATA_DIR: folder() };
  const server = join(import.meta.dirname, "../../react-chat/server.js");
  const backend = spawn(process.execPath, [server], { env, stdio: ["ignore", "pipe", "inherit"] });
  let printed = "";
  backend.stdout.on("data", (text) => (printed += text));
  const url = await addressOf(t, backend, backend.stdout);
  assert.equal((await fetch(new URL("/chat", url))).status, 401);

  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(url);
  await page.getByLabel("Message").fill("Remind the overdue customers.");
  await page.getByRole("button", { name: "Send" }).click();
  const allow = page.getByRole("button", { name: "Allow", disabled: false });
  await allow.waitFor();

  await page.reload();
  assert.match(await page.getByLabel("Approval").innerText(), /Send 3 reminders[^]*\n3\. .*mia@/);
  assert.doesNotMatch(printed, /Mailed/);
  await allow.click();
  await page.getByText("Reminded 3 customers.").waitFor();
  await page.getByRole("button", { name: "Send", disabled: false }).waitFor();

  await page.reload();
  await page.getByText("Reminded 3 customers.").waitFor();
  assert.deepEqual([await page.getByLabel("assistant").count(), await allow.count()], [1, 0]);
  backend.kill();
  await once(backend, "close");
  assert.deepEqual(printed.match(/(?<=Mailed ).*/g), ["ana@example.com", "hugo@example.com", "mia@example.com"]);
});
