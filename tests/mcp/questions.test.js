// A server's own question, in front of a backend that is no MCP client.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { Scene, binary, caught } from "./harness.js";

/** Runs a script, and gives its result. `decide` gets each question. */
async function run(scene, script, decide) {
  const host = scene.start(binary, ["serve", "--stdio", ...scene.flags], {}, "pipe");
  const send = (id, method, params) =>
    host.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params: { conversationId: "c", ...params } })}\n`);
  send(1, "conversation.open", { mode: "bypassPermissions" });
  send(2, "run_script", { title: "Ask", script });
  for await (const line of createInterface({ input: host.stdout })) {
    const { id, params, result } = JSON.parse(line);
    if (params?.type === "permission.requested") {
      send(3, "permission.respond", { permissionId: params.permissionId, decision: decide(params) });
    }
    if (id === 2) return result;
  }
  assert.fail("the host ended first");
}

test("a server's question reaches a backend's person as a yes or a no", async (t) => {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() });
  const decisions = ["allow", "deny"];
  const { value } = await run(scene, "return [await tools.s.confirm(), await tools.s.confirm()]", ({ reasons }) => {
    const said = reasons.map(({ kind, text }) => [kind, text]);
    assert.deepEqual(said, [["tool", 'The server s asks: Go on? A yes answers {"sure":true}.']]);
    return decisions.shift();
  });
  assert.deepEqual(value, ["accept true", "decline undefined"]);
});

for (const [decision, opens, questions, said] of [
  ["allow", true, 1, /^written$/],
  ["allow", false, 3, /must first finish a step/],
  ["deny", false, 1, /must first finish a step/],
]) {
  test(`a server's link goes to the person alone: ${decision}, ${opens ? "opened" : "not opened"}`, async (t) => {
    const scene = new Scene(t);
    const server = scene.faulty("link");
    scene.servers({ s: server });
    let asked = 0;
    const { value, text } = await run(scene, caught("tools.s.write({ text: 'a' })"), ({ reasons }) => {
      assert.match(reasons[0].text, /open https:\/\/faulty\.test\/connect/);
      if (opens) writeFileSync(`${server.env.LOG}.go`, "");
      asked++;
      return decision;
    });
    assert.match(value, said);
    assert.equal(asked, questions);
    assert.doesNotMatch(text, /faulty\.test|Uncertain/);
  });
}
