// Whole numbers that a JavaScript number would round, as 64-bit ids often are. They travel as BigInts.
import { primordials } from "ext:core/mod.js";
import { define } from "./errors.js";

const { BigInt, BigIntPrototype, JSONParse, MathAbs, NumberIsSafeInteger, RegExpPrototypeExec, String } = primordials;

/** @type {(value: unknown) => boolean} */
export let isRawJSON;

/** Lets `JSON.stringify` write a BigInt as its digits. V8 may add `rawJSON` only after the snapshot is loaded. */
export function allowBigIntsInJson() {
  const json = /** @type {any} */ (JSON);
  const { rawJSON } = json;
  isRawJSON = json.isRawJSON;
  /** @this {bigint} */
  function toJSON() {
    return rawJSON(String(this));
  }
  define(BigIntPrototype, "toJSON", toJSON, false);
}

/**
 * Whether the host can pass this JSON on exactly.
 * @param {string} json
 */
export function fits(json) {
  return RegExpPrototypeExec(/^-?\d+$/, json) === null || (BigInt(json) >= -(2n ** 63n) && BigInt(json) < 2n ** 64n);
}

/**
 * Whether it is too large to be exact, with more digits than a time in nanoseconds or a round amount has. From 10^21
 * on it is written with an exponent, and nobody takes it for exact.
 * @param {number} number
 */
export function mayBeRounded(number) {
  return MathAbs(number) >= 2 ** 53 && MathAbs(number) < 1e21 && RegExpPrototypeExec(/^-?\d{13}0*$/, String(number)) === null;
}

/** @type {(key: string, value: unknown, context: {source: string}) => unknown} */
function revive(_, value, { source }) {
  const rounded = typeof value === "number" && !NumberIsSafeInteger(value) && RegExpPrototypeExec(/^-?\d+$/, source) !== null;
  return rounded ? BigInt(source) : value;
}

/** @param {string} json */
export function parseExactly(json) {
  // The first test is far quicker than the second on a long text.
  const isLong = RegExpPrototypeExec(/\d\d\d\d\d\d\d\d/, json) !== null && RegExpPrototypeExec(/(?:^|[:,[])-?\d{16}/, json) !== null;
  return isLong ? JSONParse(json, revive) : JSONParse(json);
}
