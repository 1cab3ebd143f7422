// The packed archive in a React page that Vite builds, served from another origin.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build, preview } from "vite";
import { assertAccessible, button, launch, setUp, shows } from "./support/browser.js";
import { REPLY, ticketTools } from "./support/mail.js";
import { startBackend } from "./support/server.js";

const here = fileURLToPath(new URL("..", import.meta.url));

const PAGE = `<!doctype html><html lang="en"><title>Chat</title><main></main><script type="module" src="/chat.tsx"></script>`;
const CHAT = `
import { StrictMode, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { connect, type Connection } from "sluicegate-story";
import type {} from "sluicegate-story/react";

declare const mint: () => Promise<string>;

function Chat() {
  const [source, setSource] = useState<Connection>();
  useEffect(() => {
    const connection = connect({ url: location.hash.slice(1), conversationId: "chat", renew: mint });
    setSource(connection);
    return connection.close;
  }, []);
  return <><h1>Chat</h1><script-conversation source={source} newest-first /></>;
}
// @ts-expect-error A story needs its run.
export const nameless = <script-story />;
createRoot(document.querySelector("main")!).render(<StrictMode><Chat /></StrictMode>);`;

test("a React page type-checks, builds, answers a plan, and goes on after a restart", async (t) => {
  const root = mkdtempSync(join(tmpdir(), "sluicegate-story-"));
  t.after(() => rmSync(root, { recursive: true }));
  const installed = join(root, "node_modules/sluicegate-story");
  mkdirSync(installed, { recursive: true });
  const archive = execFileSync("npm", ["pack", "--silent", "--pack-destination", root], {
    cwd: here,
    encoding: "utf8",
  });
  execFileSync("tar", ["-xzf", join(root, archive.trim()), "--strip-components=1", "-C", installed]);
  for (const name of ["react", "react-dom", "@types"]) {
    symlinkSync(join(here, "node_modules", name), join(root, "node_modules", name));
  }
  writeFileSync(join(root, "index.html"), PAGE);
  writeFileSync(join(root, "chat.tsx"), CHAT);
  const flags = "--noEmit --strict --jsx react-jsx --module preserve --target es2022 chat.tsx".split(" ");
  execFileSync(join(here, "node_modules/.bin/tsc"), flags, { cwd: root, stdio: "inherit" });
  await build({ root, logLevel: "error" });
  const site = await preview({ root, logLevel: "error", preview: { host: "127.0.0.1", port: 0 } });
  t.after(() => site.close());
  const { origin } = new URL(site.resolvedUrls.local[0]);

  const browser = await launch();
  const { server, page } = await setUp(t, browser, `allowed_origins = ["${origin}"]`);
  t.after(() => browser.close());
  const sent = [];
  const open = { mode: "auto", durable: true, tools: ticketTools(sent) };
  let backend = await startBackend(server, "chat", open);
  void backend.run("Reply to the tickets", REPLY);
  await page.exposeFunction("mint", async () => (await (await backend).request("token.create")).token);
  await page.goto(`${origin}/index.html#${server.url}`);
  await page.getByRole("checkbox", { name: "Row 25:" }).uncheck();
  await assertAccessible(page);

  let restarted;
  backend = new Promise((resolve) => (restarted = resolve));
  await server.crashAndRestart(() => shows(page, "Out of touch"));
  restarted(startBackend(server, "chat", open));
  await backend;
  await button(page, "Allow 23 of 25").click();
  await shows(page, "2 declined unasked · 24 done");
  assert.equal(sent.length, 23);
});
