// A call's input as JSON. What JSON would change or drop is sent in a form that keeps it, or refused with a hint.
import { primordials } from "ext:core/mod.js";
import { define } from "./errors.js";
import { fits, isRawJSON, mayBeRounded } from "./integers.js";
import { IteratorPrototype, className, is, isListWithOnlyFields, toText, unboxed } from "./print.js";
import { ResultRef, misuse } from "./refs.js";
import { isStandIn } from "./standins.js";

const {
  ArrayFrom, ArrayIsArray, DatePrototype, ErrorPrototype, JSONStringify, MapPrototype, MapPrototypeForEach, NumberIsFinite,
  ObjectGetOwnPropertyDescriptor, ObjectGetPrototypeOf, ObjectKeys, ObjectPrototype, ObjectSetPrototypeOf, PromisePrototype,
  ReflectApply, SetPrototype, SetPrototypeForEach, String, StringPrototypeIsWellFormed, StringPrototypeToWellFormed, TypeError,
  TypedArrayPrototypeGetSymbolToStringTag,
} = primordials;

const AS_BYTES = "send new Uint8Array(buffer) for a list of bytes, or base64 text";

/** @type {Record<string, string>} What to send for an object of each class that has no fields. */
const INSTEAD = ObjectSetPrototypeOf(
  { RegExp: "send its source", ArrayBuffer: AS_BYTES, DataView: AS_BYTES },
  null,
);

/** @param {unknown} input */
export function inputAsJson(input) {
  return input === undefined ? "{}" : JSONStringify(input, sendable);
}

/** @type {(key: string, why: string) => never} */
function refuse(key, why) {
  throw new TypeError(`${key ? `"${key}"` : "it"} ${why}`);
}

/**
 * @this {object}
 * @param {string} key
 * @param {any} value after its `toJSON`
 * @returns {unknown}
 */
function sendable(key, value) {
  if (!StringPrototypeIsWellFormed(key)) refuse("", "has a key that holds half of a character, as slice() can leave of an emoji");
  switch (typeof value) {
    case "string":
      // Half of an emoji, as `slice` leaves it, becomes U+FFFD.
      return StringPrototypeToWellFormed(value);
    case "number":
      if (!NumberIsFinite(value)) refuse(key, `is ${value}`);
      if (mayBeRounded(value)) refuse(key, `is ${value}, which is past 2^53 and may have been rounded; keep it as a BigInt or as text`);
      return value;
    case "function":
      return refuse(key, "is a function; call it first");
    case "symbol":
      return refuse(key, "is a symbol; send text");
    case "object":
      if (value !== null) return sendableObject(key, value);
      if (is(DatePrototype, ObjectGetOwnPropertyDescriptor(this, key)?.value)) refuse(key, "is an invalid Date; check what it was made from");
  }
  return value;
}

/** @type {(key: string, value: any) => unknown} */
function sendableObject(key, value) {
  const prototype = ObjectGetPrototypeOf(value);
  if (isListWithOnlyFields(value)) refuse(key, "is an array with named fields, which JSON would send as []; start it as {}");
  if (prototype === ObjectPrototype || ArrayIsArray(value) || isStandIn(value)) return value;
  if (isRawJSON(value) && !fits(value.rawJSON)) refuse(key, "is a whole number past 64 bits; send it as text");
  if (prototype === null) return value;
  if (is(ErrorPrototype, value)) return toText(value);
  if (is(IteratorPrototype, value) || TypedArrayPrototypeGetSymbolToStringTag(value) !== undefined) return ArrayFrom(value);
  if (is(PromisePrototype, value)) refuse(key, "is a promise; await it first");
  if (is(ResultRef.prototype, value)) throw misuse(value);
  if (is(SetPrototype, value)) {
    const list = /** @type {unknown[]} */ ([]);
    SetPrototypeForEach(value, (/** @type {unknown} */ item) => define(list, list.length, item));
    return list;
  }
  if (is(MapPrototype, value)) return mapAsObject(key, value);
  const primitive = unboxed(value);
  if (primitive !== value) return ReflectApply(sendable, value, [key, primitive]);
  if (ObjectKeys(value).length > 0) return value;
  const name = className(value);
  return refuse(key, `is of class ${name}, which JSON would send as {}; ${INSTEAD[name] ?? "send plain data"}`);
}

/** @type {(key: string, map: Map<unknown, unknown>) => object} */
function mapAsObject(key, map) {
  const fields = { __proto__: null };
  MapPrototypeForEach(map, (/** @type {unknown} */ item, /** @type {unknown} */ name) => {
    const isObject = (typeof name === "object" && name !== null) || typeof name === "function" || typeof name === "symbol";
    if (isObject && !isStandIn(name)) refuse(key, "is a Map with a key that is not text or a number; send [...map]");
    if (String(name) in fields) refuse(key, `is a Map with two keys that both become "${String(name)}"; send [...map]`);
    define(fields, String(name), item);
  });
  return fields;
}
