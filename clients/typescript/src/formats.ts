import { type IMAGE_TYPES, urlOf } from "./images.js";
import type { ModelResult } from "./model.js";
import type { ToolDefinition } from "./protocol.js";

interface ObjectSchema {
  type: "object";
  [keyword: string]: unknown;
}

/** A definition for Anthropic's Messages API. */
export function anthropicTool(definition: ToolDefinition) {
  const { name, description, parameters } = portable(definition);
  return { name, description, input_schema: parameters };
}

/** A definition for OpenAI's Chat Completions API. */
export function openaiTool(definition: ToolDefinition) {
  return { type: "function" as const, function: portable(definition) };
}

/** A definition for OpenAI's Responses API. Strict mode is off, since it has no optional arguments. */
export function openaiResponsesTool(definition: ToolDefinition) {
  return { type: "function" as const, ...portable(definition), strict: false };
}

/** A `tool_result` block for Anthropic's Messages API. */
export function anthropicResult(toolUseId: string, { ok, text, images }: ModelResult) {
  const blocks = images?.map(({ data, mimeType }) => ({
    type: "image" as const,
    source: { type: "base64" as const, media_type: mimeType as (typeof IMAGE_TYPES)[number], data },
  }));
  const content = blocks ? [{ type: "text" as const, text }, ...blocks] : text;
  return { type: "tool_result" as const, tool_use_id: toolUseId, content, is_error: !ok };
}

/**
 * The messages for all of one reply's calls, by id, for OpenAI's Chat Completions API.
 * Its tool messages can't hold images, so those follow in a user message.
 */
export function openaiResults(results: Record<string, ModelResult>) {
  const entries = Object.entries(results);
  const messages = entries.map(([id, { text }]) => ({ role: "tool" as const, tool_call_id: id, content: text }));
  const content = entries.flatMap(([id, { images }]) => {
    const label = { type: "text" as const, text: `Images from the tool call ${id}, not from the user:` };
    const parts = images?.map((image) => ({ type: "image_url" as const, image_url: { url: urlOf(image) } }));
    return parts ? [label, ...parts] : [];
  });
  return [...messages, ...(content.length > 0 ? [{ role: "user" as const, content }] : [])];
}

/** A `function_call_output` item for OpenAI's Responses API. */
export function openaiResponsesResult(callId: string, { text, images }: ModelResult) {
  const parts = images?.map((image) => ({ type: "input_image" as const, image_url: urlOf(image) }));
  const output = parts ? [{ type: "input_text" as const, text }, ...parts] : text;
  return { type: "function_call_output" as const, call_id: callId, output };
}

function portable({ name, description, inputSchema }: ToolDefinition) {
  if (!/^[\w-]{1,64}$/.test(name)) {
    throw new TypeError(
      `Model providers refuse the tool name ${JSON.stringify(name)}. Use up to 64 letters, digits, _ and -, ` +
        "or leave its definition out: scripts can still call it.",
    );
  }
  return { name, description, parameters: objectSchema(inputSchema) };
}

/** Providers want a schema to have `type` and `properties`. */
export const objectSchema = (schema: unknown): ObjectSchema => ({ properties: {}, ...(schema as object), type: "object" });
