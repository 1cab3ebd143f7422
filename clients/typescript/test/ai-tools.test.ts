import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import * as sdk from "ai";
import { generateText, stepCountIs, tool, type ToolSet } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import type { Conversation } from "sluicegate";
import { gatedTools, type GatedToolsOptions } from "sluicegate/ai";
import { z } from "zod";
import { answering, question, server, started, until } from "./host.js";

const CUSTOMERS = ["a@example.com", "b@example.com", "c@example.com"];
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const NO_APPROVALS = { toolApproval: {} };
const script = (text: string): [string, object] => ["run_script", { title: "Test", script: text }];

/** Generates with a model that makes these calls, one in each step. Gives what it was offered, and then told. */
const generate = (tools: ToolSet, ...calls: [string, object][]) => generateWith({ tools }, calls);

let lastUse = 0;

async function generateWith(settings: Record<string, unknown>, calls: [string, object][]) {
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  let step = 0;
  const model = new MockLanguageModelV3({
    async doGenerate() {
      const [toolName, input] = calls[step++] ?? [];
      const call = { type: "tool-call", toolCallId: `use-${++lastUse}`, input: JSON.stringify(input) } as const;
      const finishReason = { unified: toolName ? "tool-calls" : "stop", raw: undefined } as const;
      return { content: toolName ? [{ ...call, toolName }] : [], finishReason, usage, warnings: [] };
    },
  });
  await generateText({ ...settings, model, prompt: "Go.", stopWhen: stepCountIs(9) });
  const { tools: offered = [], prompt } = model.doGenerateCalls.at(-1)!;
  const told = prompt.filter(({ role }) => role === "tool").map(({ content }) => JSON.stringify(content));
  return { offered: offered as { name: string; strict?: boolean }[], told };
}

async function calendar(chat: Conversation) {
  const invited: string[] = [];
  const existing = {
    inbox: tool({
      inputSchema: z.object({}),
      async *execute() {
        yield [];
        yield CUSTOMERS.map((from) => ({ from }));
      },
    }),
    invite: tool({
      inputSchema: z.object({ to: z.string(), as: z.string().default("guest") }),
      execute: ({ to, as }) => invited.push(`${to} as ${as}`) - 1,
    }),
    photo: tool({
      inputSchema: z.object({}),
      execute: () => ({ type: "image", data: PNG, mimeType: "image/png" }),
    }),
  };
  const declarations = {
    inbox: { effect: "read", untrusted: true },
    invite: { effect: "send", destinations: "/to", undo: (_: unknown, index: number) => invited.splice(index, 1) },
    photo: { effect: "read" },
  } as const;
  const tools = await gatedTools(chat, existing, declarations, NO_APPROVALS);
  return { invited, tools };
}

test("a script over the SDK's tools asks once for its plan, and is undone", async (t) => {
  const own = { name: "own", effect: "read", run: () => "all invited" } as const;
  const chat = await (await started(t)).open("c", { profile: "standard", tools: [own] });
  const [asked, { invited, tools }] = [answering(chat, "allow-plan"), await calendar(chat)];
  const text = "for (const { from } of await tools.inbox({})) await tools.invite({ to: from }); return tools.own({})";
  const { offered, told } = await generate(tools, script(text));
  assert.deepEqual(
    offered.map(({ name, strict }) => [name, strict]),
    ["run_script", "own", "inbox", "invite", "photo"].map((name) => [name, false]),
  );
  assert.match(told[0]!, /all invited/);
  assert.deepEqual([asked.map(({ plan }) => plan?.rows), invited], [[3], CUSTOMERS.map((to) => `${to} as guest`)]);
  const { calls } = await chat.undo({ runId: asked[0]!.script!.runId });
  assert.deepEqual([calls?.length, invited], [3, []]);
});

test("a direct call meets the same gate, and an image stays an image", async (t) => {
  const chat = await (await started(t)).open("c", { profile: "standard" });
  const [asked, { invited, tools }] = [answering(chat, "deny"), await calendar(chat)];
  const { told } = await generate(tools, ["inbox", {}], ["invite", { to: CUSTOMERS[0] }], ["photo", {}]);
  assert.deepEqual([asked.map(({ destinations }) => destinations), invited], [[[CUSTOMERS[0]]], []]);
  assert.match(told[1]!, /error-text.*Declined/);
  assert.match(told[2]!, /"type":"content".*image 1, 69 bytes.*iVBORw0KGgo/);
});

test("a script reaches neither a tool that needs the SDK's approval nor another generation's", async (t) => {
  const chat = await (await started(t)).open("c", { mode: "bypassPermissions" });
  const ran: string[] = [];
  const named = (name: string, needsApproval = false) =>
    tool({ inputSchema: z.object({}), needsApproval, execute: () => ran.push(name) });
  await gatedTools(chat, { refund: named("refund") }, {}, NO_APPROVALS);
  const tools = await gatedTools(chat, { wipe: named("wipe", true), look: named("look") }, {}, NO_APPROVALS);
  await generate(tools, ...["refund", "wipe", "look"].map((name) => script(`await tools.${name}({})`)), ["wipe", {}]);
  assert.deepEqual([ran, Object.keys(tools)], [["look"], ["run_script", "wipe", "look"]]);
  await assert.rejects(gatedTools(chat, { pick: tool({ inputSchema: z.object({}) }) }), /can't see the calls of pick/);
});

test("a tool's own toModelOutput shapes a direct call's answer, and can't make it fail", async (t) => {
  const chat = await (await started(t)).open("c", { mode: "bypassPermissions" });
  const shot = tool({
    inputSchema: z.object({}),
    execute: (_, { toolCallId }) => ({ png: PNG, toolCallId, internal: "not for the model" }),
    toModelOutput: ({ output }) => ({
      type: "content",
      value: [
        { type: "text", text: `Taken for ${output.toolCallId}` },
        { type: "image-data", data: output.png, mediaType: "image/png" },
      ],
    }),
  });
  const send = tool({ inputSchema: z.object({}), execute: () => 1, toModelOutput: () => assert.fail("a slip") });
  const { told } = await generate(await gatedTools(chat, { shot, send }), ["shot", {}], ["send", {}]);
  assert.match(told[0]!, /Taken for use-\d+.*image 1, 69 bytes.*iVBORw0KGgo/);
  assert.doesNotMatch(told[0]!, /not for the model/);
  assert.match(told[1]!, /"type":"text","value":"send ran, but its answer can't be shown: a slip/);
});

test("what a provider would refuse is left to scripts", async (t) => {
  const gate = await started(t);
  const taking = (shape: z.ZodRawShape) => tool({ inputSchema: z.object(shape), execute: () => "found it" });
  const many = Object.fromEntries(Array.from({ length: 140 }, (_, index) => [`t${index}`, taking({})]));
  for (const [id, existing] of [many, { t0: taking({ $filter: z.string().optional() }) }].entries()) {
    const chat = await gate.open(`c${id}`, { mode: "bypassPermissions" });
    const tools = await gatedTools(chat, existing, {}, NO_APPROVALS);
    const { offered, told } = await generate(tools, script("return tools.t0({})"));
    assert.ok(!offered.some(({ name }) => name === "t0"));
    assert.match(told[0]!, /found it/);
  }
});

/** Two of the SDK's tools and one of the conversation's, and a script that tries all three. */
async function office(t: TestContext, options: GatedToolsOptions) {
  const ran: string[] = [];
  const own = { name: "own", effect: "read", run: () => ran.push("own") } as const;
  const chat = await (await started(t)).open("c", { mode: "bypassPermissions", tools: [own] });
  const named = (name: string) => tool({ inputSchema: z.object({}), execute: () => ran.push(name) });
  const read = { effect: "read" } as const;
  const existing = { salaries: named("salaries"), menu: named("menu") };
  const tools = await gatedTools(chat, existing, { salaries: read, menu: read }, options);
  const tryAll = script("for (const name of ['own', 'salaries', 'menu']) await tools[name]({}).catch(() => {})");
  return { ran, tools, tryAll };
}

test("a script can't call what activeTools withholds", async (t) => {
  const activeTools = ["run_script", "menu"];
  for (const settings of [{ activeTools }, { prepareStep: () => ({ activeTools }) }]) {
    const { ran, tools, tryAll } = await office(t, NO_APPROVALS);
    await generateWith({ tools, ...settings }, [tryAll]);
    assert.deepEqual(ran, ["menu"]);
  }
});

test("what an earlier step or another generation was offered isn't lent to a script", async (t) => {
  const { ran, tools, tryAll } = await office(t, NO_APPROVALS);
  await generateWith({ tools }, [tryAll]);
  assert.deepEqual(ran.splice(0), ["own", "salaries", "menu"]);
  await Promise.all([
    generateWith({ tools, activeTools: ["run_script", "own"] }, [tryAll]),
    generateWith({ tools, activeTools: ["salaries", "menu"] }, []),
  ]);
  assert.deepEqual(ran, ["own"]);
});

test("a script can't call what toolApproval covers, or may cover", async (t) => {
  for (const [toolApproval, reached] of [
    [{ salaries: "user-approval", own: "denied" }, ["menu"]],
    [() => "approved", []],
    [undefined, "isStepCount" in sdk ? [] : ["own", "salaries", "menu"]],
  ] as const) {
    const { ran, tools, tryAll } = await office(t, { toolApproval });
    await generateWith({ tools, toolApproval }, [tryAll]);
    assert.deepEqual(ran, reached);
  }
});

/** An agent's own tool, which notes each call with the context that it got. */
function billing(chat: Conversation, sent: string[], options: GatedToolsOptions = {}) {
  const remind = tool({
    inputSchema: z.object({ to: z.string(), tone: z.string().default("kind") }),
    execute: ({ to, tone }, given) => sent.push(`${to} ${tone} ${(given as { context?: unknown }).context}`),
    toModelOutput: () => ({ type: "text", value: "Reminded." }),
  });
  const declared = { effect: "send", destinations: "/to", inspect: () => ({ role: "manager" }) } as const;
  const lateOptions = (name: string) => ({ context: `late ${name}` });
  return gatedTools(chat, { remind }, { remind: declared }, { ...NO_APPROVALS, lateOptions, ...options });
}

const REMIND_ALL = script(`for (const to of ${JSON.stringify(CUSTOMERS)}) await tools.remind({ to })`);
const LATE_JOBS: Record<string, { profile: string; call: [string, object]; to: string[] }> = {
  "detached run": { profile: "standard", call: REMIND_ALL, to: CUSTOMERS },
  "detached call": { profile: "standard", call: ["remind", { to: CUSTOMERS[0] }], to: CUSTOMERS.slice(0, 1) },
  "deferred run": { profile: "background", call: REMIND_ALL, to: CUSTOMERS },
};

for (const [kind, { profile, call, to }] of Object.entries(LATE_JOBS)) {
  for (const restarts of [false, true]) {
    test(`a late yes to a ${kind} reaches the agent's tool${restarts ? " after a restart" : ""}`, async (t) => {
      const host = await server(t);
      const sent: string[] = [];
      let gate = await host.client();
      let chat = await gate.open("c", { profile });
      const request = new AbortController();
      await chat.startTurn("Remind them.");
      const tools = await billing(chat, sent, { detachAfter: 0 });
      const { told } = await generateWith({ tools, abortSignal: request.signal }, [call]);
      assert.match(told[0]!, /"output":\{"type":"text"/);
      request.abort();
      await chat.endTurn();

      if (restarts) {
        await gate.close();
        gate = await host.client();
        chat = await gate.open("c", { tools: [] });
      }
      const [asked] = (await gate.questions({ role: "manager" })).questions;
      await gate.respond(asked!, asked!.plan ? "allow-plan" : "allow", { roles: ["manager"] });
      if (restarts) {
        await until(() => chat.runs.every(({ waiting }) => waiting === "backend"));
        assert.equal(sent.length, 0);
        await billing(chat, sent);
      }
      let updates;
      while (!updates) ({ updates } = await chat.startTurn("And?"));
      assert.deepEqual(sent, to.map((each) => `${each} kind late remind`), updates);
    });
  }
}

test("a detached run that the backend joins still reaches the agent's tool", async (t) => {
  const chat = await (await started(t)).open("c", { profile: "standard" });
  const sent: string[] = [];
  await generate(await billing(chat, sent, { detachAfter: 0 }), REMIND_ALL);
  const { toolUseId, title, script } = chat.runs[0]!;
  const joining = chat.runScript({ toolUseId, title, script: script! });
  await chat.respond(chat.questions[0]!.permissionId, "allow-plan", { roles: ["manager"] });
  await joining;
  await until(() => chat.runs.length === 0);
  assert.equal(sent.length, 3);
});

test("a correction reaches the model beside the tool's own output", async (t) => {
  const chat = await (await started(t)).open("c", { profile: "standard" });
  const sent: string[] = [];
  const generating = generate(await billing(chat, sent), ["remind", { to: CUSTOMERS[0] }]);
  const input = { to: CUSTOMERS[0], tone: "firm" };
  await chat.respond((await question(chat)).permissionId, "allow", { input, roles: ["manager"] });
  assert.match((await generating).told[0]!, /firm.*Reminded\./);
  assert.deepEqual(sent, ["a@example.com firm undefined"]);
});

test("a call from outside any generation doesn't reach an agent's tool", async (t) => {
  const chat = await (await started(t)).open("c", { mode: "bypassPermissions" });
  const wipe = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => "wiped" });
  await gatedTools(chat, { wipe }, { wipe: { effect: "write" } }, NO_APPROVALS);
  assert.match((await chat.handle({ id: "1", name: "wipe", input: {} })).text, /wipe didn't run/);
});
