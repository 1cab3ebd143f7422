import assert from "node:assert/strict";
import { test } from "node:test";

import { REVISIONS, Scene, listen, plainReply, reply } from "./harness.js";

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";

for (const revision of REVISIONS) {
  test(`a ${revision} client's traceparent reaches the servers, and a model's doesn't`, async (t) => {
    const carried = [];
    const origin = await listen(t, (request, response, body) => {
      if (request.method !== "POST") return reply(response, 405, "");
      const message = JSON.parse(body);
      if (message.id === undefined) return reply(response, 202, "");
      if (message.method === "tools/call") carried.push(message.params._meta?.traceparent);
      reply(response, 200, plainReply(message));
    });
    const { call } = await new Scene(t).servers({ s: { url: `${origin}/mcp` } }).client({ revision });
    const job = { title: "Get", script: "return tools.s.get({ n: 1 })" };
    await call({ name: "run_script", arguments: job, _meta: { traceparent } });
    await call({ name: "run_script", arguments: { ...job, traceparent } });
    assert.deepEqual(carried, [traceparent, undefined]);
  });
}
