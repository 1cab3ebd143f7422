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

function portable({ name, description, inputSchema }: ToolDefinition) {
  if (!/^[\w-]{1,64}$/.test(name)) {
    throw new TypeError(
      `Model providers refuse the tool name ${JSON.stringify(name)}. Use up to 64 letters, digits, _ and -, ` +
        "or leave its definition out: scripts can still call it.",
    );
  }
  const parameters: ObjectSchema = { properties: {}, ...(inputSchema as object), type: "object" };
  return { name, description, parameters };
}
