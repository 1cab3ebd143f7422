// Real hosts for tests, each with a folder of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import type { Conversation, Decision, Event, PermissionRequested, ReconnectOptions, Tool } from "sluicegate";
import { Sluicegate } from "sluicegate";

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
  t.after(() => gate.close({ graceSeconds: 0 }));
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
  t.after(() => gate.close({ graceSeconds: 0 }));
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

/** A host that can be taken down and brought back, with the same journal. */
export interface Deployment {
  /** A client of it, closed after the test. */
  client(options?: ReconnectOptions): Promise<Sluicegate>;
  /** Resolves when its process has ended. */
  down(signal: NodeJS.Signals): Promise<void>;
  up(): Promise<void>;
}

export async function server(t: TestContext, extra: { args?: string[]; env?: object } = {}) {
  const first = { dataDir: folder(), token: TOKEN };
  let [child, address] = [undefined as unknown as ChildProcess, "127.0.0.1:0"];
  async function up(changes: Partial<typeof first> = {}) {
    const { dataDir, token } = { ...first, ...changes };
    const args = ["serve", "--listen", address, "--data-dir", dataDir, ...(extra.args ?? [])];
    const env = { ...process.env, ...extra.env, SLUICEGATE_TOKEN: token };
    child = spawn(process.env.SLUICEGATE_BIN!, args, { env });
    address = new URL(await addressOf(t, child, child.stderr!)).host;
  }
  await up();
  return {
    up,
    url: `http://${address}`,
    /** Resolves when it says that it waits for a run to end. */
    draining: () => once(child.stderr!, "data"),
    /** A client of a second host, on the same journal. */
    async beside() {
      const gate = await Sluicegate.start({ dataDir: first.dataDir });
      t.after(() => gate.close({ graceSeconds: 0 }));
      return gate;
    },
    async down(signal: NodeJS.Signals) {
      child.kill(signal);
      await once(child, "exit");
    },
    async client(options?: ReconnectOptions) {
      const gate = await Sluicegate.connect(`http://${address}`, { ...options, token: TOKEN });
      t.after(() => gate.close({ graceSeconds: 0 }));
      return gate;
    },
  };
}

/** The client starts this one itself, through a script that notes its pid and fails while it is meant to be down. */
export async function spawned(t: TestContext): Promise<Deployment> {
  const [home, dataDir] = [folder(), folder()];
  const [binary, pid, held] = [join(home, "host"), join(home, "pid"), join(home, "held")];
  const script = `#!/bin/sh\n[ -e "${held}" ] && exit 1\necho $$ >"${pid}"\nexec "$SLUICEGATE_BIN" "$@"\n`;
  writeFileSync(binary, script, { mode: 0o755 });
  let gate: Sluicegate;
  return {
    up: async () => rmSync(held, { force: true }),
    async down(signal) {
      writeFileSync(held, "");
      process.kill(Number(readFileSync(pid, "utf8")), signal);
      await until(() => !gate.connected);
    },
    async client(options) {
      const own = (gate = await Sluicegate.start({ ...options, binary, dataDir }));
      t.after(() => own.close({ graceSeconds: 0 }));
      return own;
    },
  };
}

export async function until(condition: () => unknown): Promise<void> {
  while (!condition()) await setTimeout(10);
}

/** The first question that is open, now or later. */
export function question(chat: Conversation): Promise<PermissionRequested> {
  return new Promise((resolve) => {
    const unlisten = chat.onQuestion((asked) => (unlisten(), resolve(asked)));
  });
}

/** Tickets from `count` customers. The third holds another address, which `REMIND` then mails instead. */
export function reminders(count: number) {
  const { sent, tools } = mail();
  const customers = Array.from({ length: count }, (_, index) => `c${index + 1}@example.com`);
  const tickets = customers.map((from, index) => (index === 2 ? { from, replyTo: "odd@example.net" } : { from }));
  tools[0]!.run = () => tickets;
  return { sent, tools, customers };
}

export const REMIND = {
  title: "Remind everyone",
  script: `for (const { from, replyTo } of await tools.inbox({})) {
    await tools.send({ to: replyTo ?? from }).catch((error) => { if (error.name !== "Declined") throw error; });
  }`,
};

/** `REMIND`, and then a read that holds the look-ahead up until it has been seen. */
export function remindSlowly(seen: () => unknown) {
  const pause: Tool = { name: "pause", effect: "read", run: () => until(seen) };
  return { pause, input: { ...REMIND, script: `${REMIND.script}\nawait tools.pause({});` } };
}

/** Gives every question the same answer, and returns the list that they are added to. */
export function answering(chat: Conversation, decision: Decision): PermissionRequested[] {
  const asked: PermissionRequested[] = [];
  chat.onQuestion((question) => (asked.push(question), chat.respond(question.permissionId, decision)));
  return asked;
}
