import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type Anthropic from "@anthropic-ai/sdk";
import type OpenAI from "openai";
import { anthropicResult, openaiResponsesResult, openaiResults, type Tool } from "sluicegate";
import { started } from "./host.js";

const image = { data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==", mimeType: "image/png" };

test("a direct call's text is bounded, and never ends in half a character", async (t) => {
  const tools: Tool[] = [
    { name: "dump", effect: "read", run: () => "x".repeat(5_000_000) },
    { name: "smile", effect: "read", run: () => "🙂".repeat(100) },
  ];
  const chat = await (await started(t)).open("c", { tools });
  const { ok, text } = await chat.handle({ id: "1", name: "dump", input: {} });
  assert.ok(ok);
  assert.match(text, /^x{20000}\n\[Cut at 20000 of 5000000 characters\.[^x]*$/);
  assert.match((await chat.handle({ id: "2", name: "smile", input: {} }, { maxChars: 3 })).text, /^🙂\n\[Cut/);
});

test("images come apart from the text", async (t) => {
  const pages = [image, { data: "PHN2Zy8+", mimeType: "image/svg+xml" }].map((each) => ({ type: "image", ...each }));
  const chat = await (
    await started(t)
  ).open("c", { tools: [{ name: "shot", effect: "read", run: () => ({ pages }) }] });
  for (const [name, input] of Object.entries({
    shot: {},
    run_script: { title: "T", script: "return tools.shot({})" },
  })) {
    const { text, images } = await chat.handle({ id: name, name, input });
    assert.deepEqual([images, text.includes(image.data)], [[image], false]);
    assert.match(text, /\(image 1, 69 bytes\).*1 of 2 images are shown/s);
  }
});

test("only images that providers take are shown, and under their true type", async (t) => {
  const chat = await (await started(t)).open("c");
  const file = readFileSync(`${process.env.FIXTURES}/images.json`, "utf8");
  for (const { name, data, shownAs } of JSON.parse(file) as { name: string; data: string; shownAs: string[] }[]) {
    const script = `return ${JSON.stringify({ type: "image", data, mimeType: "image/bmp" })}`;
    const { images = [] } = await chat.handle({ id: name, name: "run_script", input: { title: "T", script } });
    assert.deepEqual([name, images.map(({ mimeType }) => mimeType)], [name, shownAs]);
  }
});

test("results fit the providers' own types", () => {
  const [shown, failed] = [
    { ok: true, text: "A page", images: [image] },
    { ok: false, text: "No" },
  ];
  const url = `data:image/png;base64,${image.data}`;
  const blocks: Anthropic.ToolResultBlockParam[] = [anthropicResult("a", shown), anthropicResult("b", failed)];
  const messages: OpenAI.ChatCompletionMessageParam[] = openaiResults({ a: shown, b: failed });
  const item: OpenAI.Responses.ResponseInputItem.FunctionCallOutput = openaiResponsesResult("a", shown);
  const source = { type: "base64", media_type: "image/png", data: image.data };
  assert.deepEqual(blocks[0]!.content![1], { type: "image", source });
  assert.deepEqual(blocks[1], { type: "tool_result", tool_use_id: "b", content: "No", is_error: true });
  assert.deepEqual(
    messages.map(({ role }) => role),
    ["tool", "tool", "user"],
  );
  assert.deepEqual(messages[2]!.content![1], { type: "image_url", image_url: { url } });
  assert.deepEqual(item.output[1], { type: "input_image", image_url: url });
});
