// `npm run screenshot`: takes docs/story.png from the real server again.

import { fileURLToPath } from "node:url";
import { button, launch, newContext } from "./browser.js";
import { showOnly } from "./page.js";
import { startBackend, startServer } from "./server.js";
import { REFUND, shopTools } from "./shop.js";

const path = fileURLToPath(new URL("../../../../docs/story.png", import.meta.url));

const server = await startServer();
const browser = await launch();
try {
  const backend = await startBackend(server, "chat", { mode: "auto", tools: shopTools({ refunds: [], emails: [] }) });
  const context = await newContext(browser, { viewport: { width: 740, height: 1000 }, deviceScaleFactor: 1.5 });
  const page = await context.newPage();
  void backend.run("Refund the double charges", REFUND);
  await showOnly(page, server, backend);
  await button(page, "Allow 30 of 31").waitFor();
  await page.screenshot({ path, animations: "disabled" });
} finally {
  await browser.close();
  await server.close();
}
