// `npm run screenshot`: takes docs/story.png from the real server again.

import { fileURLToPath } from "node:url";
import { button, launch, newContext } from "./browser.js";
import { REPLY, ticketTools } from "./mail.js";
import { startBackend, startServer } from "./server.js";

const path = fileURLToPath(new URL("../../../../docs/story.png", import.meta.url));

const server = await startServer();
const browser = await launch();
try {
  await startBackend(server, "console", { tools: ticketTools() });
  const context = await newContext(browser, { viewport: { width: 1240, height: 1100 }, deviceScaleFactor: 1.5 });
  const page = await context.newPage();
  await page.goto(`${server.url}/#token=${server.token}`);
  await page.getByLabel("Title").fill("Reply to the tickets");
  await page.getByRole("textbox", { name: "Script" }).fill(REPLY);
  await page.getByLabel("Mode").selectOption("auto");
  await button(page, "Run").click();
  await button(page, "Allow 24 of 25").hover();
  await page.mouse.move(0, 0);
  await page.screenshot({ path, animations: "disabled", fullPage: true });
} finally {
  await browser.close();
  await server.close();
}
