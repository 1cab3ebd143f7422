// `tools`: each name is a function that sends one call to the host and waits for its answer.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { Declined, ToolError, define, placeAt } from "./errors.js";
import { inputAsJson } from "./inputs.js";
import { parseExactly } from "./integers.js";
import { toText } from "./print.js";
import { ResultRef } from "./refs.js";
import { standInAnswer } from "./standins.js";

const { ArrayPrototypeIncludes, ErrorCaptureStackTrace, JSONParse, Promise, Proxy, SafeMap, SafeWeakMap, TypeError } = primordials;

/** @type {Map<number, {tool: string, site: object, resolve: Function, reject: Function}>} */
const outstanding = new SafeMap();
/** @type {WeakMap<object, string>} The failure class of each error that a call threw. */
export const failureClasses = new SafeWeakMap();
/** @type {Record<string, any>} */
export const known = { __proto__: null };
/** @type {string[]} */
let tested = [];
let lastStep = 0;

/** @type {(tool: string, input: unknown, options?: {ref?: boolean}) => Promise<unknown>} */
function call(tool, input, options) {
  const byRef = options?.ref === true;
  let json = "";
  /** @type {string | undefined} */
  let why;
  try {
    json = inputAsJson(input);
    if (json === undefined) throw new TypeError(`it is a ${typeof input}`);
  } catch (error) {
    why = toText(error);
  }
  const site = {};
  const answer = new Promise((/** @type {Function} */ resolve, /** @type {Function} */ reject) => {
    // Numbered only now: a getter in the input may have made calls of its own.
    const step = lastStep + 1;
    outstanding.set(step, { tool, site, resolve, reject });
    if (why === undefined) ops.op_call({ call: { tool, input: json, byRef } });
    else ops.op_call({ badCall: { tool, why } });
    lastStep = step;
  });
  // Only now, while the host is at work on the call.
  ErrorCaptureStackTrace(site);
  return answer;
}

/** @type {(tool: string) => (input: unknown, options?: {ref?: boolean}) => Promise<unknown>} */
const caller = (tool) => (input, options) => call(tool, input, options);

/** @type {(step: number, json: string, kind: "value" | "ref" | "standIn" | "error") => void} */
export function settle(step, json, kind) {
  const waiting = outstanding.get(step);
  if (waiting === undefined) return;
  outstanding.delete(step);
  const answer = parseExactly(json);
  if (kind === "standIn") return waiting.resolve(standInAnswer(answer));
  if (kind !== "error") return waiting.resolve(kind === "ref" ? new ResultRef(answer, call) : answer);
  const declined = answer.name === "Declined";
  const error = /** @type {Error} */ (declined ? new Declined(answer.message) : new ToolError(answer.message));
  if (!declined) define(error, "code", answer.code);
  define(define(error, "tool", waiting.tool), "step", step);
  placeAt(error, waiting.site);
  failureClasses.set(error, declined ? "declined" : answer.code === "failed" ? "tool_failed" : answer.code);
  waiting.reject(error);
}

/**
 * Lets any other name be called too, so that the host can answer with the names that are near.
 * @type {(target: any, prefix: string) => any}
 */
function withUnknownNames(target, prefix) {
  return new Proxy(target, {
    __proto__: null,
    /** @type {(target: any, name: string | symbol) => unknown} */
    get(target, name) {
      if (typeof name === "symbol" || name in target) return target[name];
      if (name === "hasOwnProperty") return (/** @type {string} */ other) => other in target;
      if (ArrayPrototypeIncludes(tested, "*")) return undefined;
      if (name === "then" || name === "toJSON" || ArrayPrototypeIncludes(tested, prefix + name)) return undefined;
      return withUnknownNames(caller(prefix + name), `${prefix}${name}.`);
    },
  });
}

export const tools = withUnknownNames(known, "");

/** The globals that look tools up, keep values and ask a model. The host answers them as it does any call. */
export const lookups = {
  /** @param {unknown} [name] */
  describe: (name) => call("sluicegate:describe", { __proto__: null, name }),
  /** @param {unknown} words */
  search: (words) => call("sluicegate:search", { __proto__: null, words }),
  /** @type {(key: unknown, value?: unknown) => Promise<void>} */
  store: async (key, value) => void (await call("sluicegate:store", { __proto__: null, key, value })),
  /** @type {(key: unknown) => Promise<unknown>} */
  load: async (key) => /** @type {any} */ (await call("sluicegate:load", { __proto__: null, key })).value,
  /** @type {(prompt: unknown, options?: {schema?: unknown}) => Promise<unknown>} */
  infer: async (prompt, options) => /** @type {any} */ (await call("sluicegate:infer", { __proto__: null, prompt, schema: options?.schema })).value,
};

/**
 * @param {string} json each tool as its group or null, its name, the tool it calls, and whether the name is an alias
 * @param {string[]} testedNames names that the script checks for, which must be undefined when absent
 * @param {number} steps the calls that the run has made already
 */
export function declareTools(json, testedNames, steps) {
  lastStep = steps;
  tested = testedNames;
  for (const [group, name, tool, alias] of JSONParse(json)) {
    if (group !== null && !(group in known)) {
      define(known, group, withUnknownNames({ __proto__: null }, `${group}.`), !alias);
    }
    define(group === null ? known : known[group], name, caller(tool), !alias);
  }
}
