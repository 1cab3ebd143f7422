import assert from "node:assert/strict";
import { test } from "node:test";
import { createUIMessageStream, readUIMessageStream, stepCountIs, streamText, type UIMessage } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { type ScriptDataPart, type ScriptDataParts, scriptTool } from "sluicegate/ai";
import { allowAll, endless, mail, REPLY_ALL, started } from "./host.js";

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
