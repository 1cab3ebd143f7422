// A team's own page, which holds nothing but the conversation.

import { fileURLToPath } from "node:url";
import { setUp } from "./browser.js";
import { startBackend } from "./server.js";

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Chat</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<body style="margin: 8px auto; padding: 0 8px; max-width: 720px; font-family: system-ui; background: Canvas">
<main><h1 style="font-size: 16px">Assistant</h1></main>
<script type="module">
  import { connect, setWording } from "/src/index.js";
  const { wording, ...options } = JSON.parse(new URLSearchParams(location.search).get("options"));
  setWording(wording ?? {});
  const element = document.createElement("script-conversation");
  element.source = connect({ url: location.origin, ...options });
  document.querySelector("main").append(element);
</script>`;

/** Opens it with a person's token. The modules come from the disk. */
export async function showOnly(page, server, backend, conversationId = "chat", { holder, wording } = {}) {
  const { token } = await backend.request("token.create", holder);
  await page.route(`${server.url}/own?*`, (route) => route.fulfill({ contentType: "text/html", body: PAGE }));
  await page.route(`${server.url}/src/*`, (route) => {
    const { pathname } = new URL(route.request().url());
    return route.fulfill({ path: fileURLToPath(new URL(`../..${pathname}`, import.meta.url)) });
  });
  const options = JSON.stringify({ token, conversationId, wording });
  await page.goto(`${server.url}/own?${new URLSearchParams({ options })}`);
}

/** A server, a backend's conversation, and that page on a phone. */
export async function onPhone(t, browser, open, { settings, ...more } = {}) {
  const { server, page } = await setUp(t, browser, settings);
  const backend = await startBackend(server, "chat", { workspace: server.workspace, ...open });
  await page.setViewportSize({ width: 360, height: 640 });
  await showOnly(page, server, backend, "chat", more);
  return { server, page, backend, card: page.locator("script-story .card").first() };
}
