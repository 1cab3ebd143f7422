import assert from "node:assert/strict";
import { test } from "node:test";
import { createUIMessageStream, readUIMessageStream, stepCountIs, streamText, type UIMessage } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { type ScriptDataPart, type ScriptDataParts, scriptTool } from "sluicegate/ai";
import { allowAll, endless, mail, question, reminders, remindSlowly, REPLY_ALL, server, started } from "./host.js";

type Message = UIMessage<unknown, ScriptDataParts>;

/** A model that calls run_script once, and then has nothing to add. */
function modelThatRuns(input: object) {
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  const call = {
    type: "tool-call",
    toolCallId: "use-1",
    toolName: "run_script",
    input: JSON.stringify(input),
  } as const;
  return new MockLanguageModelV3({
    async doStream({ prompt }) {
      const calls = prompt.length === 1 ? [call] : [];
      const finishReason = { unified: calls.length ? "tool-calls" : "stop", raw: undefined } as const;
      return { stream: convertArrayToReadableStream([...calls, { type: "finish" as const, finishReason, usage }]) };
    },
  });
}

test("the story reaches a UI message as data parts, and the model gets only the text", async (t) => {
  const chat = await (await started(t)).open("c", { tools: mail().tools });
  allowAll(chat);
  const model = modelThatRuns(REPLY_ALL);
  const stream = createUIMessageStream<Message>({
    execute({ writer }) {
      const tools = { run_script: scriptTool(chat, { writer }) };
      writer.merge(streamText({ model, tools, prompt: "Reply.", stopWhen: stepCountIs(3) }).toUIMessageStream());
    },
  });
  let parts: Message["parts"] = [];
  for await (const message of readUIMessageStream<Message>({ stream, terminateOnError: true })) parts = message.parts;

  const story = parts.flatMap((part) => {
    if (part.type === "data-script-run") return `run ${part.data.state}`;
    if (part.type === "data-script-call") return `${part.data.tool} ${part.data.status}`;
    if (part.type === "data-script-question") return `asked about ${part.data.toolName}: ${part.data.decision}`;
    return part.type === "data-script-taint" ? "taint" : [];
  });
  assert.deepEqual(story, ["run done", "inbox success", "taint", "asked about send: allow", "send success"]);
  const { result } = parts.find((part) => part.type === "data-script-run")!.data;
  const [answer] = model.doStreamCalls[1]!.prompt.at(-1)!.content as { output: unknown }[];
  assert.deepEqual(answer!.output, { type: "text", value: result });
});

test("aborting the generation stops its run, whose parts are its own and always hold the script", async (t) => {
  const { tool, begun } = endless("read");
  const chat = await (await started(t)).open("c", { tools: [tool] });
  const script = "note('waiting'); await tools.wait({})";
  const runs: ScriptDataParts["script-run"][] = [];
  let end: () => void;
  const over = new Promise<void>((resolve) => (end = resolve));
  const write = (part: ScriptDataPart) => {
    if (part.type === "data-script-run" && runs.push(part.data) && part.data.state !== "running") end();
  };
  const controller = new AbortController();
  const generation = streamText({
    model: modelThatRuns({ title: "Wait", script }),
    tools: { run_script: scriptTool(chat, { writer: { write } }) },
    prompt: "Wait.",
    abortSignal: controller.signal,
  }).consumeStream();
  await begun;
  await chat.runScript({ title: "Another", script: "return 1" });
  controller.abort();
  await Promise.all([over, generation]);
  assert.equal(runs.at(-1)!.state, "stopped");
  assert.deepEqual(new Set(runs.map((run) => run.script)), new Set([script]));
});

test("a plan reaches a UI message with its rows, and an answer to it holds across a deploy", async (t) => {
  const host = await server(t);
  const { sent, tools, customers } = reminders(12);
  const states = new Set<string | undefined>();
  const { pause, input } = remindSlowly(() => states.has("looking ahead"));
  const gate = await host.client();
  const chat = await gate.open("c", { mode: "auto", durable: true, tools: [...tools, pause] });
  const stream = createUIMessageStream<Message>({
    execute({ writer }) {
      const tools = { run_script: scriptTool(chat, { writer }) };
      writer.merge(streamText({ model: modelThatRuns(input), tools, prompt: "Remind." }).toUIMessageStream());
    },
  });
  let asked: ScriptDataParts["script-question"] | undefined;
  let isAnswered = false;
  for await (const { parts } of readUIMessageStream<Message>({ stream, terminateOnError: true })) {
    const run = parts.find((part) => part.type === "data-script-run")?.data;
    states.add(run?.lookingAhead ? "looking ahead" : (run?.waiting ?? run?.state));
    asked = parts.find((part) => part.type === "data-script-question")?.data;
    if (!asked || run?.waiting !== "person" || isAnswered) continue;
    isAnswered = true;
    assert.deepEqual([asked.plan?.rows, asked.rows?.length, asked.rows?.[2]?.input], [12, 12, { to: "odd@example.net" }]);
    await host.down("SIGTERM");
    await host.up();
    await chat.respond(asked.permissionId, "allow-plan", { except: [3] });
  }
  assert.deepEqual([asked?.decision, asked?.rows?.length], ["allow-plan", 12]);
  assert.deepEqual(sent, customers.toSpliced(2, 1));
  for (const state of ["looking ahead", "person", "done"]) assert.ok(states.has(state), state);
});

test("a call that joins a waiting run shows its story so far", async (t) => {
  const chat = await (await started(t)).open("c", { mode: "auto", tools: mail().tools });
  const earlier = chat.handle({ id: "use-1", name: "run_script", input: REPLY_ALL });
  await question(chat);
  const types: string[] = [];
  const write = (part: ScriptDataPart) => {
    types.push(part.type);
    if (part.type === "data-script-question" && !part.data.decision) void chat.respond(part.id, "allow");
  };
  const tools = { run_script: scriptTool(chat, { writer: { write } }) };
  await streamText({ model: modelThatRuns(REPLY_ALL), tools, prompt: "Reply." }).consumeStream();
  assert.ok((await earlier).ok);
  const count = (kind: string) => types.filter((type) => type === `data-script-${kind}`).length;
  assert.deepEqual([count("taint"), count("question")], [1, 2]);
});
