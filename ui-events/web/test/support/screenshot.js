// `npm run screenshot`: takes docs/story.png from the real server again.

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { button, launch, shows } from "./browser.js";
import { CHASE, mailTools } from "./mail.js";
import { startBackend, startServer } from "./server.js";

const inRepository = (path) => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));

const server = await startServer();
const browser = await launch();
try {
  execFileSync(inRepository("examples/make-inbox"), [server.workspace]);
  const open = { mode: "acceptEdits", workspace: server.workspace, tools: mailTools() };
  const backend = await startBackend(server, "console", open);
  await backend.run("File the invoices", await readFile(inRepository("examples/file-invoices.ts"), "utf8"));

  const page = await browser.newPage({ viewport: { width: 1160, height: 690 }, deviceScaleFactor: 1.5 });
  await page.goto(`${server.url}/#token=${server.token}`);
  await page.getByLabel("Title").fill("Chase late invoices");
  await page.getByRole("textbox", { name: "Script" }).fill(CHASE);
  await page.getByLabel("Workspace", { exact: true }).fill(server.workspace);
  await page.getByLabel("Mode").selectOption("auto");
  await button(page, "Run").click();
  await shows(page, "Waiting for you · 1 of 4");
  await page.mouse.move(0, 0);
  await page.screenshot({ path: inRepository("docs/story.png"), animations: "disabled", fullPage: true });
} finally {
  await browser.close();
  await server.close();
}
