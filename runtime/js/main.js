// Sets up the script's globals, and gives the worker the functions that drive a run.
import { primordials } from "ext:core/mod.js";
import { MISSING, NO_CODE, NO_MEANING, NO_MODULES, adviceFor, undefinedIn } from "./advice.js";
import { connect } from "./bridge.js";
import { replaceChance, reseed } from "./random.js";
import { performance, replaceClocks } from "./clock.js";
import { structuredClone } from "./clone.js";
import { console, note, progress } from "./console.js";
import { crypto } from "./crypto.js";
import { TextDecoder, TextEncoder, atob, btoa } from "./encoding.js";
import { Declined, ToolError, define, formatStack, lineAsSent, lineOf, placeOnLine, setLineMap } from "./errors.js";
import { allowBigIntsInJson } from "./integers.js";
import { parse } from "./parse.js";
import { is, toJson, toText } from "./print.js";
import { fire, timerGlobals } from "./timers.js";
import { declareTools, failureClasses, lookups, settle, tools } from "./tools.js";
import { URL, URLSearchParams } from "./url.js";

const {
  ArrayIsArray, Error, ErrorPrototype, EvalError, FunctionPrototype, JSONStringify, ObjectDefineProperty,
  ObjectGetOwnPropertyDescriptor, ObjectGetPrototypeOf, ObjectKeys, ObjectPrototype, PromisePrototype, ReferenceError,
  ReflectConstruct, ReflectSet, SafeSet, StringPrototypeSlice,
} = primordials;

const global = /** @type {any} */ (globalThis);
let script = "";
/** @type {Error | undefined} The error of a run that failed pre-flight. */
let unknownName;

const globals = {
  ...timerGlobals, ...lookups, tools, progress, note, console, ToolError, Declined, URL, URLSearchParams, TextEncoder, TextDecoder,
  atob, btoa, structuredClone, crypto, performance,
};

/** Takes away what deno_core and V8 add to a new isolate. V8 adds some of it after the snapshot is loaded. */
function seal() {
  for (const name of ["__bootstrap", "__infra", ...ObjectKeys(MISSING)]) delete global[name];
  // It stays for `instanceof Function`. V8 refuses the real one too, however it is reached.
  function Function() {
    throw new EvalError(NO_CODE);
  }
  Function.prototype = FunctionPrototype;
  define(global, "Function", Function, false);
  // V8 maps a resizable buffer itself, past the allocator that counts memory.
  const fixedOnly = {
    __proto__: null,
    /** @type {(target: any, args: any[], newTarget: Function) => object} */
    construct(target, args, newTarget) {
      if (args[1]?.maxByteLength !== undefined) throw new TypeError("A buffer can't be resizable. Use transfer(size).");
      return ReflectConstruct(target, [args[0]], newTarget);
    },
  };
  define(global, "ArrayBuffer", new Proxy(ArrayBuffer, fixedOnly), false);
  define(ArrayBuffer.prototype, "constructor", ArrayBuffer, false);
}

/**
 * @param {() => Promise<unknown>} body
 * @param {{script: string, tools: string, reached: string[], certain: [string, number][], tested: string[], steps: number}} setup
 */
async function start(body, setup) {
  script = setup.script;
  declareTools(setup.tools, setup.tested, setup.steps);
  for (const [name, line] of setup.certain) {
    if (name in global) continue;
    unknownName = new ReferenceError(name in MISSING ? `${name} is not available. ${MISSING[name]}` : `${name} is not defined`);
    throw placeOnLine(/** @type {Error} */ (unknownName), line);
  }
  // Only for names that the script uses without a `typeof` check, which has to go on saying "undefined".
  for (const name of setup.reached) {
    if (!(name in MISSING) || name in global) continue;
    const get = () => {
      throw new ReferenceError(`${name} is not available. ${MISSING[name]}`);
    };
    ObjectDefineProperty(global, name, { get, set: (/** @type {unknown} */ value) => define(global, name, value), configurable: true });
  }
  const result = { __proto__: null, value: await body() };
  /** @type {{holder: any, key: string}[]} */
  const promised = [];
  const seen = new SafeSet();
  findPromises(result, promised, seen);
  for (let i = 0; i < promised.length; i++) {
    const { holder, key } = promised[i];
    const value = await holder[key];
    ReflectSet(holder, key, value);
    findPromises(value, promised, seen);
  }
  // Printed when the run ends, so that it shows what calls that weren't awaited have added to it.
  return () => toJson(result.value);
}

/**
 * Lists the promises in a returned array or plain object.
 * @type {(holder: any, promised: object[], seen: Set<object>, depth?: number) => void}
 */
function findPromises(holder, promised, seen, depth = 0) {
  if (typeof holder !== "object" || holder === null || seen.has(holder) || depth > 100) return;
  const prototype = ObjectGetPrototypeOf(holder);
  if (!ArrayIsArray(holder) && prototype !== ObjectPrototype && prototype !== null) return;
  seen.add(holder);
  const keys = ObjectKeys(holder);
  for (let i = 0; i < keys.length; i++) {
    const value = ObjectGetOwnPropertyDescriptor(holder, keys[i])?.value;
    if (is(PromisePrototype, value)) define(promised, promised.length, { holder, key: keys[i] });
    else findPromises(value, promised, seen, depth + 1);
  }
}

/**
 * What was thrown, as the JSON of a failure.
 * @param {any} error
 */
function describe(error) {
  const text = is(ErrorPrototype, error) ? toText(error) : `It threw ${toText(error)}`;
  const message = StringPrototypeSlice(text, 0, 20_000);
  let advice = adviceFor(message, script);
  const name = advice === NO_MEANING ? undefinedIn(message) : undefined;
  if (unknownName !== undefined) advice = advice === undefined ? "Nothing ran." : `Nothing ran. ${advice}`;
  const failure = { class: failureClasses.get(error) ?? "exception", message, line: lineOf(error), advice, undefined: name };
  return JSONStringify({ __proto__: null, ...failure });
}

/**
 * ICU's own name for a time zone. Called before the script has run.
 * @param {string} timeZone
 */
function zoneName(timeZone) {
  try {
    if (/^[a-z]/i.test(timeZone)) return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    // Told below, in words that name the setting.
  }
  throw new RangeError(`The conversation's timeZone, "${timeZone}", is unknown. It takes a name such as Europe/Paris.`);
}

for (const [name, value] of Object.entries(globals)) define(global, name, value, false);

/** The worker calls this once, before any script has arrived. */
global.__boot = () => {
  delete global.__boot;
  connect(global.Deno.core.ops);
  allowBigIntsInJson();
  define(JSON, "parse", parse, false);
  replaceClocks(global);
  replaceChance(global);
  const importError = () => new Error(`import is not available. ${NO_MODULES}`);
  return { seal, start, settle, fire, reseed, describe, formatStack, setLineMap, lineAsSent, importError, zoneName };
};
