import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { ConnectionClosed, type Event, RpcError, type Tool } from "sluicegate";
import { answering, endless, folder, mail, question, REPLY_ALL, server, spawned, TOKEN, until } from "./host.js";

const CALL = { id: "use-1", name: "run_script", input: REPLY_ALL };
const AUTO = { mode: "auto" } as const;

/** A change whose first call never answers. */
function stuckOnce(declared: Partial<Tool>) {
  const callIds: string[] = [];
  const tool: Tool = {
    name: "book",
    effect: "write",
    ...declared,
    async run(_, { callId, signal }) {
      if (callIds.push(callId) > 1) return "booked";
      await once(signal, "abort");
      return "an answer for a host that is gone";
    },
  };
  return { tool, callIds };
}

for (const [kind, deployment] of Object.entries({ "a server": server, "a spawned host": spawned })) {
  describe(kind, () => {
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      test(`after ${signal}, handle returns: one question, an answer given meanwhile, and every event`, async (t) => {
        const host = await deployment(t);
        const gate = await host.client();
        const { sent, tools } = mail();
        const chat = await gate.open("c", { ...AUTO, tools });
        const [heard, followed, asked]: [Event[], Event[], string[]] = [[], [], []];
        chat.onEvent((event) => heard.push(event));
        chat.onQuestion(({ permissionId }) => asked.push(permissionId));
        const following = (async () => {
          for await (const event of chat.follow()) {
            followed.push(event);
            if (event.type === "script.run" && event.state !== "running") break;
          }
        })();
        const handled = chat.handle(CALL);
        const { permissionId } = await question(chat);

        await host.down(signal);
        await host.up();
        await chat.events();
        assert.deepEqual([chat.questions.length, sent], [1, []]);
        await host.down(signal);
        await until(() => !gate.connected);
        const answered = chat.respond(permissionId, "allow");
        await host.up();

        assert.equal((await answered).applied, true);
        const { ok, text } = await handled;
        assert.ok(ok, text);
        assert.deepEqual([sent, asked, chat.runs, chat.questions], [["sam@example.com"], [permissionId], [], []]);
        await following;
        const all = await chat.events();
        assert.deepEqual([heard, followed], [all, all]);
        assert.equal((await chat.respond(permissionId, "deny")).applied, false);
      });
    }

    test("a run and a direct call with no id are joined, and an idempotent tool keeps its callId", async (t) => {
      const host = await deployment(t);
      const gate = await host.client();
      const [scripted, direct] = [stuckOnce({ idempotent: true }), stuckOnce({ idempotent: true })];
      const first = await gate.open("scripted", { ...AUTO, tools: [scripted.tool] });
      const second = await gate.open("direct", { ...AUTO, tools: [direct.tool] });
      const running = first.runScript({ title: "Book", script: "return await tools.book({})" });
      const calling = second.callTool({ tool: "book" });
      await until(() => scripted.callIds.length && direct.callIds.length);
      await host.down("SIGKILL");
      await host.up();
      assert.deepEqual([(await running).value, (await calling).value], ["booked", "booked"]);
      for (const { callIds } of [scripted, direct]) assert.deepEqual(callIds, [callIds[0], callIds[0]]);
    });

    test("any other change that was cut off is put to the person, whose reason the model gets", async (t) => {
      const host = await deployment(t);
      const { tool, callIds } = stuckOnce({});
      const chat = await (await host.client()).open("c", { ...AUTO, tools: [tool] });
      const running = chat.runScript({ title: "Book", script: "return await tools.book({})" });
      await until(() => callIds.length);
      await host.down("SIGKILL");
      await host.up();
      const { permissionId, reasons } = await question(chat);
      assert.equal(reasons[0]?.kind, "uncertain");
      await chat.respond(permissionId, "deny", { message: "It is in my calendar already." });
      assert.match((await running).text, /in my calendar already/);
      assert.equal(callIds.length, 1);
    });

    test("a call that isn't durable fails and isn't made again, but its conversation goes on", async (t) => {
      const host = await deployment(t);
      const { tool, callIds } = stuckOnce({ idempotent: true });
      const gate = await host.client({ reconnect: true });
      const chat = await gate.open("c", { mode: "auto", durable: false, tools: [tool] });
      const call = { ...CALL, input: { title: "Book", script: "await tools.book({})" } };
      const failed = assert.rejects(chat.handle(call), ConnectionClosed);
      await until(() => callIds.length);
      await host.down("SIGKILL");
      await failed;
      await host.up();
      assert.equal((await chat.handle(call)).run?.stop, "crash");
      assert.equal(callIds.length, 1);
      // In the same turn, repeating a failed run's change would ask.
      await chat.startTurn("Book it again");
      assert.equal((await chat.callTool({ tool: "book" })).value, "booked");
    });

    test("a new backend gets the open question, and joins its run", async (t) => {
      const host = await deployment(t);
      const { sent, tools } = mail();
      const old = await host.client();
      const before = await old.open("c", { ...AUTO, tools });
      const left = assert.rejects(before.handle(CALL), ConnectionClosed);
      const asked = await question(before);
      await old.close();
      await left;

      const chat = await (await host.client()).open("c", { tools });
      const heard: Event[] = [];
      chat.onEvent((event) => heard.push(event));
      const earlier = (await chat.events()).length - heard.length;
      assert.deepEqual(chat.questions, [asked]);
      // The event that says so follows the question's.
      await until(() => chat.runs[0]?.waiting === "person");
      const [{ toolUseId, title, script }] = chat.runs as [(typeof chat.runs)[0]];
      assert.deepEqual([toolUseId, script], [CALL.id, REPLY_ALL.script]);
      const joined = chat.runScript({ toolUseId, title, script: script! });
      // It may have heard no event.
      await host.down("SIGKILL");
      await host.up();
      chat.onQuestion(({ permissionId }) => chat.respond(permissionId, "allow"));
      assert.deepEqual([(await joined).value, sent], ["replied", ["sam@example.com"]]);
      assert.deepEqual(heard, await chat.events(earlier));
    });

    test("closing at the third send of ten leaves the rest to the next backend, unasked", async (t) => {
      const host = await deployment(t);
      const sent: number[] = [];
      const send: Tool<{ n: number }> = {
        name: "send",
        effect: "write",
        run: async ({ n }, { signal }) => setTimeout(sent.push(n) === 3 ? 200 : 0, null, { signal }),
      };
      const job = { toolUseId: "ten", title: "Send", script: "for (let n = 0; n < 10; n++) await tools.send({ n })" };
      const old = await host.client();
      const left = assert.rejects((await old.open("c", { mode: "auto", tools: [send] })).runScript(job));
      await until(() => sent.length === 3);
      await Promise.all([old.close(), left]);
      assert.deepEqual(sent, [0, 1, 2]);

      const chat = await (await host.client()).open("c", { tools: [send] });
      const asked = answering(chat, "deny");
      const { ok, text } = await chat.runScript(job);
      assert.ok(ok, text);
      assert.deepEqual([sent, asked], [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], []]);
    });

    test("an abort while the host is away stops a run that began, and withdraws one that didn't", async (t) => {
      const host = await deployment(t);
      const gate = await host.client();
      const chat = await gate.open("c", { ...AUTO, tools: mail().tools });
      const controller = new AbortController();
      const begun = chat.handle(CALL, controller);
      await question(chat);
      await host.down("SIGKILL");
      await until(() => !gate.connected);
      const unsent = chat.handle({ ...CALL, id: "use-2" }, controller);
      controller.abort();
      await assert.rejects(unsent, { name: "AbortError" });
      await host.up();
      assert.equal((await begun).run?.state, "stopped");
      assert.ok(!JSON.stringify(await chat.events()).includes("use-2"));
    });

    test("the retrying ends with close, or when its time is up", async (t) => {
      for (const reconnectSeconds of [undefined, 0.2]) {
        const host = await deployment(t);
        const gate = await host.client({ reconnectSeconds });
        const chat = await gate.open("c", { ...AUTO, tools: mail().tools });
        const message = reconnectSeconds ? /didn't come back within 0.2 s/ : /was closed/;
        const failed = assert.rejects(chat.handle(CALL), { name: "ConnectionClosed", message });
        await question(chat);
        await host.down("SIGKILL");
        if (!reconnectSeconds) await gate.close();
        await failed;
        assert.match((await gate.closed).message, message);
      }
    });
  });
}

test("what was missed while another backend served the conversation is heard, but its question isn't put", async (t) => {
  const host = await server(t);
  const chat = await (await host.client()).open("c", AUTO);
  const [heard, asked]: [Event[], unknown[]] = [[], []];
  chat.onEvent((event) => heard.push(event));
  chat.onQuestion((each) => asked.push(each));
  await host.down("SIGTERM");

  const other = await host.beside();
  const same = await other.open("c", { tools: mail().tools });
  same.onQuestion(({ permissionId }) => same.respond(permissionId, "allow"));
  const script = `await Promise.all(Array.from({ length: 600 }, () => tools.inbox({})));\n${REPLY_ALL.script}`;
  assert.ok((await same.runScript({ title: "Many", script, calls: 700 })).ok);
  // The other host still holds the conversation, so the client has to wait for it.
  await host.up();
  await until(() => heard.length > 1_200);
  await other.close();
  assert.deepEqual([heard, asked], [await chat.events(), []]);
});

test("an answer and a new run that reach a draining server are carried to the next", async (t) => {
  const host = await server(t);
  const gate = await host.client();
  const { sent, tools } = mail();
  const { tool, begun } = endless("read");
  const chat = await gate.open("c", { ...AUTO, tools });
  const plain = await gate.open("plain", { durable: false, tools: [tool] });
  const holding = plain.runScript({ title: "Wait", script: "await tools.wait({})" });
  const handled = chat.handle(CALL);
  const [{ permissionId }] = await Promise.all([question(chat), begun]);

  const down = host.down("SIGTERM");
  await host.draining();
  const answered = chat.respond(permissionId, "allow");
  const next = chat.runScript({ title: "Next", script: "return 2" });
  await plain.endTurn();
  await Promise.all([holding, down]);
  await host.up();
  assert.deepEqual([(await answered).applied, (await handled).ok, (await next).value], [true, true, 2]);
  assert.deepEqual(sent, ["sam@example.com"]);
});

test("a token that is now refused ends the retrying", async (t) => {
  const host = await server(t);
  const gate = await host.client();
  await gate.open("c", AUTO);
  await host.down("SIGTERM");
  await host.up({ token: `${TOKEN}-changed` });
  assert.match((await gate.closed).message, /401. Check the token/);
});

test("a run isn't sent again to a host with another journal", async (t) => {
  const host = await server(t);
  const gate = await host.client();
  const chat = await gate.open("c", { ...AUTO, tools: mail().tools });
  const failed = assert.rejects(chat.handle(CALL), { name: "ConnectionClosed", message: /can't be taken up again/ });
  await question(chat);
  await host.down("SIGKILL");
  await host.up({ dataDir: folder() });
  await failed;
  assert.deepEqual(await (await gate.open("c")).events(), []);
});

test("with reconnect off, a parked run says so", async (t) => {
  const host = await server(t);
  const gate = await host.client({ reconnect: false });
  const chat = await gate.open("c", { ...AUTO, tools: mail().tools });
  const failed = assert.rejects(chat.handle(CALL), { code: RpcError.UNAVAILABLE, parked: true });
  await question(chat);
  await Promise.all([host.down("SIGTERM"), failed, gate.closed]);
});
