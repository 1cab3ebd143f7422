// Any value as JSON text, for the model. What JSON has no form for becomes a readable string.
import { primordials } from "ext:core/mod.js";
import { isStandIn } from "./standins.js";

const {
  ArrayBufferIsView, ArrayBufferPrototype, ArrayIsArray, BooleanPrototype, DataViewPrototype, DatePrototype, ErrorPrototype,
  JSONStringify, MapPrototype, MapPrototypeForEach, NumberIsFinite, NumberPrototype, ObjectKeys, ObjectPrototypeIsPrototypeOf,
  ObjectPrototypeToString, PromisePrototype, RegExpPrototype, RegExpPrototypeToString, SafeSet, SetPrototype, SetPrototypeForEach,
  String, StringPrototype, StringPrototypeSlice, SymbolPrototype, Uint8Array, WeakMapPrototype, WeakSetPrototype,
} = primordials;

export const IteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf([].values()));

/** Within what every reader of the result will parse. */
const DEEPEST = 100;

/** @type {(prototype: object, value: unknown) => boolean} */
export const is = ObjectPrototypeIsPrototypeOf;

/**
 * @param {unknown} value
 * @returns {string | undefined} nothing for `undefined`
 */
export function toJson(value) {
  return print(value, new SafeSet());
}

/**
 * A value as one part of a log line: text as it is, the rest as JSON.
 * @param {unknown} value
 * @returns {string}
 */
export function toText(value) {
  if (typeof value === "string") return value;
  if ((typeof value !== "object" && typeof value !== "function") || isStandIn(value)) return String(value);
  return is(ErrorPrototype, value) ? describeError(value) : (toJson(value) ?? "undefined");
}

/**
 * The primitive in `new Number(1)` and its kin. Any other object as it is.
 * @param {any} value
 */
export function unboxed(value) {
  const isBox = is(NumberPrototype, value) || is(StringPrototype, value) || is(BooleanPrototype, value) || is(SymbolPrototype, value);
  return isBox ? value.valueOf() : value;
}

/** @type {(value: any) => string} */
export const className = (value) => value.constructor?.name || StringPrototypeSlice(ObjectPrototypeToString(value), 8, -1);

/**
 * As `totals[name] = 1` leaves `const totals = []`.
 * @param {any} value
 */
export const isListWithOnlyFields = (value) => ArrayIsArray(value) && value.length === 0 && ObjectKeys(value).length > 0;

/** @param {any} error */
function describeError(error) {
  return `${String(error.name)}: ${String(error.message)}`;
}

/**
 * @param {any} value
 * @param {Set<object>} within the objects that contain this one
 * @returns {string | undefined}
 */
function print(value, within) {
  switch (typeof value) {
    case "undefined":
      return undefined;
    case "number":
      return JSONStringify(NumberIsFinite(value) ? value : String(value));
    case "bigint":
    case "symbol":
      return JSONStringify(String(value));
    case "function":
      return isStandIn(value) ? JSONStringify(String(value)) : '"[Function]"';
  }
  if (typeof value !== "object" || value === null) return JSONStringify(value);
  if (within.has(value)) return '"[Circular]"';
  if (within.size >= DEEPEST) return '"[Too deep]"';
  within.add(value);
  try {
    return printObject(value, within);
  } catch (error) {
    // A getter or a proxy threw. One bad field should not cost the whole value.
    return JSONStringify(`[Unreadable${is(ErrorPrototype, error) ? `: ${describeError(error)}` : ""}]`);
  } finally {
    within.delete(value);
  }
}

/**
 * @param {any} value
 * @param {Set<object>} within
 * @returns {string | undefined}
 */
function printObject(value, within) {
  let text = "";
  /** @param {unknown} item */
  const element = (item) => void (text += `,${print(item, within) ?? "null"}`);
  /** @type {(item: unknown, key: unknown) => void} */
  const field = (item, key) => {
    const json = print(item, within);
    if (json !== undefined) text += `,${JSONStringify(keyText(key))}:${json}`;
  };
  /** @param {unknown} key */
  const keyText = (key) => (typeof key === "object" ? print(key, within) : String(key));
  /** @type {(open: string, close: string) => string} */
  const wrap = (open, close) => open + StringPrototypeSlice(text, 1) + close;

  if ((ArrayIsArray(value) && !isListWithOnlyFields(value)) || (ArrayBufferIsView(value) && !is(DataViewPrototype, value))) {
    for (let i = 0; i < value.length; i++) element(value[i]);
    return wrap("[", "]");
  }
  if (is(SetPrototype, value)) {
    SetPrototypeForEach(value, element);
    return wrap("[", "]");
  }
  if (is(MapPrototype, value)) {
    const names = new SafeSet();
    MapPrototypeForEach(value, (/** @type {unknown} */ _, /** @type {unknown} */ key) => names.add(keyText(key)));
    // Two keys with one text, such as 1 and "1", need a list of pairs.
    const isObject = names.size === value.size;
    MapPrototypeForEach(value, isObject ? field : (/** @type {unknown} */ item, /** @type {unknown} */ key) => element([key, item]));
    return isObject ? wrap("{", "}") : wrap("[", "]");
  }
  if (is(ArrayBufferPrototype, value)) return print(new Uint8Array(value), within);
  if (is(DataViewPrototype, value)) return print(new Uint8Array(value.buffer, value.byteOffset, value.byteLength), within);
  if (is(DatePrototype, value)) return print(value.toJSON() ?? "Invalid Date", within);
  if (unboxed(value) !== value) return print(unboxed(value), within);
  if (is(WeakMapPrototype, value) || is(WeakSetPrototype, value)) return JSONStringify(`[${className(value)}]`);
  if (is(IteratorPrototype, value)) return '"[Iterator: spread it into an array first]"';
  if (is(PromisePrototype, value)) return '"[Promise: await it first]"';
  if (is(ErrorPrototype, value)) return JSONStringify(describeError(value));
  if (is(RegExpPrototype, value)) return JSONStringify(RegExpPrototypeToString(value));
  if (typeof value.toJSON === "function") return print(value.toJSON(), within);
  const keys = ObjectKeys(value);
  for (let i = 0; i < keys.length; i++) field(value[keys[i]], keys[i]);
  return wrap("{", "}");
}
