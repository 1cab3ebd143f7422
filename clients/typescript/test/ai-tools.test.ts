import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import * as sdk from "ai";
import { generateText, stepCountIs, tool, type ToolSet } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import type { Conversation } from "sluicegate";
import { gatedTools, type GatedToolsOptions } from "sluicegate/ai";
import { z } from "zod";
import { answering, started } from "./host.js";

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
