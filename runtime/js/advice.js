// What the model is told when a script reaches for something that isn't here.
import { primordials } from "ext:core/mod.js";
import { known } from "./tools.js";

const {
  ArrayPrototypeIncludes, ObjectGetOwnPropertyNames, RegExp, RegExpPrototypeExec, StringPrototypeIncludes, StringPrototypeReplaceAll,
} = primordials;

export const NO_CODE = "A script can't make code from text. Write the code out, and read data with JSON.parse.";
export const NO_MODULES = "A script has no modules. Files, commands and the network are reached only through tools.";
export const NO_MEANING = "Declare variables with const or let. Tools are called as tools.name(input).";
const NO_NETWORK = "A script has no network. Use one of the tools; Object.keys(tools) lists them.";
const NO_PROCESS = "A script has no process or environment. Use tools for what it needs, and return its result.";
const NO_THREADS = "A script is plain JavaScript on one thread. For calls at the same time, use Promise.all.";
const BIGINTS = "A whole number past 2^53 is a BigInt, so that it stays exact. Write 1n for 1 beside it, or use Number(value) where rounding does no harm.";
/** What other hosts call the function that gives the model a result. */
const SPEAKERS = ["text", "print", "output", "emit", "log", "display", "final_answer", "yield_control"];

/** @type {Record<string, string>} */
export const MISSING = primordials.ObjectSetPrototypeOf(
  {
    eval: NO_CODE,
    require: NO_MODULES, module: NO_MODULES, fs: NO_MODULES,
    fetch: NO_NETWORK, XMLHttpRequest: NO_NETWORK, WebSocket: NO_NETWORK,
    process: NO_PROCESS, Deno: NO_PROCESS, Bun: NO_PROCESS, window: NO_PROCESS, document: NO_PROCESS,
    WebAssembly: NO_THREADS, SharedArrayBuffer: NO_THREADS, Atomics: NO_THREADS, Worker: NO_THREADS,
    Buffer: "Use TextEncoder, TextDecoder, atob and btoa instead.",
  },
  null,
);

/**
 * @param {string} message an uncaught error's
 * @param {string} script
 * @returns {string | undefined}
 */
export function adviceFor(message, script) {
  if (StringPrototypeIncludes(message, "Code generation from strings disallowed")) return NO_CODE;
  for (const name in MISSING) {
    if (StringPrototypeIncludes(message, `globalThis.${name} is not a`)) return MISSING[name];
  }
  if (StringPrototypeIncludes(message, "Cannot mix BigInt") || StringPrototypeIncludes(message, "convert a BigInt value")) return BIGINTS;
  const name = undefinedIn(message);
  if (name === undefined) return undefined;
  const tool = toolMeant(name, script);
  if (tool !== undefined) return `Call it as tools.${tool}(input).`;
  if (ArrayPrototypeIncludes(SPEAKERS, name)) return "Use return for the result, and console.log for anything else.";
  if (name === "sleep" || name === "delay") return "Wait with await new Promise((wake) => setTimeout(wake, ms)).";
  return NO_MEANING;
}

/**
 * The name that an error says is not defined.
 * @type {(message: string) => string | undefined}
 */
export const undefinedIn = (message) => RegExpPrototypeExec(/^ReferenceError: ([\p{ID_Continue}$]+) is not defined$/u, message)?.[1];

/**
 * The tool that a script means by a name that isn't defined: its own, its server's, or a guess at what holds it.
 * @type {(name: string, script: string) => string | undefined}
 */
function toolMeant(name, script) {
  const member = RegExpPrototypeExec(new RegExp(`(?<![\\w$.])${StringPrototypeReplaceAll(name, "$", "\\$")}\\.([\\w$.]+)\\(`), script)?.[1];
  if (name in known) return typeof known[name] === "function" ? name : `${name}.${member ?? "name"}`;
  const wanted = member ?? name;
  const groups = ObjectGetOwnPropertyNames(known);
  for (let i = 0; i < groups.length; i++) {
    const group = groups[i];
    if (typeof known[group] === "function") {
      if (group === wanted) return group;
      continue;
    }
    const names = ObjectGetOwnPropertyNames(known[group]);
    for (let j = 0; j < names.length; j++) {
      const spellings = [names[j], `${group}.${names[j]}`, `${group}__${names[j]}`, `${group}_${names[j]}`, `mcp__${group}__${names[j]}`];
      if (ArrayPrototypeIncludes(spellings, wanted)) return `${group}.${names[j]}`;
    }
  }
  return undefined;
}
