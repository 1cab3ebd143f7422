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
import { connect, type Connection, type Question } from "sluicegate-story";
import { useQuestion, useQuestions } from "sluicegate-story/react";

declare const mint: () => Promise<string>;

function Own({ source, question }: { source: Connection; question: Question }) {
  const { phase, headline, lines, allowLabel, toggle, fields, correct, allow } = useQuestion({ ...source }, { ...question });
  if (phase !== "ready") return null;
  return <section aria-label="Ours">
    <h2>{headline.join("; ")}</h2>
    {lines.map(({ key, fate, rows }) => <p key={key}>
      <label><input type="checkbox" checked={fate === "run"} onChange={() => toggle(rows)} />{rows[0].summary}</label>
      {fields(rows[0]).filter(({ label }) => label === "Subject").map(({ key, text }) =>
        <input key={key} aria-label={"Subject " + rows[0].row} value={rows[0].typed[key] ?? text}
          onChange={({ target }) => correct(rows[0], key, target.value)} />)}
    </p>)}
    <button onClick={allow}>{allowLabel}</button>
  </section>;
}

function Chat() {
  const [source, setSource] = useState<Connection>();
  useEffect(() => {
    const connection = connect({ url: location.hash.slice(1), conversationId: "chat", renew: mint });
    setSource(connection);
    return connection.close;
  }, []);
  const [question] = useQuestions(source);
  if (location.search) return source && question ? <Own source={source} question={question} /> : <p>Nothing waits</p>;
  return <><h1>Chat</h1><script-conversation source={source} newest-first /></>;
}
// @ts-expect-error A story needs its run.
export const nameless = <script-story />;
createRoot(document.querySelector("main")!).render(<StrictMode><Chat /></StrictMode>);`;

test("a React page type-checks, builds, and answers plans with the element and with the hooks", async (t) => {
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
  await page.getByRole("checkbox", { name: "yan@" }).uncheck();
  await assertAccessible(page);

  let restarted;
  backend = new Promise((resolve) => (restarted = resolve));
  await server.crashAndRestart(() => shows(page, "Out of touch"));
  restarted(startBackend(server, "chat", open));
  await backend;
  await button(page, "Allow 23 of 25").click();
  await shows(page, "Not done");
  assert.equal(sent.length, 23);

  sent.length = 0;
  backend = await backend;
  await backend.request("turn.start", { message: "Tell the first three again" });
  const ran = backend.run("Three more", REPLY.replace("of tickets)", "of tickets.slice(0, 3))"));
  await page.goto(`${origin}/index.html?own#${server.url}`);
  await page.getByRole("checkbox", { name: "bo@" }).uncheck();
  await page.getByLabel("Subject 3").fill("Fixed at last");
  await page.reload();
  await shows(page.getByRole("heading"), "Send email 2 times to 2 people");
  assert.equal(await page.getByLabel("Subject 3").inputValue(), "Fixed at last");
  await button(page, "Allow 2 of 3").click();
  assert.ok((await ran).ok);
  assert.deepEqual(sent, ["ana@alder-print.example", "cy@dune-coffee.example"]);
  assert.match(backend.invocations.at(-1), /Fixed at last/);
  await shows(page, "Nothing waits");
});
