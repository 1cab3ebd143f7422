// Drives the real binary with the official SDK's clients, in a scratch folder.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OlderStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OlderHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const binary = process.env.SLUICEGATE_BIN ?? here("../../target/debug/sluicegate");
export const REVISIONS = ["2025-11-25", "2026-07-28"];
export const accept = (content) => ({ action: "accept", content });
export const allow = () => accept({ decision: "allow" });
export const text = (text) => ({ type: "text", text });
/** A form's message without its code fence, and with the lines that were wrapped joined again. */
export const prose = ({ message }) => message.replace(/^`+\n|\n`+$/g, "").replace(/\n +(?![ !│┊[])/g, " ");
/** A script that gives a call's answer, or its error's code and message. */
export const caught = (call) => `return await ${call}.catch((error) => \`\${error.code}: \${error.message}\`)`;

/** One of the reference servers, as an entry of an mcpServers file. */
export function reference(name, ...args) {
  return {
    command: process.execPath,
    args: [here(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
  };
}

export async function until(what, check) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(25)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`Timed out waiting for ${what}`);
}

export function rpc(url, token, method, params) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  return fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) });
}

/** Serves on a free loopback port, and gives its origin. `answer` gets each request with its body as text. */
export async function listen(t, answer) {
  const server = createServer(async (request, response) => {
    await answer(request, response, Buffer.concat(await request.toArray()).toString());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export function reply(response, status, body, headers) {
  const type = typeof body === "string" ? "text/plain" : "application/json";
  response.writeHead(status, { "Content-Type": type, ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

/** What a plain server with the read `get` and the change `put` replies to a message. Both give back their input. */
export function plainReply({ id, method, params }) {
  const tool = (name, readOnlyHint) => ({
    name,
    inputSchema: { type: "object" },
    annotations: { readOnlyHint, openWorldHint: false },
  });
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    ping: {},
    "tools/list": { tools: [tool("get", true), tool("put", false)] },
    "tools/call": { content: [], structuredContent: params?.arguments },
  }[method];
  return { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "No such method" } }) };
}

function processes() {
  const rows = spawnSync("ps", ["-A", "-o", "pid=,ppid=,stat="], { encoding: "utf8" }).stdout.trim().split("\n");
  return rows
    .map((row) => row.trim().split(/\s+/))
    .map(([pid, parent, state]) => ({ pid: +pid, parent: +parent, state }));
}

export function descendants(pid, all = processes()) {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child.pid, ...descendants(child.pid, all)]);
}

export const alive = (pids) => processes().filter(({ pid, state }) => pids.includes(pid) && !state.startsWith("Z"));

export class Scene {
  #endings = [];
  stderr = "";
  env = { PATH: process.env.PATH };

  constructor(t) {
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), "sluicegate-mcp-")));
    this.flags = ["--data-dir", this.path("data")];
    t.after(async () => {
      for (const end of this.#endings.reverse()) await end();
      rmSync(this.folder, { recursive: true, force: true });
    });
  }

  path = (name) => join(this.folder, name);
  read = (name) => (existsSync(this.path(name)) ? readFileSync(this.path(name), "utf8") : "");
  logged = (word) =>
    this.read("log")
      .split("\n")
      .filter((line) => line.startsWith(word));
  faulty = (fault = "none", env) => ({
    command: process.execPath,
    args: [here("faulty-server.js"), fault],
    env: { LOG: this.path("log"), ...env },
  });

  file(flag, name, text) {
    writeFileSync(this.path(name), text);
    this.flags.push(flag, this.path(name));
    return this;
  }

  config = (toml) => this.file("--config", "config.toml", toml);

  /** Unless flags are given, every server is allowed and trusted. */
  servers(mcpServers, flags = ["--allow", "*/*", ...Object.keys(mcpServers).flatMap((name) => ["--trust", name])]) {
    this.flags.push(...flags);
    return this.file("--mcp-config", "servers.json", JSON.stringify({ mcpServers }));
  }

  command(args, input) {
    return spawnSync(binary, [...args, ...this.flags], {
      input,
      env: this.env,
      cwd: this.folder,
      encoding: "utf8",
      timeout: 120_000,
    });
  }

  /** The result of `sluicegate run`. */
  run(script, ...flags) {
    const { stdout, stderr } = this.command(["run", "-", "--json", ...flags], script);
    assert.ok(stdout, stderr);
    return { ...JSON.parse(stdout), stderr };
  }

  value(script, ...flags) {
    const { ok, text, value, stderr } = this.run(script, ...flags);
    assert.ok(ok, `${text}\n${stderr}`);
    return value;
  }

  start(command, args, env, stdout = "ignore") {
    const child = spawn(command, args, { env: { ...this.env, ...env }, stdio: ["pipe", stdout, "pipe"] });
    const exited = once(child, "exit");
    child.stderr.on("data", (text) => (this.stderr += text));
    this.#endings.push(() => (child.kill(), exited));
    return child;
  }

  /** Runs `sluicegate login`. `browse` is given the page that it prints, and its standard input. */
  async login(args, browse) {
    const child = spawn(binary, ["login", ...args, ...this.flags], { env: this.env });
    this.#endings.push(() => child.kill());
    const said = { stdout: "", stderr: "" };
    for (const name in said) child[name].on("data", (text) => (said[name] += text));
    const closed = once(child, "close");
    const page = await until("the page", () => /^(http\S+)\n/m.exec(said.stdout)?.[1] ?? child.exitCode !== null);
    if (page !== true) await browse(page, child.stdin);
    return { status: (await closed)[0], ...said };
  }

  /** Starts the network server, and gives its address. */
  async serve(env) {
    this.start(binary, ["serve", "--listen", "127.0.0.1:0", ...this.flags], env);
    return until("the server", () => /Listening on (\S+)\n/.exec(this.stderr)?.[1]);
  }

  /** A client of `sluicegate mcp`, or of `url`. It can elicit only if it has an `answer`, and draws apps with `apps`. */
  async client({ revision = REVISIONS[0], answer, apps, flags = [], url, token, options, entry } = {}) {
    const older = revision === REVISIONS[0];
    const capabilities = {
      ...(answer && { elicitation: { form: {} } }),
      ...(apps && { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } } }),
    };
    const versionNegotiation = { mode: { pin: revision } };
    const info = { name: "test", version: "1" };
    const client = older
      ? new OlderClient(info, { capabilities })
      : new Client(info, { capabilities, versionNegotiation, ...options });
    const asked = [];
    if (answer) {
      client.setRequestHandler(older ? ElicitRequestSchema : "elicitation/create", ({ params }, extra) => {
        asked.push(params);
        return answer(params, extra);
      });
    }
    const requestInit = { headers: { Authorization: `Bearer ${token}` } };
    const stdio = { command: binary, args: ["mcp", ...flags, ...this.flags], ...entry, env: this.env, stderr: "pipe" };
    const transport = url
      ? new (older ? OlderHttp : StreamableHTTPClientTransport)(new URL("/mcp", url), { requestInit })
      : new (older ? OlderStdio : StdioClientTransport)(stdio);
    transport.stderr?.on("data", (text) => (this.stderr += text));
    this.#endings.push(() => client.close());
    await client.connect(transport);

    async function call(params, options) {
      const result = await (older ? client.callTool(params, undefined, options) : client.callTool(params, options));
      return { ...result, text: result.content?.[0]?.text };
    }
    const run = (script, options) => call({ name: "run_script", arguments: { title: "Test", script } }, options);
    return { client, asked, call, run, pid: transport.pid };
  }
}
