import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { ConnectionClosed, type Event, RpcError, type Tool } from "sluicegate";
import { connected, endless, first, mail, REPLY_ALL, started } from "./host.js";

const WAIT = { title: "Wait", script: "await tools.wait({})" };

for (const [transport, host] of Object.entries({ stdio: started, WebSocket: connected })) {
  describe(`over ${transport}`, () => {
    test("each conversation's script calls its own functions", async (t) => {
      const gate = await host(t);
      const values = [2, 3].map(async (factor) => {
        const scale: Tool<{ n: number }> = {
          name: "scale",
          effect: "read",
          run: async ({ n }, { conversationId }) => `${conversationId}:${n * factor}`,
        };
        const chat = await gate.open(`by-${factor}`, { tools: [scale] });
        const script = "return Promise.all([1, 2].map((n) => tools.scale({ n })))";
        return (await chat.runScript({ title: "Scale", script })).value;
      });
      assert.deepEqual((await Promise.all(values)).flat(), ["by-2:2", "by-2:4", "by-3:3", "by-3:6"]);
    });

    test("whatever a function throws or returns, its call settles", async (t) => {
      const runs = {
        nothing: () => {},
        throws: () => Promise.reject(new Error("no such order")),
        bigint: () => 1n,
        half: () => "a\u2028\ud83d",
        long: () => "é".repeat(500_000),
      };
      const tools = Object.entries(runs).map(([name, run]): Tool => ({ name, effect: "read", run }));
      const chat = await (await host(t)).open("c", { tools });
      assert.equal((await chat.callTool({ tool: "nothing" })).value, null);
      assert.match((await chat.callTool({ tool: "throws" })).error!.message, /no such order/);
      assert.match((await chat.callTool({ tool: "bigint" })).error!.message, /ran, but its answer can't be sent/);
      assert.equal((await chat.callTool({ tool: "half" })).value, "a\u2028\ufffd");
      assert.equal((await chat.callTool({ tool: "long" })).value, runs.long());
    });

    test("a message that is too large fails alone, and a change that ran counts as made", async (t) => {
      t.mock.method(console, "error", () => {});
      const huge = "é".repeat(20_000_000);
      const tools: Tool[] = [
        { name: "read", effect: "read", run: () => huge },
        { name: "write", effect: "write", run: () => huge },
        { name: "throws", effect: "read", run: () => Promise.reject(new Error(huge)) },
      ];
      const chat = await (await host(t)).open("c", { mode: "auto", durable: false, tools });
      const lost = /ran, but its answer can't be sent: The message is too large/;
      assert.match((await chat.callTool({ tool: "write" })).value as string, lost);
      assert.match((await chat.callTool({ tool: "read" })).error!.message, lost);
      assert.match((await chat.callTool({ tool: "throws" })).error!.message, /ééé/);
      assert.match((await chat.handle({ id: "big", name: "read", input: { huge } })).text, /too large/);
      assert.equal((await chat.runScript({ title: "Go on", script: "return 1" })).value, 1);
    });

    test("a call waits for the person's answer", async (t) => {
      const gate = await host(t);
      for (const decision of ["deny", "allow"] as const) {
        const { sent, tools } = mail();
        const chat = await gate.open(decision, { mode: "auto", tools });
        const running = chat.runScript(REPLY_ALL);
        const question = await first(chat, "permission.requested");
        assert.deepEqual([question.destinations, sent], [["sam@example.com"], []]);
        await chat.respond(question.permissionId, decision);
        const { ok, run } = await running;
        assert.deepEqual([ok, sent], decision === "allow" ? [true, ["sam@example.com"]] : [false, []]);
        assert.equal((await chat.explain(run.runId)).questions, 1);
      }
    });

    test("aborting stops the run, cancels its function, and leaves an interrupted change uncertain", async (t) => {
      const { tool, begun } = endless("write");
      const chat = await (await host(t)).open("c", { mode: "auto", tools: [tool] });
      const controller = new AbortController();
      const running = chat.runScript(WAIT, controller);
      const signal = await begun;
      controller.abort();
      const { run } = await running;
      assert.deepEqual([run.state, signal.aborted], ["stopped", true]);
      assert.deepEqual(
        (await chat.explain(run.runId)).uncertain.map((call) => call.tool),
        ["wait"],
      );
    });

    test("an abort that comes before the run has an id still stops it", async (t) => {
      const chat = await (await host(t)).open("c", { tools: [endless("read").tool] });
      const controller = new AbortController();
      const running = chat.runScript(WAIT, controller);
      controller.abort();
      assert.equal((await running).run.state, "stopped");
    });

    test("closing fails what waits, and cancels what outlasts the grace period", async (t) => {
      const { tool, begun } = endless("read");
      const gate = await host(t);
      const chat = await gate.open("c", { tools: [tool] });
      const following = assert.rejects(first(chat, "taint"), ConnectionClosed);
      const running = chat.runScript(WAIT).catch(() => {});
      const cancelled = once(await begun, "abort");
      await gate.close({ graceSeconds: 0.1 });
      await Promise.all([following, running, cancelled]);
      await assert.rejects(chat.events(), ConnectionClosed);
    });
  });
}

test("a reader that falls far behind misses and repeats nothing", async (t) => {
  const chat = await (await started(t)).open("c", { tools: [{ name: "one", effect: "read", run: () => 1 }] });
  await chat.callTool({ tool: "one" });
  const seen: Event[] = [];
  for await (const event of chat.follow({ after: 1 })) {
    const script = "await Promise.all(Array.from({ length: 600 }, () => tools.one({})))";
    if (seen.push(event) === 1) await chat.runScript({ title: "Many", script, calls: 600 });
    if (event.type === "script.run" && event.state !== "running") break;
  }
  assert.ok(seen.length > 1_200);
  assert.deepEqual(seen, await chat.events(1));
  assert.deepEqual(seen.slice(0, 3), await chat.events(1, { limit: 3 }));
  assert.deepEqual(seen.slice(0, 450), await chat.events(1, { limit: 450 }));
});

test("opening again keeps the functions unless new ones are accepted", async (t) => {
  const gate = await started(t);
  const version = (n: number): Tool => ({ name: "version", effect: "read", run: () => n });
  const chat = await gate.open("c", { tools: [version(1)] });
  const current = async () => (await chat.callTool({ tool: "version" })).value;
  await gate.open("c", { mode: "plan" });
  await assert.rejects(gate.open("c", { tools: [{ ...version(2), destinations: "no pointer" }] }), RpcError);
  assert.equal(await current(), 1);
  await gate.open("c", { tools: [version(3)] });
  assert.equal(await current(), 3);

  chat.release();
  await assert.rejects(current(), /released/);
  assert.match((await (await gate.open("c")).callTool({ tool: "version" })).error!.message, /no tool "version"/);
});

test("a listener that throws is logged, and the others still hear", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const chat = await (await started(t)).open("c");
  const heard: string[] = [];
  chat.onEvent(() => assert.fail("broken"));
  chat.onEvent((event) => heard.push(event.type));
  await chat.taint("an attachment");
  await chat.events();
  assert.deepEqual([heard, logged.mock.callCount()], [["taint"], 1]);
});
