// What the AI SDK's gated tools share with the stream that gives their questions as approvals.
import type { Tool } from "ai";
import type { ModelResult } from "./model.js";

export type Execution = Parameters<NonNullable<Tool["execute"]>>[1];

/** A gated tool's output. It stays in the chat's history, and so reaches the model with or without `toModelOutput`. */
export type Output = Pick<ModelResult, "ok" | "text" | "images" | "detached">;

/** Carries out a model's call, or with `rejoins` joins the job that it began in an earlier request. */
export type GatedCall = (
  input: unknown,
  execution: Execution,
  options: { detachAfter?: number; rejoins?: boolean },
) => Promise<ModelResult>;

/** By the `execute` of each gated tool. */
export const gatedCalls = new WeakMap<object, GatedCall>();

export function outputOf({ ok, text, images, detached }: ModelResult): Output {
  return { ok, text, ...(images && { images }), ...(detached && { detached }) };
}
