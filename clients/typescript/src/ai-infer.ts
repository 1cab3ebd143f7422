import { generateText, type LanguageModel } from "ai";
import type { Model } from "./session.js";

/** The `model` of `open`, from a model of the AI SDK's. It gets no tools and no history. */
export function inferWith(model: LanguageModel): Model {
  return async ({ prompt, schema }, { signal }) => {
    if (schema !== undefined) prompt += `\n\nAnswer only with JSON that fits this schema: ${JSON.stringify(schema)}`;
    const { text, finishReason } = await generateText({ model, prompt, abortSignal: signal });
    if (finishReason === "length") throw new Error("The model's answer was cut short.");
    if (schema === undefined) return text;
    return /^```\w*\n(.*)```$/s.exec(text.trim())?.[1] ?? text;
  };
}
