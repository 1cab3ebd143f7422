import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ConnectionClosed, RpcError, Sluicegate } from "sluicegate";
import { connected, endless, first, folder, listening, mail, REPLY_ALL } from "./host.js";

test("a host that can't start says why", async () => {
  await assert.rejects(Sluicegate.start({ binary: join(folder(), "missing") }), /Can't start .*SLUICEGATE_BIN/);
  const config = join(folder(), "bad.toml");
  writeFileSync(config, "[limits]\nsecnods = 1\n");
  await assert.rejects(Sluicegate.start({ config, dataDir: folder() }), /secnods/);
});

test("a WebSocket needs the right token", async (t) => {
  const { url } = await listening(t);
  await assert.rejects(Sluicegate.connect(url, { token: "wrong" }), /401. Check the token/);
  await assert.rejects(Sluicegate.connect(url, { token: "" }), /needs a token/);

  const { token } = await (await (await connected(t, url)).open("c")).createToken({ seconds: 600 });
  const person = await Sluicegate.connect(url, { token });
  await assert.rejects(person.open("c"), { code: RpcError.FORBIDDEN });
  await person.close();
});

test("a new WebSocket joins the run that the last one left", async (t) => {
  const { url } = await listening(t);
  const { sent, tools } = mail();
  const call = { id: "use-1", name: "run_script", input: REPLY_ALL };
  const lost = await connected(t, url);
  const before = await lost.open("c", { tools });
  const dropped = assert.rejects(before.handle(call), ConnectionClosed);
  await first(before, "permission.requested");
  await lost.close();
  await dropped;

  const chat = await (await connected(t, url)).open("c", { tools });
  const joined = chat.handle(call);
  await chat.respond((await first(chat, "permission.requested")).permissionId, "allow");
  const { ok, text } = await joined;
  assert.ok(ok, text);
  assert.deepEqual(sent, ["sam@example.com"]);
});

test("when a WebSocket's server dies, requests fail and functions are cancelled", async (t) => {
  const { url, child } = await listening(t);
  const { tool, begun } = endless("read");
  const gate = await connected(t, url);
  const calling = (await gate.open("c", { durable: false, tools: [tool] })).callTool({ tool: "wait" });
  const signal = await begun;
  child.kill("SIGKILL");
  await assert.rejects(calling, ConnectionClosed);
  await gate.closed;
  assert.ok(signal.aborted);
});
