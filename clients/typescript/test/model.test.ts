import assert from "node:assert/strict";
import { test } from "node:test";
import type Anthropic from "@anthropic-ai/sdk";
import type OpenAI from "openai";
import { anthropicTool, openaiResponsesTool, openaiTool } from "sluicegate";
import { mail, REPLY_ALL, started } from "./host.js";

test("definitions fit the providers' own types", async (t) => {
  const { definitions } = await (await started(t)).open("c", { tools: mail().tools });
  const { name, description, inputSchema: parameters } = definitions[0]!;
  assert.equal(name, "run_script");
  const messages: Anthropic.Tool[] = definitions.map(anthropicTool);
  const completions: OpenAI.ChatCompletionTool[] = definitions.map(openaiTool);
  const responses: OpenAI.Responses.Tool[] = definitions.map(openaiResponsesTool);
  assert.deepEqual(messages[0], { name, description, input_schema: parameters });
  assert.deepEqual(completions[0], { type: "function", function: { name, description, parameters } });
  assert.deepEqual(responses[0], { type: "function", name, description, parameters, strict: false });
  assert.throws(() => openaiTool({ name: "mail.send", description, inputSchema: {} }), /refuse the tool name/);
});

test("every argument that run_script offers the model is let through", async (t) => {
  const chat = await (await started(t)).open("c");
  const { properties } = chat.definitions[0]!.inputSchema as { properties: object };
  const input = {
    ...Object.fromEntries(Object.keys(properties).map((key) => [key, null])),
    title: "T",
    script: "return 42",
  };
  const { ok, text } = await chat.handle({ id: "1", name: "run_script", input: JSON.stringify(input) });
  assert.ok(ok, text);
  assert.match(text, /42/);
});

test("a model's arguments can't choose the conversation, the id or more power", async (t) => {
  const gate = await started(t);
  const { sent, tools } = mail();
  const open = await gate.open("open", { mode: "bypassPermissions", tools });
  const chat = await gate.open("narrow", { mode: "bypassPermissions", capabilities: ["read"], tools });
  for (const extra of [{ conversationId: "open" }, { toolUseId: "other" }, { mode: "auto" }, { repair: true }]) {
    const { ok, text } = await chat.handle({ id: "1", name: "run_script", input: { ...REPLY_ALL, ...extra } });
    assert.equal(ok, false);
    assert.match(text, new RegExp(`no argument "${Object.keys(extra)}"`));
  }
  assert.deepEqual(await chat.events(), []);

  const wider = { ...REPLY_ALL, capabilities: ["read", "message"] };
  assert.equal((await chat.handle({ id: "2", name: "run_script", input: wider })).ok, false);
  const direct = { to: "sam@example.com", conversationId: "open", toolUseId: "other" };
  assert.equal((await chat.handle({ id: "3", name: "send", input: direct })).ok, false);
  assert.deepEqual([sent, await open.events()], [[], []]);
});

test("a model's mistakes come back as text", async (t) => {
  const chat = await (await started(t)).open("c", { tools: mail().tools });
  const deep = `{"to":${"[".repeat(900)}${"]".repeat(900)}}`;
  const mistakes: [string, unknown, RegExp][] = [
    ["run_script", '{"title": "Cut', /aren't valid JSON/],
    ["run_script", "[]", /must be a JSON object/],
    ["run_script", { title: "No script" }, /script/],
    ["run_script", { title: "Throws", script: "throw new Error('oops')" }, /oops/],
    ["sned", {}, /send/],
    ["send", { to: 1 }, /string/],
    ["send", deep, /deep|nest/],
  ];
  for (const [id, [name, input, expected]] of mistakes.entries()) {
    const { ok, text } = await chat.handle({ id: String(id), name, input });
    assert.equal(ok, false);
    assert.match(text, expected);
  }
  const inbox = await chat.handle({ id: "good", name: "inbox", input: "" });
  assert.deepEqual(inbox, { ok: true, text: '[{"from":"sam@example.com"}]' });
});

test("a repair function gives a failed script one more try", async (t) => {
  t.mock.method(console, "error", () => {});
  const chat = await (
    await started(t)
  ).open("c", {
    repair: ({ script }) => (script.includes("answr") ? "return 42" : assert.fail("no idea")),
  });
  const run = (script: string) => chat.handle({ id: script, name: "run_script", input: { title: "T", script } });
  const repaired = await run("return answr");
  assert.deepEqual([repaired.ok, repaired.run?.script], [true, "return 42"]);
  assert.match((await run("return other")).text, /other is not defined/);
});
