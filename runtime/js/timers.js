// Timers. The worker keeps their deadlines and calls `fire`.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";

const { Number, ReflectApply, SafeMap, TypeError } = primordials;

/** @type {Map<number, {callback: Function, args: unknown[], every: string | undefined}>} */
const timers = new SafeMap();
let lastId = 0;

/** @type {(callback: unknown, delay: unknown, args: unknown[], repeats: boolean) => number} */
function schedule(callback, delay, args, repeats) {
  if (typeof callback !== "function") throw new TypeError("A timer takes a function, as in setTimeout(run, 100).");
  const ms = `${Number(delay)}`;
  timers.set(++lastId, { callback, args, every: repeats ? ms : undefined });
  ops.op_call("sleep", `${lastId}`, ms);
  return lastId;
}

/** @param {number} id */
function clear(id) {
  if (timers.delete(id)) ops.op_call("wake", `${id}`, "");
}

/** @param {number} id */
export function fire(id) {
  const timer = timers.get(id);
  if (timer === undefined) return;
  if (timer.every === undefined) timers.delete(id);
  else ops.op_call("sleep", `${id}`, timer.every);
  ReflectApply(timer.callback, undefined, timer.args);
}

/** @type {Record<string, (first: any, ...rest: unknown[]) => unknown>} */
export const timerGlobals = {
  setTimeout: (callback, delay, ...args) => schedule(callback, delay, args, false),
  setInterval: (callback, delay, ...args) => schedule(callback, delay, args, true),
  setImmediate: (callback, ...args) => schedule(callback, 0, args, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
  queueMicrotask(callback) {
    if (typeof callback !== "function") throw new TypeError("queueMicrotask takes a function.");
    (async () => {
      await undefined;
      callback();
    })();
  },
};
