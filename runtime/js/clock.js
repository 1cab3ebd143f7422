// Routes every way of reading the clock through the worker, which records the reading or replays a recorded one.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { define } from "./errors.js";

const { Date, DatePrototypeToString, MathMax, ReflectApply, ReflectConstruct, SafeWeakMap } = primordials;

/** @type {number | undefined} The run's first reading. */
let origin;
let elapsed = 0;

export function now() {
  const at = ops.op_call("now");
  origin ??= at;
  elapsed = MathMax(elapsed, at - origin);
  return at;
}

/** It counts from the first reading, so that a script that reads no clock has nothing to record. */
export const performance = { now: () => (now(), elapsed) };

/** @param {any} global */
export function replaceClocks(global) {
  replaceDate(global);
  replaceFormatters(global.Intl.DateTimeFormat.prototype);
  // Only some builds of V8 have it.
  if (global.Temporal !== undefined) replaceTemporalNow(global.Temporal);
}

/** @param {any} global */
function replaceDate(global) {
  const handler = {
    __proto__: null,
    apply: () => DatePrototypeToString(new Date(now())),
    /** @type {(target: any, args: unknown[], newTarget: Function) => object} */
    construct: (target, args, newTarget) => ReflectConstruct(target, args.length > 0 ? args : [now()], newTarget === date ? target : newTarget),
  };
  const date = new Proxy(Date, handler);
  define(Date, "now", { now: () => now() }.now, false);
  define(Date.prototype, "constructor", date, false);
  define(global, "Date", date, false);
}

/** @param {any} prototype */
function replaceFormatters(prototype) {
  const boundFormat = Object.getOwnPropertyDescriptor(prototype, "format")?.get;
  const { formatToParts } = prototype;
  /** @type {WeakMap<object, Function>} A formatter gives the same `format` function each time. */
  const formats = new SafeWeakMap();
  /** @param {unknown} date */
  const orNow = (date) => (date === undefined ? now() : date);
  const replacements = {
    get format() {
      const format = ReflectApply(boundFormat, this, []);
      if (!formats.has(format)) formats.set(format, (/** @type {unknown} */ date) => format(orNow(date)));
      return formats.get(format);
    },
    /** @param {unknown} date */
    formatToParts(date) {
      return ReflectApply(formatToParts, this, [orNow(date)]);
    },
  };
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(replacements))) {
    Object.defineProperty(prototype, name, { ...descriptor, enumerable: false });
  }
}

/** @param {any} Temporal */
function replaceTemporalNow({ Instant, Now }) {
  const { timeZoneId } = Now;
  const instant = () => Instant.fromEpochMilliseconds(now());
  const zonedDateTimeISO = (zone = timeZoneId()) => instant().toZonedDateTimeISO(zone);
  const replacements = {
    instant,
    zonedDateTimeISO,
    plainDateTimeISO: (zone = undefined) => zonedDateTimeISO(zone).toPlainDateTime(),
    plainDateISO: (zone = undefined) => zonedDateTimeISO(zone).toPlainDate(),
    plainTimeISO: (zone = undefined) => zonedDateTimeISO(zone).toPlainTime(),
  };
  for (const [name, replacement] of Object.entries(replacements)) define(Now, name, replacement, false);
}
