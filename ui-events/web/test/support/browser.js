// Chromium on the console's page.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { PATIENCE_MS, startBackend, startServer, until } from "./server.js";

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("There is no `chromium` on the PATH. Install it, or set CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A browser's profile. With STORY_FROM_DISK set, it gets these files as they are now, and not the binary's copies. */
export async function newContext(browser, options) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  if (!process.env.STORY_FROM_DISK) return context;
  await context.route(/^http:\/\/[^/]+\/((src|console)\/.*)?$/, async (route) => {
    const { pathname, origin } = new URL(route.request().url());
    const path = fileURLToPath(new URL(`../..${pathname === "/" ? "/console/index.html" : pathname}`, import.meta.url));
    const policy = pathname === "/" && (await fetch(origin)).headers.get("content-security-policy");
    await route.fulfill({ path, headers: policy ? { "content-security-policy": policy } : {} });
  });
  return context;
}

/** A server and a page for one test, which fails if the page throws or breaks its content security policy. */
export async function setUp(t, browser, settings) {
  const server = await startServer(settings);
  const page = await (await newContext(browser)).newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security|Trusted ?Type/i.test(message.text()) && faults.push(message.text()),
  );
  t.after(async () => {
    await page.context().close();
    await server.close();
    assert.deepEqual(faults, []);
  });
  return { server, page };
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });

/** The newest run, or the one that many places below it. */
export const story = (page, place = 0) => page.locator("script-story").nth(place);

export const shows = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Presses Tab until `target` has the focus, and then `key`. */
export async function byKeyboard(target, key = "Enter") {
  await until(() => target.isEnabled());
  const { keyboard } = target.page();
  for (let presses = 0; !(await target.evaluate((node) => node.matches(":focus"))); presses++) {
    assert.ok(presses < 100, `Tab doesn't reach ${target}`);
    await keyboard.press("Tab");
  }
  await keyboard.press(key);
}

export async function openConsole(t, browser) {
  const { server, page } = await setUp(t, browser);
  await page.goto(`${server.url}/#token=${server.token}`);
  await page.getByLabel("Workspace", { exact: true }).fill(server.workspace);
  return { server, page };
}

/** Runs a script from the console's form. */
export async function run(page, title, script) {
  const before = await page.locator("script-story").count();
  await page.getByLabel("Title").fill(title);
  await page.getByRole("textbox", { name: "Script" }).fill(script);
  await button(page, "Run").click();
  await story(page, before).waitFor();
}

/** A backend's conversation, followed in the console. */
export async function follow(t, browser, open, settings) {
  const { server, page } = await setUp(t, browser, settings);
  const backend = await startBackend(server, "chat", { workspace: server.workspace, ...open });
  await page.goto(`${server.url}/#token=${server.token}&conversation=chat`);
  return { server, page, backend };
}

let pictures = 0;

/**
 * Holds the page as it stands to axe, in each colour scheme at a phone's width and at its own.
 * With STORY_PICTURES naming a folder, it leaves a picture of each there.
 */
export async function assertAccessible(page) {
  const name = `${basename(process.argv[1], ".test.js")}-${++pictures}`;
  const size = page.viewportSize();
  await page.evaluate(axe.source);
  const looks = ["dark", "light"].flatMap((colorScheme) => [360, size.width].map((width) => ({ colorScheme, width })));
  for (const { colorScheme, width } of looks) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ ...size, width });
    const folder = process.env.STORY_PICTURES;
    if (folder)
      await page.screenshot({
        path: join(folder, `${name}-${colorScheme}-${width}.png`),
        animations: "disabled",
        fullPage: true,
      });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => [id, node.html, node.failureSummary]));
    assert.deepEqual(found, []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, "it scrolls sideways");
  }
}
