// Chromium on the console's page.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { PATIENCE_MS, startServer } from "./server.js";

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("There is no `chromium` on the PATH. Install it, or set CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A server and a page for one test, which fails if the page throws or breaks its content security policy. */
export async function setUp(t, browser) {
  const server = await startServer();
  const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
  page.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security|Trusted ?Type/i.test(message.text()) && faults.push(message.text()),
  );
  t.after(async () => {
    await page.close();
    await server.close();
    assert.deepEqual(faults, []);
  });
  return { server, page };
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** The newest run, or the one that many places below it. */
export const story = (page, place = 0) => page.locator("script-story").nth(place);

export const shows = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Holds the page as it stands to axe, in both colour schemes and at a phone's width. */
export async function assertAccessible(page) {
  const size = page.viewportSize();
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of Object.entries({ dark: 360, light: size.width })) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ ...size, width });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => [id, node.html, node.failureSummary]));
    assert.deepEqual(found, []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, "it scrolls sideways");
  }
}
