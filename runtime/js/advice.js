// What the model is told when a script reaches for something that isn't here.
import { primordials } from "ext:core/mod.js";
import { known } from "./tools.js";

const { ObjectKeys, StringPrototypeEndsWith, StringPrototypeIncludes, StringPrototypeSlice } = primordials;

export const NO_CODE = "A script can't make code from text. Write the code out, and read data with JSON.parse.";
export const NO_MODULES = "A script has no modules. Files, commands and the network are reached only through tools.";
const NO_NETWORK = "A script has no network. Use one of the tools; Object.keys(tools) lists them.";
const NO_PROCESS = "A script has no process or environment. Use tools for what it needs, and return its result.";
const NO_THREADS = "A script is plain JavaScript on one thread. For calls at the same time, use Promise.all.";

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
  if (!StringPrototypeEndsWith(message, " is not defined")) return undefined;
  const name = StringPrototypeSlice(message, "ReferenceError: ".length, -" is not defined".length);
  if (name in known) return `Call it as tools.${name}(input).`;
  const names = ObjectKeys(known);
  for (let i = 0; i < names.length; i++) {
    if (StringPrototypeIncludes(script, `${name}.${names[i]}(`)) return `Call it as tools.${names[i]}(input).`;
  }
  return "Declare variables with const or let. Tools are called as tools.name(input).";
}
