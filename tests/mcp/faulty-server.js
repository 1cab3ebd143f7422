// An MCP server of the older kind, written out by hand so that it can misbehave. Its argument says how.

import { spawn } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const fault = process.argv[2];
const log = (line) => appendFileSync(process.env.LOG, `${line}\n`);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = (...texts) => ({ content: texts.map((text) => ({ type: "text", text })) });
const tool = (name, more) => ({
  name,
  description: `The ${name} tool`,
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: true, openWorldHint: false },
  ...more,
});
const replies = new Map();

const actions = {
  result: (input) => input,
  env: () => ({ structuredContent: { ...process.env }, content: [] }),
  die: () => process.exit(3),
  hang: () => new Promise(() => log("hanging")),
  write: (input) => (log(`wrote ${input.text}`), text("written")),
  half: () => text("😀".slice(0, 1)),
  grow() {
    tools.push(tool("late"));
    send({ method: "notifications/tools/list_changed" });
    return text("grown");
  },
  async ask() {
    const requestedSchema = { type: "object", properties: { colour: { type: "string" } } };
    send({ id: "ask", method: "elicitation/create", params: { message: "Which colour?", requestedSchema } });
    const { action, content } = await new Promise((resolve) => replies.set("ask", resolve));
    return text(`${action} ${content?.colour ?? "nothing"}`);
  },
  async confirm() {
    const requestedSchema = { type: "object", properties: { sure: { type: "boolean" } }, required: ["sure"] };
    send({ id: "ask", method: "elicitation/create", params: { message: "Go on?", requestedSchema } });
    const { action, content } = await new Promise((resolve) => replies.set("ask", resolve));
    return text(`${action} ${content?.sure}`);
  },
};
const tools = Object.keys(actions).map((name) => tool(name, name === "write" && { annotations: {} }));
if (fault === "names") {
  tools.push(...["a.b", "Get-User", "天気", "x-y", "x.y", "p-q", "p_q", "__proto__", "2fa"].map((name) => tool(name)));
}
if (fault === "schemas") {
  tools.unshift(
    tool("wrong", { inputSchema: { type: "objet", properties: { a: { pattern: "(" } } } }),
    tool("shapeless", { inputSchema: "none" }),
    tool("strict", { inputSchema: { type: "object", required: ["id"] } }),
    tool("strict"),
    tool("bell\u0007"),
    { description: "It has no name" },
    null,
  );
}

function list(cursor) {
  if (fault === "endless") return { tools: [], nextCursor: `${cursor ?? ""}.` };
  if (fault !== "pages" && fault !== "loop") return { tools, _meta: {} };
  const next = Number(cursor ?? 0) + 2;
  const last = fault === "loop" ? "0" : undefined;
  return { tools: tools.slice(next - 2, next), nextCursor: next < tools.length ? String(next) : last };
}

log(`pid ${process.pid}`);
if (fault === "broken") {
  console.error(`Can't sign in with ${process.env.API_KEY}`);
  process.exit(1);
}
if (fault === "stubborn") {
  const stay = "process.on('SIGTERM', () => {}); setTimeout(() => {}, 120_000)";
  log(`pid ${spawn(process.execPath, ["-e", stay], { stdio: "inherit" }).pid}`);
  process.on("SIGTERM", () => {});
}
while (fault === "slow" && !existsSync(`${process.env.LOG}.go`)) await sleep(20);

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (fault === "silent") return;
  if (fault === "junk") {
    process.stdout.write(Buffer.from('Listening…\n\n{"level":"info"}\n[1]\n\xff\xfe\n{"half\nWorking', "latin1"));
    process.stderr.write("noise ".repeat(50_000));
  }
  if (method === "initialize") {
    const serverInfo = { name: "faulty", version: "1" };
    send({ id, result: { protocolVersion: "2025-06-18", capabilities: { tools: { listChanged: true } }, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: list(params?.cursor) });
  } else if (method === "tools/call") {
    const action = Object.hasOwn(actions, params.name) ? actions[params.name] : () => text(params.name);
    send({ id, result: await action(params.arguments) });
  } else if (method === "notifications/cancelled") {
    log("cancelled");
  } else if (method && id !== undefined) {
    if (fault === "strict") process.exit(1);
    send({ id, error: { code: -32601, message: "Method not found" } });
  } else {
    replies.get(id)?.(result);
  }
});
