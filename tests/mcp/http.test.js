// Streamable HTTP servers that restart, limit their callers, or answer what they shouldn't.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Scene, allow, caught, listen, plainReply, reply } from "./harness.js";

const unnamed = (message) => ({ jsonrpc: "2.0", id: null, error: { code: -32000, message } });

/** `server.first` may answer before the server does, and then returns true. */
async function connect(t, prepare = () => {}) {
  const server = { session: "first", ran: [], handshakes: 0, first: () => false };
  const origin = await listen(t, (request, response, body) => {
    if (request.method !== "POST") return reply(response, 405, "");
    const message = JSON.parse(body);
    const answer = (...answer) => (reply(response, ...answer), true);
    if (server.first({ message, answer, response, request, session: request.headers["mcp-session-id"] })) return;
    if (message.id === undefined) return reply(response, 202, "");
    if (message.method === "tools/call") server.ran.push(message.params.name);
    if (message.method === "initialize") server.handshakes++;
    reply(response, 200, plainReply(message), { "Mcp-Session-Id": server.session });
  });
  const scene = new Scene(t).servers({ s: { url: `${origin}/mcp` } });
  prepare(scene, server);
  const { run, call } = await scene.client({ flags: ["--mode", "bypassPermissions"], answer: assert.fail });
  await run("tools.s.get");
  const timed = async (script, seconds) => (await call({ name: "run_script", arguments: { title: "Test", script, seconds } })).text;
  return { server, run: timed };
}

for (const [status, body, isCertain] of [
  [400, unnamed("Bad Request: Server not initialized"), true],
  [400, "Unknown", true],
  [404, unnamed("Session not found"), true],
  [200, unnamed("No valid session"), false],
  [500, unnamed("Unknown session"), false],
  [500, unnamed("Internal server error"), false],
]) {
  test(`a restarted server that answers ${status} ${body.error?.message ?? body} gets a new session`, async (t) => {
    const { server, run } = await connect(t);
    server.first = ({ session, answer }) => session && session !== server.session && answer(status, body);
    server.session = "second";
    assert.match(await run("return Promise.all([1, 2, 3].map((n) => tools.s.get({ n })))"), /"n":1.*"n":2.*"n":3/);
    server.session = "third";
    assert.match(await run("return tools.s.put({ n: 4 })"), isCertain ? /"n":4/ : /Uncertain/);
    assert.match(await run("return tools.s.get({ n: 5 })"), /"n":5/);
    assert.equal(server.ran.filter((name) => name === "put").length, isCertain ? 1 : 0);
  });
}

test("a call's own failure keeps its session, isn't sent again, and says what the server said", async (t) => {
  const { server, run } = await connect(t);
  const stream = (response, data) =>
    response.writeHead(200, { "Content-Type": "text/event-stream" }).write(`data: ${JSON.stringify(data)}\n\n`) || true;
  for (const [answering, said, isUncertain] of [
    [({ answer }) => answer(500, unnamed("The disk is full")), /disk is full/, true],
    [({ answer }) => answer(400, unnamed("No such column")), /No such column/, false],
    [({ answer }) => answer(403, "Not your row"), /403.*Not your row/, false],
    [({ answer }) => answer(502, "<h1>Bad gateway</h1>"), /Bad gateway/, true],
    [({ answer }) => answer(202, ""), /202/, true],
    [({ answer }) => answer(200, { status: "fine" }), /fine/, true],
    [({ answer, message }) => answer(200, { ...plainReply(message), id: 9999 }), /"n":1/, false],
    [({ response }) => stream(response, unnamed("Gave up")), /Gave up/, false],
    [({ response }) => response.writeHead(200, { "Content-Type": "text/event-stream" }).end(": nothing\n\n"), /s\.put/, true],
    [({ response }) => response.destroy(), /s\.put/, true],
  ]) {
    let sent = 0;
    server.first = (it) => it.message.method === "tools/call" && ++sent && answering(it);
    const text = await run(caught("tools.s.put({ n: 1 })"));
    assert.match(text, said);
    assert.deepEqual([sent, /Uncertain/.test(text), server.handshakes], [1, isUncertain, 1], text);
  }
});

test("a rate limit is waited out, at the handshake too, and the write runs once", async (t) => {
  const waits = { initialize: ["1"], "tools/call": [new Date(Date.now() + 2000).toUTCString(), "0.2", undefined] };
  const limit = ({ message: { method }, answer }) => {
    if (!waits[method]?.length) return false;
    const wait = waits[method].shift();
    return answer(429, unnamed("Slow down"), wait && { "Retry-After": wait });
  };
  const { server, run } = await connect(t, (_, server) => (server.first = limit));
  assert.match(await run("return tools.s.put({ n: 1 })"), /"n":1/);
  assert.deepEqual([server.ran, waits], [["put"], { initialize: [], "tools/call": [] }]);
});

test("a rate limit that outlasts the run opens no circuit, and leaves no write in doubt", async (t) => {
  const { server, run } = await connect(t);
  let wait = 3600;
  server.first = ({ answer }) => answer(429, "Quota used up", { "Retry-After": wait });
  const text = await run(`const said = new Set();
    for (let n = 0; n < 8; n++) said.add(await tools.s.put({ n }).catch((error) => error.message));
    return [...said]`);
  assert.match(text, /\["[^"]*didn't run the call[^"]*Quota used up. Try again in 3600 seconds."\]/);
  wait = 60;
  assert.match(await run("await tools.s.put({ n: 9 })", 30), /Try again in 60 seconds/);
  wait = 3;
  const stopped = await run("await tools.s.put({ n: 9 })", 3);
  assert.match(stopped, /time limit.*No change was made/s);
  assert.doesNotMatch(text + stopped, /Uncertain/);
  server.first = () => false;
  assert.match(await run("return tools.s.put({ n: 10 })"), /"n":10/);
});

test("a proxy never sees a loopback server, and a program inherits it without showing its password", async (t) => {
  const seen = [];
  const origin = await listen(t, (request, response) => (seen.push(request.url), reply(response, 502, "")));
  const proxy = origin.replace("//", "//me:the-proxys-password@");
  const settings = { HTTP_PROXY: proxy, all_proxy: proxy, NODE_USE_SYSTEM_CA: "0" };
  const { run } = await connect(t, (scene) => Object.assign(scene.env, settings));
  assert.match(await run("return tools.s.get({ n: 1 })"), /"n":1/);
  assert.deepEqual(seen, []);

  const scene = new Scene(t);
  Object.assign(scene.env, settings);
  const env = scene.servers({ s: scene.faulty() }).value("return tools.s.env()");
  const hidden = proxy.replace("the-proxys-password", "[redacted by Sluicegate]");
  assert.deepEqual([env.HTTP_PROXY, env.all_proxy, env.NODE_USE_SYSTEM_CA], [hidden, hidden, "0"]);
});

test("every request names its sender", async (t) => {
  const senders = new Set();
  const note = ({ request }) => void senders.add(request.headers["user-agent"]);
  const { run } = await connect(t, (_, server) => (server.first = note));
  await run("return tools.s.put({})");
  assert.match([...senders].join(), /^sluicegate\/[\d.]+$/);
});

test("a change whose connection is refused didn't run, and isn't uncertain", async (t) => {
  const server = createServer(async (request, response) => {
    const message = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
    const answer = message.id === undefined ? [request.method === "POST" ? 202 : 405, ""] : [200, plainReply(message)];
    reply(response, ...answer, { Connection: "close" });
  }).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const scene = new Scene(t).servers({ s: { url: `http://127.0.0.1:${server.address().port}/mcp` } });
  const { run } = await scene.client({ flags: ["--mode", "bypassPermissions"], answer: allow });
  assert.match((await run("return tools.s.put({ n: 1 })")).text, /"n":1/);
  await once(server.close(), "close");
  const { text } = await run("return tools.s.put({ n: 2 })");
  assert.match(text, /didn't run the call: it can't be reached/);
  assert.doesNotMatch(text, /Uncertain/);
});

for (const [name, cursors] of Object.entries({
  "an empty cursor": ["", "b", undefined],
  "one cursor for every page": ["next", "next", undefined],
  "an empty cursor that it then refuses": ["a", "b", ""],
})) {
  test(`every page is read of a list with ${name}`, async (t) => {
    let page = 0;
    const paging = ({ message: { id, method, params }, answer }) => {
      if (method !== "tools/list") return false;
      page = params?.cursor === undefined ? 0 : page + 1;
      const tools = [{ name: ["get", "put", "last"][page], inputSchema: { type: "object" } }];
      const outcome = page < 3 ? { result: { tools, nextCursor: cursors[page] } } : unnamed("Invalid cursor");
      return answer(200, { ...outcome, jsonrpc: "2.0", id });
    };
    const { run } = await connect(t, (_, server) => (server.first = paging));
    assert.match(await run("return Object.keys(tools.s)"), /"get","put","last"/);
  });
}
