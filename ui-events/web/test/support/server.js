// The real binary on a loopback port, with a scratch workspace, and a backend for it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import WebSocket from "ws";

export const PATIENCE_MS = 60_000;
const HANDLERS = { "tool.invoke": "run", "tool.undo": "onUndo", "tool.inspect": "onInspect" };
const BINARY =
  process.env.SLUICEGATE_BIN ?? fileURLToPath(new URL("../../../../target/debug/sluicegate", import.meta.url));

/** `settings` is more of its `[server]` section, and any sections after that. */
export async function startServer(settings = "") {
  if (!existsSync(BINARY)) throw new Error(`There is no ${BINARY}. Run \`./x test web\`, or set SLUICEGATE_BIN.`);
  const scratch = await realpath(await mkdtemp(join(tmpdir(), "sluicegate-story-")));
  const workspace = join(scratch, "work");
  const config = join(scratch, "config.toml");
  await mkdir(workspace);
  await writeFile(config, `[server]\nworkspace_roots = [${JSON.stringify(workspace)}]\n${settings}`);
  // The characters that a URL's fragment is likeliest to mangle.
  let token = "a+token/for=the-tests-of-the-story";
  let child;

  async function listen(address) {
    child = spawn(BINARY, ["serve", "--listen", address, "--config", config, "--data-dir", join(scratch, "data")], {
      env: { ...process.env, SLUICEGATE_TOKEN: token },
      stdio: ["ignore", "inherit", "pipe"],
    });
    const said = [];
    for await (const line of createInterface(child.stderr)) {
      const url = /Listening on (http:\S+)/.exec(line)?.[1];
      if (url) return url;
      said.push(line);
    }
    throw new Error(`The server didn't start:\n${said.join("\n")}`);
  }

  async function kill(signal = "SIGKILL") {
    if (child.kill(signal)) await once(child, "exit");
  }

  const url = await listen("127.0.0.1:0");
  child.stderr.resume();
  return {
    url,
    token,
    workspace,
    /** `meanwhile` runs while it is down. */
    async crashAndRestart(meanwhile, signal = "SIGKILL") {
      await kill(signal);
      await meanwhile?.();
      await listen(new URL(url).host);
      child.stderr.resume();
    },
    /** `meanwhile` runs while its process is stopped. */
    async hang(meanwhile) {
      child.kill("SIGSTOP");
      await meanwhile().finally(() => child.kill("SIGCONT"));
    },
    /** For the next start. */
    changeToken: () => void (token += "-new"),
    async close() {
      await kill();
      await rm(scratch, { recursive: true });
    },
  };
}

/** Opens a conversation over a WebSocket. Each tool is its declaration plus `run`, and perhaps `onUndo` and `onInspect`. `repair` gives a new script. */
export async function startBackend(server, conversationId, { tools = [], repair, ...open }) {
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/rpc`, {
    headers: { authorization: `Bearer ${server.token}` },
  });
  const send = (message) => socket.send(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const replies = [];
  const events = [];
  // As text, since parsing rounds a large integer.
  const invocations = [];
  socket.on("message", async (text) => {
    const { id, method, params, result, error } = JSON.parse(text);
    if (method === "tool.invoke") invocations.push(String(text));
    if (method === "event") events.push(params);
    else if (method === "script.repair") send({ id, result: { script: await repair(params) } });
    else if (method in HANDLERS) {
      const handle = tools.find(({ name }) => name === params.tool)[HANDLERS[method]];
      try {
        send({ id, result: await handle(params.input, params) });
      } catch ({ message, data }) {
        send({ id, error: { code: 1, message, data } });
      }
    } else if (error) replies[id].reject(new Error(error.message));
    else if (!method) replies[id].resolve(result);
  });
  const ask = (method, params) =>
    new Promise((resolve, reject) => send({ id: replies.push({ resolve, reject }) - 1, method, params }));
  const request = (method, params) => ask(method, { ...params, conversationId });
  await once(socket, "open");
  // JSON leaves the functions out.
  await request("conversation.open", { ...open, tools });
  return {
    ask,
    request,
    events,
    invocations,
    close: () => socket.close(),
    run: (title, script, more) => request("run_script", { title, script, ...more }),
  };
}

/** Waits for `look` to find something. */
export async function until(look) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(20)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${look}`);
}
