import { messageOf, RpcError } from "./errors.js";
import type { CallResult, RunScript, ScriptRun } from "./protocol.js";

/** A tool call as a model made it. */
export interface ModelCall {
  /** The provider's id for it. The same id again joins the first call instead of repeating it. */
  id: string;
  name: string;
  /** The arguments, as an object or as JSON text. */
  input: unknown;
}

/** What goes back to the model. */
export interface ModelResult {
  ok: boolean;
  text: string;
  /** For a script that started: how its run ended. */
  run?: ScriptRun;
}

class Mistake extends Error {}

/** Whether the model got a call wrong, and can put it right. A message too large or deep is an invalid request. */
export function isMistake(error: unknown): error is Error {
  if (error instanceof RpcError) return [RpcError.INVALID_PARAMS, RpcError.INVALID_REQUEST].includes(error.code);
  return error instanceof Mistake;
}

/** All that a model may say about a run. A field that the protocol gains stays closed until it is listed here. */
const SCRIPT_ARGUMENTS = ["title", "script", "code", "language", "seconds", "calls", "capabilities"];

export function argumentsOf({ name, input }: ModelCall): object {
  let value = input ?? {};
  try {
    if (typeof value === "string") value = JSON.parse(value.trim() || "{}") as object;
  } catch (error) {
    throw new Mistake(`The arguments of ${name} aren't valid JSON (${messageOf(error)}). Send them again.`);
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new Mistake(`The arguments of ${name} must be a JSON object.`);
  }
  return value;
}

export function scriptOf(call: ModelCall): RunScript {
  const given = argumentsOf(call);
  const unknown = Object.keys(given).find((key) => !SCRIPT_ARGUMENTS.includes(key));
  if (unknown !== undefined) {
    throw new Mistake(
      `run_script has no argument ${JSON.stringify(unknown)}. Nothing ran. Call it again without that.`,
    );
  }
  // The host checks the values.
  return { ...(given as RunScript), toolUseId: call.id };
}

export function resultOf({ ok, value, error }: CallResult): ModelResult {
  if (error) return { ok, text: `${error.name}: ${error.message}` };
  return { ok, text: typeof value === "string" ? value : JSON.stringify(value ?? null) };
}
