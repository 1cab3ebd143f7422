import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { context, propagation, trace } from "@opentelemetry/api";
import { NodeTracerProvider, type ReadableSpan } from "@opentelemetry/sdk-trace-node";
import { Sluicegate, type Tool } from "sluicegate";
import { folder, started } from "./host.js";

new NodeTracerProvider().register();
const tracer = trace.getTracer("backend");

const GIVEN = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const SCRIPT = { title: "Look", script: "return tools.look({})" };

type Seen = { parent?: string; given?: string; user?: string };
const look: Tool = {
  name: "look",
  effect: "read",
  run(_, { traceparent }): Seen {
    const parent = (tracer.startSpan("look") as unknown as ReadableSpan).parentSpanContext;
    const user = propagation.getActiveBaggage()?.getEntry("user")?.value;
    return { parent: parent && `00-${parent.traceId}-${parent.spanId}-01`, given: traceparent, user };
  },
};

test("a tool's span is under the host's, in the caller's trace", async (t) => {
  const exported: Buffer[] = [];
  const collector = createServer((request, response) => {
    request.on("data", (chunk: Buffer) => exported.push(chunk)).on("end", () => response.end());
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  t.after(() => collector.close());
  const endpoint = `http://127.0.0.1:${(collector.address() as AddressInfo).port}`;
  const env = { ...process.env, OTEL_EXPORTER_OTLP_ENDPOINT: endpoint };
  const gate = await Sluicegate.start({ dataDir: folder(), env });
  t.after(() => gate.close());
  const chat = await gate.open("c", { tools: [look] });

  const request = tracer.startSpan("request");
  const asAda = propagation.setBaggage(context.active(), propagation.createBaggage({ user: { value: "ada" } }));
  const results = await context.with(trace.setSpan(asAda, request), () =>
    Promise.all([chat.runScript(SCRIPT), chat.callTool({ tool: "look" })]),
  );
  await gate.close();
  for (const { parent, given, user } of results.map(({ value }) => value as Seen)) {
    const [, traceId, spanId] = parent!.split("-");
    assert.deepEqual([traceId, given, user], [request.spanContext().traceId, parent, "ada"]);
    assert.notEqual(spanId, request.spanContext().spanId);
    assert.ok(Buffer.concat(exported).includes(Buffer.from(spanId!, "hex")));
  }
});

test("an explicit traceparent wins, and with no span there is none", async (t) => {
  const chat = await (await started(t)).open("c", { tools: [look] });
  const [traceparent, expected] = [GIVEN, { parent: GIVEN, given: GIVEN }];
  await tracer.startActiveSpan("another request", async () => {
    assert.deepEqual((await chat.runScript({ ...SCRIPT, traceparent })).value, expected);
    assert.deepEqual((await chat.callTool({ tool: "look", traceparent })).value, expected);
    for (const [name, input] of Object.entries({ look: {}, run_script: SCRIPT })) {
      assert.equal((await chat.handle({ id: name, name, input }, { traceparent })).text.split(GIVEN).length, 3);
    }
  });
  assert.deepEqual((await chat.callTool({ tool: "look" })).value, {});
});

test("with a host that doesn't trace, a tool has the caller's live span", async (t) => {
  const note: Tool = { name: "note", effect: "read", run: () => void trace.getActiveSpan()?.setAttribute("noted", true) };
  const chat = await (await started(t)).open("c", { tools: [note] });
  const request = await tracer.startActiveSpan("request", (span) => chat.callTool({ tool: "note" }).then(() => span));
  assert.deepEqual((request as unknown as ReadableSpan).attributes, { noted: true });
});
