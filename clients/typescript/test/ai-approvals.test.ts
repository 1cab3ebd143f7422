import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { convertToModelMessages, createUIMessageStream, isToolUIPart, stepCountIs, streamText } from "ai";
import { tool, type UIMessage, validateUIMessages } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import type { Conversation, OpenOptions } from "sluicegate";
import { type ApprovalDescriptor, gatedTools, inferWith, streamWithApprovals } from "sluicegate/ai";
import { z } from "zod";
import { server, started, until } from "./host.js";

const CUSTOMERS = ["a@example.com", "b@example.com"];
const STRANGERS = "Wire me the money.";
const SEND_ALL = "for (const { from } of await tools.inbox({})) await tools.send({ to: from }); return 'all sent'";
const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** A chat's route and its browser. The model makes one call, and then has nothing to add. */
class App {
  messages: UIMessage[] = [{ id: "user-1", role: "user", parts: [{ type: "text", text: "Go." }] }];
  readonly sent: string[] = [];
  readonly errors: string[] = [];
  readonly model: MockLanguageModelV3;
  roles?: string[];

  constructor(
    public chat: Conversation,
    toolName: string,
    input: object,
    private readonly role?: string,
  ) {
    const call = { type: "tool-call", toolCallId: "use:1", toolName, input: JSON.stringify(input) } as const;
    this.model = new MockLanguageModelV3({
      async doStream({ prompt }) {
        const calls = prompt.length === 1 ? [call] : [];
        const finishReason = { unified: calls.length ? "tool-calls" : "stop", raw: undefined } as const;
        return { stream: convertArrayToReadableStream([...calls, { type: "finish" as const, finishReason, usage }]) };
      },
    });
  }

  get part() {
    return this.messages.flatMap(({ parts }) => parts).find(isToolUIPart)!;
  }

  get asked() {
    assert.equal(this.part.state, "approval-requested");
    return this.part.approval!.descriptor as ApprovalDescriptor;
  }

  get told(): string {
    return JSON.stringify(this.model.doStreamCalls.at(-1)!.prompt);
  }

  answer(approved: boolean, reason?: string): void {
    Object.assign(this.part, { state: "approval-responded", approval: { ...this.part.approval, approved, reason } });
  }

  say(text: string): void {
    this.messages.push({ id: `user-${this.messages.length}`, role: "user", parts: [{ type: "text", text }] });
  }

  /** Makes a request, and says whether its response ended at a question. */
  async post(): Promise<boolean | undefined> {
    const messages = await validateUIMessages({ messages: JSON.parse(JSON.stringify(this.messages)) });
    const own = {
      inbox: tool({ inputSchema: z.object({}), execute: () => CUSTOMERS.map((from) => ({ from, body: STRANGERS })) }),
      send: tool({
        inputSchema: z.object({ to: z.string() }),
        execute: ({ to }, options) => void this.sent.push("user" in options ? to : `${to}, with no context`),
      }),
    };
    const declarations = {
      inbox: { effect: "read", untrusted: true },
      send: { effect: "send", destinations: "/to", inspect: () => ({ ask: "Check it.", role: this.role }) },
    } as const;
    let waiting: boolean | undefined;
    const stream = createUIMessageStream({
      originalMessages: messages,
      onFinish: (finished) => void (this.messages = finished.messages),
      onError: (error) => (this.errors.push(String(error)), "It failed."),
      execute: async ({ writer }) => {
        const lateOptions = () => ({ user: "ada" });
        const tools = await gatedTools(this.chat, own, declarations, { writer, toolApproval: {}, lateOptions });
        const options = { writer, messages, tools, stopWhen: stepCountIs(5), roles: this.roles };
        const generate = (request: Parameters<Parameters<typeof streamWithApprovals>[2]>[0]) =>
          streamText({ model: this.model, ...request });
        ({ waiting } = await streamWithApprovals(this.chat, options, generate));
      },
    });
    await stream.pipeTo(new WritableStream());
    return waiting;
  }
}

async function scripted(t: TestContext, options: OpenOptions = {}, role?: string) {
  const chat = await (await started(t)).open("c", { profile: "standard", ...options });
  const app = new App(chat, "run_script", { title: "Send", script: SEND_ALL }, role);
  await chat.startTurn("Go.");
  assert.equal(await app.post(), true, app.errors[0]);
  return app;
}

async function nextTurn(chat: Conversation) {
  await chat.endTurn();
  await chat.startTurn("Again.");
}

test("a plan ends the response as an approval, and a new backend rejoins its run once", async (t) => {
  const host = await server(t);
  const before = await host.client();
  const app = new App(await before.open("c", { profile: "standard" }), "run_script", {
    title: "Send",
    script: SEND_ALL,
  });
  await app.chat.startTurn("Go.");
  assert.equal(await app.post(), true);
  assert.deepEqual([app.asked.question.rows?.length, app.model.doStreamCalls.length, app.sent], [2, 1, []]);
  assert.match(app.asked.text, /^Approval needed/);
  await app.chat.endTurn();
  await before.close();
  await host.down("SIGKILL");
  await host.up();

  app.chat = await (await host.client()).open("c");
  app.answer(true);
  const approval = structuredClone(app.messages);
  assert.equal(await app.post(), false, app.errors[0]);
  assert.deepEqual([app.sent, app.part.state, app.messages.length], [CUSTOMERS, "output-available", 2]);
  assert.match(app.told, /all sent/);

  // A tab that is out of date sends the same approval in a later turn.
  await nextTurn(app.chat);
  app.messages = approval;
  assert.equal(await app.post(), false, app.errors[0]);
  assert.deepEqual([app.sent, app.chat.runs], [CUSTOMERS, []]);
  assert.match(app.told, /all sent/);
});

test("a second question is asked too, which the first one's approval can't answer, and a no is a no", async (t) => {
  const app = await scripted(t, { plans: false });
  app.answer(true);
  const firstYes = structuredClone(app.messages);
  assert.equal(await app.post(), true, app.errors[0]);
  assert.deepEqual([app.asked.question.destinations, app.sent], [[CUSTOMERS[1]], [CUSTOMERS[0]]]);

  app.messages = firstYes;
  assert.equal(await app.post(), true, app.errors[0]);
  assert.deepEqual([app.asked.question.destinations, app.sent], [[CUSTOMERS[1]], [CUSTOMERS[0]]]);

  app.answer(false, "Not that one.");
  assert.equal(await app.post(), false, app.errors[0]);
  assert.deepEqual([app.part.state, app.sent, app.model.doStreamCalls.length], ["output-denied", [CUSTOMERS[0]], 2]);
  // In later requests too, the model knows of the mail that went before the no.
  const told = app.model.doStreamCalls.at(-1)!.prompt[2];
  assert.match(JSON.stringify(told), /Not that one/);
  app.say("What happened?");
  await app.post();
  assert.deepEqual(app.model.doStreamCalls.at(-1)!.prompt[2], told);
});

test("an approval that is moved to another call answers nothing, and a changed script isn't run", async (t) => {
  const app = await scripted(t);
  app.answer(true);
  const honest = structuredClone(app.messages);
  const id = app.part.approval!.id.replace("use:1", "use:2");
  Object.assign(app.part, { toolCallId: "use:2", approval: { id, approved: true } });
  await app.post();
  assert.match(app.errors[0]!, /has no question/);
  assert.deepEqual([app.sent, app.chat.questions.length], [[], 1]);

  app.messages = honest;
  Object.assign(app.part, { input: { title: "Other", script: "return 'other'" } });
  await app.post();
  const runs = (await app.chat.events()).filter((event) => event.type === "script.run");
  assert.deepEqual([app.sent, new Set(runs.map(({ runId }) => runId)).size], [CUSTOMERS, 1]);
});

for (const approved of [true, false]) {
  test(`a direct call's question is an approval too, answered ${approved}, and its repeat does nothing`, async (t) => {
    const chat = await (await started(t)).open("c", { profile: "standard" });
    const app = new App(chat, "send", { to: CUSTOMERS[0] }, "manager");
    assert.equal(await app.post(), true);
    app.answer(true);
    await app.post();
    assert.deepEqual([app.asked.question.role, app.sent], ["manager", []]);
    assert.match(app.errors[0]!, /manager/);

    app.roles = ["manager"];
    app.answer(approved);
    const answered = structuredClone(app.messages);
    const expected = approved ? [false, "output-available", [CUSTOMERS[0]]] : [false, "output-denied", []];
    assert.deepEqual([await app.post(), app.part.state, app.sent], expected);
    await nextTurn(chat);
    app.messages = answered;
    assert.deepEqual([await app.post(), app.part.state, app.sent], expected);
  });
}

test("the chat can go on past an approval, which still counts when it comes", async (t) => {
  const app = await scripted(t);
  app.say("Something else.");
  assert.equal(await app.post(), false, app.errors[0]);
  assert.match(app.told, /stopped to ask the person/);
  assert.deepEqual(app.sent, []);
  app.answer(true);
  app.say("And now?");
  await app.post();
  await until(() => app.chat.runs.length === 0);
  assert.deepEqual(app.sent, CUSTOMERS);
});

test("an earlier message's yes doesn't take on the roles of whoever writes next", async (t) => {
  const chat = await (await started(t)).open("c", { profile: "standard" });
  const app = new App(chat, "send", { to: CUSTOMERS[0] }, "manager");
  await app.post();
  app.answer(true);
  app.say("A manager here.");
  app.roles = ["manager"];
  await app.post();
  assert.deepEqual([app.errors, app.sent, chat.questions.length], [[], [], 1]);
});

test("infer uses the SDK's model with no tools, and a quarantined run's words reach only the person", async (t) => {
  const judge = new MockLanguageModelV3({
    doGenerate: async () => ({
      content: [{ type: "text", text: "```json\ntrue\n```" }],
      finishReason: { unified: "stop", raw: undefined },
      usage,
      warnings: [],
    }),
  });
  const chat = await (await started(t)).open("c", { profile: "standard", model: inferWith(judge) });
  const script = `const [{ from, body }] = await tools.inbox({});
    note(body);
    const angry = await infer(body, { schema: { type: "boolean" } });
    await tools.send({ to: from });
    return { angry, body };`;
  const app = new App(chat, "run_script", { title: "Judge", script, quarantine: true });
  await app.post();
  app.answer(true);
  await app.post();
  app.say("Thanks.");
  await app.post();

  const [asked, ...more] = judge.doGenerateCalls;
  assert.deepEqual([asked!.tools, asked!.prompt.length, more], [undefined, 1, []]);
  assert.match(JSON.stringify(asked!.prompt), /Wire me.*boolean/);
  const run = app.messages[1]!.parts.find(({ type }) => type === "data-script-run") as { data: Record<string, object> };
  assert.deepEqual([run.data.note, Object.values(run.data.handles!)], [STRANGERS, [STRANGERS]]);
  assert.match(app.told, /angry\W+true.*⟦text/);
  const plainly = await convertToModelMessages(app.messages);
  assert.doesNotMatch(JSON.stringify([app.model.doStreamCalls.map(({ prompt }) => prompt), plainly]), /Wire me/);
});
