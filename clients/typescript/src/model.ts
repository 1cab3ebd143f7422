import { messageOf, RpcError } from "./errors.js";
import { type Image, takeImages } from "./images.js";
import { parseExactly } from "./json.js";
import type { CallResult, RunResult, RunScript, ScriptRun } from "./protocol.js";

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
  /** False for what the model should get as an error. */
  ok: boolean;
  text: string;
  /** The job isn't over: it waits for a person, and `text` says so. That is no error. */
  detached?: boolean;
  /** For a detached direct call: the `callId` of its question and its events. */
  callId?: string;
  /** For a direct call that a person corrected: the start of `text`, which says what was sent. */
  correction?: string;
  /** For a script that started: how its run ended. It may hold a stranger's words, so keep it from the model. */
  run?: ScriptRun;
  /** The images in the answer, if any, which the text mentions by number. */
  images?: Image[];
}

class Mistake extends Error {}

/** Whether the model got a call wrong, and can put it right. A message too large or deep is an invalid request. */
export function isMistake(error: unknown): error is Error {
  if (error instanceof RpcError) return [RpcError.INVALID_PARAMS, RpcError.INVALID_REQUEST].includes(error.code);
  return error instanceof Mistake;
}

/** All that a model may say about a run. A field that the protocol gains stays closed until it is listed here. */
const SCRIPT_ARGUMENTS = ["title", "script", "code", "language", "seconds", "calls", "capabilities", "quarantine"];

export function argumentsOf({ name, input }: ModelCall): object {
  let value = input ?? {};
  try {
    if (typeof value === "string") value = parseExactly(value.trim() || "{}") as object;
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

/** As much as the host gives a model of a script's text, by default. */
const TEXT_CHARS = 20_000;

export function resultOfRun({ ok, text, run, value, detached }: RunResult): ModelResult {
  if (detached) return { ok: true, text, run, detached };
  const { images, notice } = takeImages(value);
  return { ok, text: text + notice, run, ...(images.length > 0 && { images }) };
}

export function resultOfCall(result: Partial<CallResult> & { ok: boolean }, maxChars = TEXT_CHARS): ModelResult {
  const { ok, value, error, detached, callId, text: correction } = result;
  if (detached && error) return { ok: true, text: error.message, detached, callId };
  const { text, images, notice } = takeImages(error ? `${error.name}: ${error.message}` : value);
  return corrected({ ok, text: cut(text, maxChars) + notice, ...(images.length > 0 && { images }) }, correction);
}

/** Puts a person's correction, if there was one, before a direct call's answer. */
export function corrected(result: ModelResult, correction?: string): ModelResult {
  return correction ? { ...result, text: `${correction}\n\n${result.text}`, correction } : result;
}

function cut(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  // Providers refuse half a surrogate pair.
  const kept = text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, "");
  return (
    `${kept}\n[Cut at ${maxChars} of ${text.length} characters. ` +
    "To see the rest of a read, ask for less, or filter it in a script.]"
  );
}
