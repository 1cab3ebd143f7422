// Timers. The worker keeps their deadlines, and calls `fire` when the host says so.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";

const { Number, ReflectApply, SafeMap, TypeError } = primordials;

/** @typedef {{id: number, key: number, callback: Function, args: unknown[], ms: number, repeats: boolean}} Timer */

/** @type {Map<number, Timer>} By the id that the script holds. */
const byId = new SafeMap();
/** @type {Map<number, Timer>} By the worker's key, which is new each time that an interval is armed. */
const byKey = new SafeMap();
let lastId = 0;

/** @param {Timer} timer */
function arm(timer) {
  timer.key = ops.op_call({ armTimer: timer.ms });
  byKey.set(timer.key, timer);
}

/** @type {(callback: unknown, delay: unknown, args: unknown[], repeats: boolean) => number} */
function schedule(callback, delay, args, repeats) {
  if (typeof callback !== "function") throw new TypeError("A timer takes a function, as in setTimeout(run, 100).");
  const timer = { ms: Number(delay), id: ++lastId, key: 0, callback, args, repeats };
  byId.set(timer.id, timer);
  arm(timer);
  return timer.id;
}

/** @param {number} id */
function clear(id) {
  const timer = byId.get(id);
  if (timer === undefined) return;
  byId.delete(id);
  byKey.delete(timer.key);
  ops.op_call({ disarmTimer: timer.key });
}

/** @param {number} key */
export function fire(key) {
  const timer = byKey.get(key);
  if (timer === undefined) return;
  byKey.delete(key);
  if (timer.repeats) arm(timer);
  else byId.delete(timer.id);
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
