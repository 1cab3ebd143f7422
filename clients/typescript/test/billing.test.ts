import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { Sluicegate } from "sluicegate";
import { Webhook } from "standardwebhooks";
import { folder, server, TOKEN, until } from "./host.js";

const EXAMPLE = join(import.meta.dirname, "../../billing");
const WEBHOOK_SECRET = randomBytes(32).toString("base64");

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

async function startBackend(t: TestContext, SLUICEGATE_URL: string, port: number) {
  const env = { ...process.env, SLUICEGATE_URL, SLUICEGATE_TOKEN: TOKEN, WEBHOOK_SECRET, PORT: String(port) };
  const child = spawn(process.execPath, [join(EXAMPLE, "backend.mjs")], { env, stdio: ["pipe", "pipe", "inherit"] });
  const exit = once(child, "close");
  const kill = () => (child.kill("SIGKILL"), exit);
  t.after(kill);
  const lines: string[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
  const printed = (reader: string) =>
    lines.filter((line) => line.startsWith(`${reader}> `)).map((line) => line.slice(reader.length + 2));
  async function hears(reader: string, pattern: RegExp): Promise<string> {
    const text = () => printed(reader).join("\n");
    const deadline = Date.now() + 30_000;
    await until(() => pattern.test(text()) || Date.now() > deadline);
    assert.match(text(), pattern, lines.join("\n"));
    return text();
  }
  await hears("log", /Listening/);
  const sent = () => printed("customer").map((line) => JSON.parse(line));
  return { kill, hears, sent, type: (command: string) => child.stdin.write(`${command}\n`) };
}

test("the billing example defers to a manager, who corrects and approves after a restart", async (t) => {
  const port = await freePort();
  const config = join(folder(), "billing.toml");
  const [, toml] = /```toml.*\n([^`]*)```/.exec(readFileSync(join(EXAMPLE, "README.md"), "utf8"))!;
  writeFileSync(config, toml!.replace(":3000", `:${port}`));
  const host = await server(t, { args: ["--config", config], env: { WEBHOOK_SECRET } });
  const reminders = Array.from({ length: 60 }, (_, index) => {
    return { invoice: `INV-${1001 + index}`, to: `customer${index + 1}@example.com`, amount: 65 + 10 * index };
  });

  const night = await startBackend(t, host.url, port);
  night.type("chase");
  await night.hears("model", /16/);
  const message = await night.hears("manager", /^Answer: /m);
  assert.match(message, /Role: “manager”[^]*\n16\. .*\$655.*customer60@/);

  const body = JSON.stringify({ type: "question.closed", data: { conversationId: "night-job" } });
  const now = new Date();
  const headers = {
    "webhook-id": "1",
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(WEBHOOK_SECRET).sign("1", now, body),
  };
  const hook = `http://127.0.0.1:${port}`;
  const post = async (body: string) => (await fetch(hook, { method: "POST", headers, body })).status;
  assert.deepEqual([await post(body), await post(body.replace("closed", "opened"))], [204, 401]);

  await night.kill();
  assert.deepEqual(night.sent(), reminders.slice(0, 44));
  await host.down("SIGKILL");
  await host.up();

  // She answers while the backend is still away.
  const link = new URL(/^Answer: (.*)/m.exec(message)![1]!);
  const fragment = new URLSearchParams(link.hash.slice(1));
  const manager = await Sluicegate.connect(link.origin, { token: fragment.get("token")! });
  t.after(() => manager.close());
  const [question] = (await manager.questions({ conversationId: "night-job" })).questions;
  const rows = await manager.planRows(question!);
  assert.deepEqual(rows.map(({ input }) => input), reminders.slice(44));
  reminders[46]!.amount = 512;
  await manager.respond(question!, "allow-plan", { edits: [{ row: 3, input: reminders[46] }] });

  const morning = await startBackend(t, host.url, port);
  await morning.hears("log", /has ended/);
  assert.deepEqual(morning.sent(), reminders.slice(44));
  morning.type("turn");
  await morning.hears("model", /512/);
  morning.type("activity");
  const activity = await morning.hears("activity", /^customer1@/m);
  const expected = reminders.map(({ to }, index) => {
    const edited = index === 46 ? ", edited by dana@billing.example" : "";
    return `${to}: allowed by ${index < 44 ? "the grant" : "dana@billing.example"}${edited}`;
  });
  assert.deepEqual(activity.split("\n").reverse(), expected);
});
