// `structuredClone`, for the types that a script can make.
import { primordials } from "ext:core/mod.js";
import { define, webError } from "./errors.js";
import { is } from "./print.js";
import { isStandIn } from "./standins.js";

const {
  Array, ArrayBufferIsView, ArrayBufferPrototype, ArrayBufferPrototypeSlice, ArrayIsArray, Date, DatePrototype,
  DatePrototypeGetTime, ErrorPrototype, Map, MapPrototype, MapPrototypeForEach, MapPrototypeSet, ObjectGetPrototypeOf,
  ObjectKeys, ObjectSetPrototypeOf, PromisePrototype, RegExp, RegExpPrototype, SafeMap, Set, SetPrototype,
  SetPrototypeAdd, SetPrototypeForEach, TypedArrayPrototypeGetSymbolToStringTag,
} = primordials;

/** @param {unknown} value */
export const structuredClone = (value) => clone(value, new SafeMap());

/** @type {(value: any, copies: Map<object, object>) => any} */
function clone(value, copies) {
  if (isStandIn(value)) return value;
  if (typeof value === "function" || typeof value === "symbol" || is(PromisePrototype, value)) {
    throw webError("DataCloneError", `A ${typeof value === "object" ? "promise" : typeof value} can't be cloned.`);
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  /** @type {<T extends object>(copy: T) => T} */
  const keep = (copy) => (copies.set(value, copy), copy);

  if (is(DatePrototype, value)) return keep(new Date(DatePrototypeGetTime(value)));
  if (is(RegExpPrototype, value)) return keep(new RegExp(value.source, value.flags));
  if (is(ArrayBufferPrototype, value)) return keep(ArrayBufferPrototypeSlice(value));
  if (ArrayBufferIsView(value)) {
    const View = primordials[TypedArrayPrototypeGetSymbolToStringTag(value) ?? "DataView"] ?? value.constructor;
    return keep(new View(clone(value.buffer, copies), value.byteOffset, value.length ?? value.byteLength));
  }
  if (is(ErrorPrototype, value)) {
    return keep(define(ObjectSetPrototypeOf(webError(value.name, value.message), ObjectGetPrototypeOf(value)), "stack", value.stack, false));
  }
  if (is(MapPrototype, value)) {
    const copy = keep(new Map());
    MapPrototypeForEach(value, (/** @type {unknown} */ item, /** @type {unknown} */ key) => MapPrototypeSet(copy, clone(key, copies), clone(item, copies)));
    return copy;
  }
  if (is(SetPrototype, value)) {
    const copy = keep(new Set());
    SetPrototypeForEach(value, (/** @type {unknown} */ item) => SetPrototypeAdd(copy, clone(item, copies)));
    return copy;
  }
  const copy = keep(ArrayIsArray(value) ? new Array(value.length) : {});
  const keys = ObjectKeys(value);
  for (let i = 0; i < keys.length; i++) define(copy, keys[i], clone(value[keys[i]], copies));
  return copy;
}
