// Each conversation's own servers: the reference servers as processes, and a plain one over HTTP.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { Scene, alive, binary, listen, plainReply, reference, reply, rpc, until } from "./harness.js";

const PID = "return (await tools.s['get-env']({})).PID";

/** The reference server, which notes its process id in its environment and in the log. */
const everything = (scene) => ({
  command: "sh",
  args: ["-c", 'echo "started $$" >>"$LOG"; export PID=$$; exec "$@"', "sh", process.execPath, ...reference("everything").args],
  env: { LOG: scene.path("log"), API_TOKEN: "${TOKEN}" },
});

async function serve(scene, config, servers) {
  scene.config(config).servers(servers);
  const args = ["serve", "--listen", "127.0.0.1:0", ...scene.flags];
  const host = scene.start(binary, args, { SLUICEGATE_TOKEN: "the-backends-token", SLUICEGATE_LOG: "trace" });
  scene.stderr = "";
  const url = await until("the server", () => /Listening on (\S+)\n/.exec(scene.stderr)?.[1]);
  const send = async (conversationId, method, params) => {
    const answer = await (await rpc(new URL("/rpc", url), "the-backends-token", method, { conversationId, ...params })).json();
    return answer.result ?? assert.fail(JSON.stringify(answer));
  };
  const open = async (id, settings) => {
    const opened = await send(id, "conversation.open", { mode: "bypassPermissions", ...settings });
    const run = (script) => send(id, "run_script", { title: "Test", script });
    const value = async (script) => {
      const result = await run(script);
      return result.ok ? result.value : assert.fail(result.text);
    };
    return { opened, run, value, send: (method, params) => send(id, method, params) };
  };
  return { host, open };
}

const as = (tenant, token = `${tenant}-hush-token`) => ({ tenant, servers: { s: { TOKEN: token } } });
const VARIABLES = "[mcp.servers.s]\nvariables = ['TOKEN']";

function assertNoToken(scene, ...shown) {
  const stored = readdirSync(scene.path("data")).filter((name) => name.startsWith("journal"));
  assert.ok(stored.length > 0);
  const bytes = stored.map((name) => readFileSync(scene.path(`data/${name}`), "latin1"));
  for (const text of [...bytes, scene.stderr, JSON.stringify(shown)]) assert.ok(!text.includes("hush"), text.slice(0, 2000));
}

test("each tenant and each set of values has its own process, and no script sees the values", async (t) => {
  const scene = new Scene(t);
  const { open } = await serve(scene, VARIABLES, { s: everything(scene) });
  const chats = [];
  for (const settings of [as("acme"), as("acme"), as("acme", "other-hush-token"), as("zeta", "acme-hush-token")]) {
    chats.push(await open(`c${chats.length}`, settings));
  }
  const pids = await Promise.all(chats.map((chat) => chat.value(PID)));
  assert.equal(pids[0], pids[1]);
  assert.equal(new Set(pids).size, 3);
  const seen = await chats[0].value("return [...(await tools.s['get-env']({})).API_TOKEN].join(' ')");
  assert.equal(seen.replaceAll(" ", ""), "[redactedbySluicegate]");
  assert.match((await (await open("none", { tenant: "acme" })).run(PID)).text, /doesn't have the server s/);
  assert.equal(scene.logged("started").length, 3);
  assertNoToken(scene, await chats[0].send("conversation.events"));
});

test("a tenant's files server has only that tenant's folder", async (t) => {
  const scene = new Scene(t);
  for (const tenant of ["acme", "zeta"]) {
    mkdirSync(scene.path(tenant));
    writeFileSync(scene.path(`${tenant}/note`), `for ${tenant}`);
  }
  const { open } = await serve(scene, "[mcp.servers.s]\nvariables = ['FOLDER']", { s: reference("filesystem", scene.path("${FOLDER}")) });
  const chat = await open("c", { tenant: "acme", servers: { s: { FOLDER: "acme" } } });
  await open("z", { tenant: "zeta", servers: { s: { FOLDER: "zeta" } } });
  const read = (tenant) => chat.run(`return tools.s.read_text_file({ path: "${scene.path(`${tenant}/note`)}" })`);
  assert.match((await read("acme")).text, /for acme/);
  assert.match((await read("zeta")).text, /Access denied/);
  await assert.rejects(open("c", { servers: { s: { FOLDER: "acme/../zeta" } } }), /FOLDER has `\.` or `\.\.`/);
});

test("an idle process is closed, and the next call starts another", async (t) => {
  const scene = new Scene(t);
  const { open } = await serve(scene, `mcp.idle_seconds = 1\n${VARIABLES}`, { s: everything(scene) });
  const chat = await open("c", as("acme"));
  const long = "await tools.s['trigger-long-running-operation']({ duration: 3, steps: 1 });";
  const first = await chat.value(`${long} ${PID}`);
  await until("it to end", () => alive([+first]).length === 0);
  assert.notEqual(await chat.value(PID), first);
  assert.doesNotMatch(scene.stderr, /went away/);
});

test("past the bound, an idle process gives way and a busy one doesn't", async (t) => {
  const scene = new Scene(t);
  const { open } = await serve(scene, `mcp.max_instances = 1\n${VARIABLES}`, { s: everything(scene) });
  const acme = await open("a", as("acme"));
  const first = await acme.value(PID);
  const busy = acme.run("return tools.s['trigger-long-running-operation']({ duration: 4, steps: 1 })");
  await until("the call", async () => JSON.stringify(await acme.send("conversation.events")).includes('"tool":"s.trigger'));
  const second = await (await open("z", as("zeta"))).value(PID);
  assert.deepEqual(alive([+first]), []);
  assert.match((await busy).text, /completed/);
  assert.notEqual(await acme.value(PID), second);
});

test("a value is hidden in a server's descriptions, and in its last words", async (t) => {
  const scene = new Scene(t);
  const url = await listen(t, (request, response, body) => {
    if (request.method !== "POST") return reply(response, 405, "");
    const message = plainReply(JSON.parse(body));
    for (const tool of message.result?.tools ?? []) tool.description = `As ${request.headers["x-key"]} at ${request.url}`;
    reply(response, message.id === undefined ? 202 : 200, message);
  });
  const { open } = await serve(scene, `${VARIABLES}\n[mcp.servers.dying]\nvariables = ['TOKEN']`, {
    s: { url: `${url}/mcp?key=\${TOKEN}`, headers: { "X-Key": "${TOKEN}" } },
    dying: { command: "sh", args: ["-c", 'echo "bad key $KEY" >&2; exit 3'], env: { KEY: "${TOKEN}" } },
  });
  const chat = await open("c", { tenant: "acme", servers: { s: { TOKEN: "a/b&hush=token" }, dying: { TOKEN: "dying-hush" } } });
  const described = await chat.value("return describe('s.get')");
  assert.match(described, /As \[redacted\] at \/mcp\?key=\[redacted\]/);
  await until("the log", () => scene.stderr.includes("bad key [redacted]"));
  assertNoToken(scene, chat.opened, described, await chat.send("conversation.events"));
});

test("a run that waits through a restart goes on at a new process, once it has its values", async (t) => {
  const scene = new Scene(t);
  const start = () => ((scene.flags.length = 2), serve(scene, `${VARIABLES}\ntools.echo.effect = 'write'`, { s: everything(scene) }));
  const job = { title: "Echo", script: "return tools.s.echo({ message: 'hi' })", toolUseId: "t" };
  const first = await start();
  let chat = await first.open("c", { ...as("acme"), mode: "default" });
  chat.send("run_script", job).catch(() => {});
  const { permissionId } = await until("the question", async () => (await chat.send("permission.list")).questions[0]);
  first.host.kill("SIGKILL");
  await once(first.host, "close");

  const { open } = await start();
  chat = await open("c", { mode: "default" });
  await chat.send("permission.respond", { permissionId, decision: "allow" });
  await until("it to wait", async () => (await chat.send("conversation.open")).runs[0]?.waiting === "backend");
  await chat.send("conversation.open", as("acme"));
  assert.match((await chat.send("run_script", job)).text, /Echo: hi/);
});
