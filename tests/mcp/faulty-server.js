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
const tools = Object.keys(actions).map((name) => tool(name, name === "write" && { annotations: { readOnlyHint: false } }));
if (fault === "extras") {
  const rows = { type: "array", items: { type: "number" } };
  const outputSchema = { type: "object", properties: { result: rows }, "x-fastmcp-wrap-result": true };
  Object.assign(actions, {
    wrapped: actions.result,
    quoted: actions.result,
    raw: ({ line }, id) => new Promise(() => console.log(line.replace("$ID", id))),
    async held() {
      log("holding");
      while (!existsSync(`${process.env.LOG}.go`)) await sleep(20);
      return text("let go");
    },
  });
  tools.push(tool("wrapped", { outputSchema }), tool("raw"), tool("held"), tool("list_resources"));
  tools.push(tool("quoted", { outputSchema: { ...outputSchema, properties: { result: { type: "string" } } } }));
  tools.push(tool("button", { _meta: { ui: { visibility: ["app"] } } }));
  tools.push(tool("chart", { _meta: { ui: { visibility: ["model", "app"] } } }));
}
if (fault === "names") {
  tools.push(...["long".repeat(20), `${"long".repeat(20)}er`, "気温"].map((name) => tool(name)));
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
    const capabilities = { tools: { listChanged: true }, resources: fault === "extras" ? {} : undefined };
    const instructions = fault === "extras" ? "Amounts are in cents." : undefined;
    send({ id, result: { protocolVersion: "2025-06-18", capabilities, serverInfo, instructions } });
  } else if (method === "resources/list") {
    const name = params?.cursor ?? "first";
    send({ id, result: { resources: [{ uri: `notes://${name}`, name }], nextCursor: params?.cursor ? undefined : "last" } });
  } else if (method === "resources/read") {
    log(`read ${params.uri}`);
    send({ id, result: { contents: [{ uri: params.uri, text: "Seven steps" }] } });
  } else if (method === "tools/list") {
    send({ id, result: list(params?.cursor) });
  } else if (method === "tools/call" && fault === "link" && !existsSync(`${process.env.LOG}.go`)) {
    const link = { mode: "url", elicitationId: "1", url: "https://faulty.test/connect", message: "Connect your account." };
    send({ id, error: { code: -32042, message: `Open ${link.url}`, data: { elicitations: [link] } } });
  } else if (method === "tools/call") {
    const action = Object.hasOwn(actions, params.name) ? actions[params.name] : () => text(params.name);
    send({ id, result: await action(params.arguments, id) });
  } else if (method === "notifications/cancelled") {
    log("cancelled");
  } else if (method && id !== undefined) {
    if (fault === "strict") process.exit(1);
    send({ id, error: { code: -32601, message: "Method not found" } });
  } else {
    replies.get(id)?.(result);
  }
});
