import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, stepCountIs, tool, type ToolSet } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import type { Conversation } from "sluicegate";
import { gatedTools } from "sluicegate/ai";
import { z } from "zod";
import { answering, started } from "./host.js";

const CUSTOMERS = ["a@example.com", "b@example.com", "c@example.com"];
const script = (text: string): [string, object] => ["run_script", { title: "Test", script: text }];

/** Generates with a model that makes these calls, one in each step. Gives what it was offered, and then told. */
async function generate(tools: ToolSet, ...calls: [string, object][]) {
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  let step = 0;
  const model = new MockLanguageModelV3({
    async doGenerate() {
      const [toolName, input] = calls[step++] ?? [];
      const call = { type: "tool-call", toolCallId: `use-${step}`, input: JSON.stringify(input) } as const;
      const finishReason = { unified: toolName ? "tool-calls" : "stop", raw: undefined } as const;
      return { content: toolName ? [{ ...call, toolName }] : [], finishReason, usage, warnings: [] };
    },
  });
  await generateText({ model, tools, prompt: "Go.", stopWhen: stepCountIs(9) });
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
      execute: () => ({ type: "image", data: "iVBORw0KGgo=", mimeType: "image/png" }),
    }),
  };
  const tools = await gatedTools(chat, existing, {
    inbox: { effect: "read", untrusted: true },
    invite: { effect: "send", destinations: "/to", undo: (_, index: number) => invited.splice(index, 1) },
    photo: { effect: "read" },
  });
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
  assert.match(told[2]!, /"type":"content".*image 1, 9 bytes.*iVBORw0KGgo=/);
});

test("a script reaches neither a tool that needs the SDK's approval nor another generation's", async (t) => {
  const chat = await (await started(t)).open("c", { mode: "bypassPermissions" });
  const ran: string[] = [];
  const named = (name: string, needsApproval = false) =>
    tool({ inputSchema: z.object({}), needsApproval, execute: () => ran.push(name) });
  await gatedTools(chat, { refund: named("refund") });
  const tools = await gatedTools(chat, { wipe: named("wipe", true), look: named("look") });
  await generate(tools, ...["refund", "wipe", "look"].map((name) => script(`await tools.${name}({})`)), ["wipe", {}]);
  assert.deepEqual([ran, Object.keys(tools)], [["look"], ["run_script", "wipe", "look"]]);
  await assert.rejects(gatedTools(chat, { pick: tool({ inputSchema: z.object({}) }) }), /can't see the calls of pick/);
});
