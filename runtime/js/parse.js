// The script's `JSON.parse`, which rounds no whole number and says when its argument is parsed already.
import { primordials } from "ext:core/mod.js";
import { mayBeRounded } from "./integers.js";
import { is } from "./print.js";
import { ResultRef } from "./refs.js";
import { isStandIn } from "./standins.js";

const { ArrayIsArray, BigInt, JSONParse, ReflectApply, RegExpPrototypeExec, String, SyntaxError } = primordials;

const PARSED = "JSON.parse was given an object, not text. An answer that is JSON arrives already parsed; use it as it is.";

/** @type {(value: unknown, source: string) => unknown} */
function exact(value, source) {
  const isLong = typeof value === "number" && RegExpPrototypeExec(/^-?\d{16,}$/, source) !== null;
  return isLong && (mayBeRounded(value) || BigInt(source) !== shown(value)) ? BigInt(source) : value;
}

/**
 * The whole number that its shortest text stands for.
 * @param {number} number
 */
function shown(number) {
  const parts = RegExpPrototypeExec(/^(-?\d+)\.?(\d*)(?:e\+(\d+))?$/, String(number));
  return parts && BigInt(parts[1] + parts[2]) * 10n ** BigInt((parts[3] ?? 0) - parts[2].length);
}

/** @type {(text: unknown, reviver?: unknown) => unknown} */
export function parse(text, reviver) {
  if (isStandIn(text)) return text;
  if (typeof text === "object" && text !== null) {
    // The text of `[5]` is `5`, which would parse.
    if (ArrayIsArray(text)) throw new SyntaxError(PARSED);
    try {
      return JSONParse(text, reviver);
    } catch (error) {
      // A `ResultRef` has its own complaint.
      throw is(ResultRef.prototype, text) ? error : new SyntaxError(PARSED);
    }
  }
  if (typeof text !== "string" || RegExpPrototypeExec(/(?:^|[:,[\s])-?\d{16}/, text) === null) return JSONParse(text, reviver);
  return JSONParse(text, /** @this {object} @param {string} key @param {unknown} value @param {{source: string}} context */ function (key, value, context) {
    const kept = exact(value, context.source);
    return typeof reviver === "function" ? ReflectApply(reviver, this, [key, kept, context]) : kept;
  });
}
