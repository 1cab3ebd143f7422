// A server's own question, in front of a backend that is no MCP client.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { Scene, binary } from "./harness.js";

test("a server's question reaches a backend's person as a yes or a no", async (t) => {
  const scene = new Scene(t);
  scene.servers({ s: scene.faulty() });
  const host = scene.start(binary, ["serve", "--stdio", ...scene.flags], {}, "pipe");
  const send = (id, method, params) =>
    host.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params: { conversationId: "c", ...params } })}\n`);
  send(1, "conversation.open", { mode: "bypassPermissions" });
  send(2, "run_script", { title: "Ask", script: "return [await tools.s.confirm(), await tools.s.confirm()]" });
  const decisions = ["allow", "deny"];
  for await (const line of createInterface({ input: host.stdout })) {
    const { id, params, result } = JSON.parse(line);
    if (params?.type === "permission.requested") {
      assert.deepEqual(params.reasons, [{ kind: "tool", text: 'The server s asks: Go on? A yes answers {"sure":true}.' }]);
      send(3, "permission.respond", { permissionId: params.permissionId, decision: decisions.shift() });
    }
    if (id === 2) return assert.deepEqual(result.value, ["accept true", "decline undefined"]);
  }
  assert.fail("the host ended first");
});
