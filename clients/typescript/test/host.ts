// Real hosts for tests, each with a folder of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";
import { type Conversation, type Event, Sluicegate, type Tool } from "sluicegate";

export const TOKEN = "a-token-for-these-tests-only-0123456789";

const scratch = mkdtempSync(join(tmpdir(), "sluicegate-client-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
let folders = 0;

export function folder(): string {
  const path = join(scratch, String(++folders));
  mkdirSync(path);
  return path;
}

export async function started(t: TestContext): Promise<Sluicegate> {
  const gate = await Sluicegate.start({ dataDir: folder() });
  t.after(() => gate.close());
  return gate;
}

/** Waits for a server to print its address, and ends it after the test. */
export function addressOf(t: TestContext, child: ChildProcess, output: Readable): Promise<string> {
  const exit = once(child, "exit");
  t.after(() => (child.kill(), exit));
  return new Promise((resolve, reject) => {
    let said = "";
    output.on("data", (text) => {
      const address = /on (http:\S+)\s/.exec((said += text))?.[1];
      if (address) resolve(address);
    });
    exit.then(() => reject(new Error(`It ended before it listened: ${said}`)), reject);
  });
}

export async function listening(t: TestContext) {
  const args = ["serve", "--listen", "127.0.0.1:0", "--data-dir", folder()];
  const child = spawn(process.env.SLUICEGATE_BIN!, args, { env: { ...process.env, SLUICEGATE_TOKEN: TOKEN } });
  return { child, url: await addressOf(t, child, child.stderr) };
}

export async function connected(t: TestContext, url?: string): Promise<Sluicegate> {
  const gate = await Sluicegate.connect(url ?? (await listening(t)).url, { token: TOKEN });
  t.after(() => gate.close());
  return gate;
}

/** The first event of a type, past or future. */
export async function first<T extends Event["type"]>(chat: Conversation, type: T) {
  for await (const event of chat.follow()) if (event.type === type) return event as Event & { type: T };
  throw new Error("The events ended.");
}

/** A tool that works until it is cancelled. */
export function endless(effect: Tool["effect"]) {
  let begin: (signal: AbortSignal) => void;
  const begun = new Promise<AbortSignal>((resolve) => (begin = resolve));
  const tool: Tool = {
    name: "wait",
    effect,
    async run(_, { signal }) {
      begin(signal);
      await once(signal, "abort");
      signal.throwIfAborted();
    },
  };
  return { tool, begun };
}

export function mail() {
  const sent: string[] = [];
  const tools: Tool[] = [
    { name: "inbox", effect: "read", untrusted: true, run: () => [{ from: "sam@example.com" }] },
    {
      name: "send",
      effect: "send",
      destinations: "/to",
      inputSchema: { type: "object", properties: { to: { type: "string" } }, required: ["to"] },
      run: ({ to }: { to: string }) => sent.push(to),
    },
  ];
  return { sent, tools };
}

export const REPLY_ALL = {
  title: "Reply to everyone",
  script: "for (const { from } of await tools.inbox({})) await tools.send({ to: from });\nreturn 'replied';",
};

export function allowAll(chat: Conversation): void {
  chat.onEvent((event) => event.type === "permission.requested" && chat.respond(event.permissionId, "allow"));
}
