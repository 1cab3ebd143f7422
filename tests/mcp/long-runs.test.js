// Runs that outlast a client's patience: `wait`, tasks, and what the model is told after a cancellation.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import { REVISIONS, Scene, accept, allow, prose, until } from "./harness.js";

const TOKEN = "an-mcp-clients-own-token";
const HELD = "await tools.s.write({ text: 'a' }); await tools.s.held(); await tools.s.write({ text: 'b' }); return 'done'";
const WRITE = "return tools.s.write({ text: 'a' })";
/** No look-ahead makes the held read, so it comes after the first write. */
const IN_ITS_TURN = '[mcp.servers.s]\ntools.held = { effect = "read", consumes = true }';

function setUp(t, settings = "") {
  const scene = new Scene(t).config(`[mcp]\n${settings}`);
  scene.servers({ s: scene.faulty("extras") });
  return { scene, letGo: () => writeFileSync(scene.path("log.go"), "") };
}

async function rejoin(call, first) {
  const run = /"run": "(\w+)"/.exec(first.text)[1];
  const wait = () => call({ name: "wait", arguments: { run } });
  return until("the result", async () => [await wait()].find(({ text }) => !/still running/.test(text)));
}

for (const revision of REVISIONS) {
  for (const over of ["stdio", "HTTP"]) {
    const connect = async (scene, answer) => {
      const url = over === "HTTP" ? await scene.serve({ SLUICEGATE_MCP_TOKEN: TOKEN }) : undefined;
      return scene.client({ revision, url, token: TOKEN, answer });
    };

    test(`${revision} over ${over}: a long run is rejoined, its questions are asked, and nothing runs twice`, async (t) => {
      const { scene, letGo } = setUp(t, "answer_seconds = 1");
      const { run, call, asked } = await connect(scene, allow);
      const first = await run(HELD);
      assert.match(first.text, /still running.*Don't run it again: call wait/);
      assert.match((await run(HELD)).text, /still running/, "the same call rejoins it");
      letGo();
      const result = await rejoin(call, first);
      assert.match(result.text, /done/);
      assert.deepEqual(await rejoin(call, first), result);
      assert.deepEqual([asked.length, scene.logged("wrote")], [2, ["wrote a", "wrote b"]]);
      assert.match((await call({ name: "wait", arguments: { run: "mcp_0" } })).text, /no such run/);
    });

    test(`${revision} over ${over}: the result after a cancellation begins with what was done`, async (t) => {
      const { scene, letGo } = setUp(t, `mode = "bypassPermissions"\n${IN_ITS_TURN}`);
      const { run, asked } = await connect(scene, () => allow());
      async function cancel(script) {
        const [stop, held] = [new AbortController(), scene.logged("holding").length];
        const stopped = assert.rejects(run(script, { signal: stop.signal }));
        await until("the call", () => scene.logged("holding").length > held);
        stop.abort();
        await stopped;
        // Over HTTP, the next request could overtake the cancellation.
        await until("the stop", () => over === "stdio" || scene.logged("cancelled").length > held);
      }
      await cancel(HELD.replace("'a'", "'z'"));
      assert.match((await run("return 7")).text, /^Your earlier script "Test" was cancelled.*s\.write ×1.*returned:\n7/s);
      assert.match((await run("return 8")).text, /^It returned/);
      await cancel(HELD);
      letGo();
      assert.match((await run(HELD)).text, /^Your earlier script.*s\.write ×1.*it was not run/s);
      assert.deepEqual(scene.logged("wrote"), ["wrote z", "wrote a"]);
      assert.equal(asked.length, 0);
      assert.match((await run(HELD)).text, /done/);
      assert.match(prose(asked[0]), /would be done twice/);
    });
  }
}

test("an answer that comes after the call was answered takes effect at once", async (t) => {
  const { scene } = setUp(t);
  let give;
  const answer = () => new Promise((resolve) => (give = resolve));
  const { run, call, asked } = await scene.client({ answer, flags: ["--answer-seconds", "1"] });
  const script = "return tools.s.write({ text: 'a' })";
  const first = await until("the question", async () => [await run(script)].find(() => give));
  assert.match(first.text, /waiting for the person's answer/);
  give(allow());
  await until("the write", () => scene.logged("wrote").length);
  assert.match((await rejoin(call, first)).text, /written/);
  assert.equal(asked.length, 1);
});

for (const waits of [false, true]) {
  test(`a detached run is told of once, to a model that ${waits ? "waits" : "doesn't wait"} for it`, async (t) => {
    const { scene } = setUp(t);
    let give;
    const answer = () => new Promise((resolve) => (give = resolve));
    const { run, call } = await scene.client({ answer, flags: ["--answer-seconds", "1"] });
    const first = await until("the question", async () => [await run(WRITE)].find(() => give));
    // The question has then waited its second.
    await run(WRITE);
    await run(WRITE);
    give(allow());
    const isTold = ({ text }) => /earlier script "Test" was waiting.*written/s.test(text);
    if (waits) assert.match((await rejoin(call, first)).text, /written/);
    else await until("the update", async () => isTold(await run("return 1")));
    assert.ok(!isTold(await run("return 2")));
    assert.deepEqual(scene.logged("wrote"), ["wrote a"]);
  });
}

test("a client that declares tasks gets one, answers its question by polling, and can cancel it", async (t) => {
  const { scene, letGo } = setUp(t, IN_ITS_TURN);
  const url = await scene.serve({ SLUICEGATE_MCP_TOKEN: `${TOKEN},another-clients-own-token` });
  async function ask(method, params, token = TOKEN) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": REVISIONS[1],
      "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": {
        elicitation: { form: {} },
        extensions: { "io.modelcontextprotocol/tasks": {} },
      },
    };
    const headers = {
      Authorization: `Bearer ${token}`,
      Accept: "application/json, text/event-stream",
      "Content-Type": "application/json",
      "MCP-Protocol-Version": REVISIONS[1],
      "Mcp-Method": method,
      "Mcp-Name": params.name ?? params.taskId,
    };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
    const said = await (await fetch(`${url}/mcp`, { method: "POST", headers, body })).text();
    const { result, error } = JSON.parse(/\{.*\}/.exec(said)[0]);
    return result ?? error;
  }
  const start = (script) => ask("tools/call", { name: "run_script", arguments: { title: "Test", script } });
  const once = (status, taskId) =>
    until(status, async () => [await ask("tasks/get", { taskId })].find((task) => task.status === status));

  const { resultType, taskId } = await start(HELD);
  assert.equal(resultType, "task");
  const [key] = Object.keys((await once("input_required", taskId)).inputRequests);
  assert.match((await ask("tasks/get", { taskId }, "another-clients-own-token")).message, /no such task/);
  await ask("tasks/update", { taskId, inputResponses: { other: allow() } });
  assert.deepEqual([Object.keys((await ask("tasks/get", { taskId })).inputRequests), scene.logged("wrote")], [[key], []]);
  await ask("tasks/update", { taskId, inputResponses: { [key]: accept({ decision: "allow-run" }) } });
  await until("the held call", () => scene.logged("holding").length);
  await ask("tasks/cancel", { taskId });
  await once("cancelled", taskId);
  await until("the stop", () => scene.logged("cancelled").length);
  letGo();

  const { result } = await once("completed", (await start("return 7")).taskId);
  assert.match(result.content[0].text, /^Your earlier script.*s\.write ×1.*returned:\n7/s);
  assert.deepEqual(scene.logged("wrote"), ["wrote a"]);
});

for (const [name, more] of [["a kept conversation", ["--conversation", "kept"]], ["a new conversation", []]]) {
  test(`a run that waits outlasts a restart, and wait rejoins it in ${name}`, async (t) => {
    const { scene } = setUp(t);
    const flags = ["--answer-seconds", "1", ...more];
    const before = await scene.client({ answer: () => new Promise(() => {}), flags });
    const first = await until("the question", async () =>
      [await before.run("await tools.s.write({ text: 'a' }); return 'done'")].find(() => before.asked.length),
    );
    await before.client.close();

    const { call, asked } = await scene.client({ answer: allow, flags });
    assert.match((await rejoin(call, first)).text, /done/);
    assert.deepEqual([asked.length, scene.logged("wrote")], [1, ["wrote a"]]);
  });
}
