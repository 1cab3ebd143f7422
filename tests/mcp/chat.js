// A chat in Chromium that draws MCP Apps, with the official SDK's `AppBridge` between each app and the server.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { AppBridge } from "@modelcontextprotocol/ext-apps/app-bridge";
import { chromium } from "playwright-core";

/** What the specification has a client apply to an app that declares no domains. */
const POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'none'";

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "There is no `chromium` on the PATH. Install it, or set CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"], timeout: 300_000 });
}

/**
 * Draws the app for a call's result, in a sandboxed frame. The test fails if the app throws or asks for any address.
 * `messages` gets what it tells the model, and `calls` its calls of the server's tools.
 */
export async function draw(t, browser, { client, call }, result, { messages = [], theme = "light" } = {}) {
  const { tools } = await client.listTools();
  const [{ text: html }] = (await client.readResource({ uri: tools[0]._meta.ui.resourceUri })).contents;
  const page = await browser.newPage({ viewport: { width: 640, height: 900 }, colorScheme: theme });
  page.setDefaultTimeout(120_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });

  const calls = [];
  const hostContext = { theme };
  const bridge = new AppBridge(null, { name: "chat", version: "1" }, { serverTools: {}, message: { text: {} } }, { hostContext });
  bridge.oncalltool = (params) => (calls.push(params), call(params));
  bridge.onmessage = async ({ content }) => (messages.push(content[0].text), {});
  bridge.onsizechange = ({ height }) =>
    page.locator("iframe").evaluate((frame, height) => (frame.height = height), height).catch(() => {});
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: {} });
    await bridge.sendToolResult(result);
  };
  const post = (message) => globalThis.frames[0].postMessage(message, "*");
  const transport = { start: async () => {}, close: async () => {}, send: (it) => page.evaluate(post, it).catch(() => {}) };
  await page.exposeFunction("fromApp", (message) => transport.onmessage(message));
  await bridge.connect(transport);

  await page.setContent(`<meta name="color-scheme" content="${theme}">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <iframe title="App" sandbox="allow-scripts" style="width: 100%; border: 0"></iframe>
    <script>onmessage = ({ source, data }) => source === frames[0] && fromApp(data)</script>`);
  await page.locator("iframe").evaluate((frame, html) => (frame.srcdoc = html), html);
  return { page, app: page.frameLocator("iframe"), messages, calls };
}
