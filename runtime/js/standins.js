// What a call answers in a look-ahead, when it isn't run and the shape of its answer is unknown.
import { primordials } from "ext:core/mod.js";

const {
  ArrayPrototypeValues, NumberPrototypeToFixed, ObjectKeys, Proxy, SafeMap, SafeWeakSet, String, StringPrototypeReplaceAll, SymbolIterator,
  SymbolToPrimitive,
} = primordials;

/** @typedef {{open: string, close: string, number: number, fields: Record<string, unknown>}} Marks */

/** @type {Map<string | symbol, unknown>} Properties with a fixed value: the call succeeded, and is no promise. */
const FIXED = new SafeMap([
  ["then", undefined], ["length", 0], ["ok", true], ["success", true],
  ["error", undefined], ["errors", undefined], ["err", undefined], ["isError", undefined], ["is_error", undefined], ["failed", undefined],
]);

/** @type {Map<string, unknown>} Methods that search it find nothing, as in an empty list. */
const SEARCHES = new SafeMap([
  ["includes", false], ["startsWith", false], ["endsWith", false], ["some", false], ["every", true],
  ["indexOf", -1], ["lastIndexOf", -1], ["findIndex", -1], ["findLastIndex", -1], ["search", -1],
]);

/** @type {WeakSet<object>} */
const standIns = new SafeWeakSet();

/** @param {any} value */
export const isStandIn = (value) => standIns.has(value);

/**
 * The stand-in for a whole answer.
 * @param {Marks} marks
 */
export function standInAnswer(marks) {
  const answer = standIn(marks);
  const names = ObjectKeys(marks.fields);
  for (let i = 0; i < names.length; i++) answer[names[i]] = marks.fields[names[i]];
  return answer;
}

/** @param {string} key */
const pointerToken = (key) => StringPrototypeReplaceAll(StringPrototypeReplaceAll(key, "~", "~0"), "/", "~1");

/**
 * Any property is another stand-in. Its text is `open`, the JSON Pointer of the path taken, then `close`.
 * In arithmetic it is a made-up number.
 * @param {Marks} marks
 * @param {string} pointer
 * @param {any} [parent] the stand-in that this one is a property of
 * @param {string} [name] that property
 */
function standIn(marks, pointer = "", parent = undefined, name = "") {
  const text = () => marks.open + pointer + marks.close;
  /** @type {Map<string | symbol, unknown>} What was read or assigned, so that it is the same the next time. */
  const properties = new SafeMap();
  // A property may turn out to be a method, so it has to be callable.
  const target = parent === undefined ? { __proto__: null } : () => {};
  /** @type {any} */
  const self = new Proxy(target, {
    __proto__: null,
    /** @type {(target: unknown, key: string | symbol) => unknown} */
    get(_, key) {
      if (properties.has(key)) return properties.get(key);
      if (FIXED.has(key)) return FIXED.get(key);
      if (key === SymbolToPrimitive) return (/** @type {string} */ hint) => (hint === "number" ? marks.number : text());
      if (key === "toString" || key === "toJSON") return text;
      if (key === "toFixed") return (/** @type {number} */ digits) => NumberPrototypeToFixed(marks.number, digits);
      if (key === SymbolIterator) return () => ArrayPrototypeValues([]);
      if (typeof key === "symbol") return undefined;
      properties.set(key, standIn(marks, `${pointer}/${pointerToken(key)}`, self, key));
      return properties.get(key);
    },
    /** @type {(target: unknown, key: string | symbol, value: unknown) => boolean} */
    set: (_, key, value) => (properties.set(key, value), true),
    /** @type {(target: unknown, key: string | symbol) => boolean} */
    has: (_, key) => self[key] !== undefined,
    /** @type {(target: unknown, receiver: unknown, args: unknown[]) => unknown} */
    apply(_, receiver, args) {
      // It was taken for a callback, as in `text.replace("{id}", draft.id)`.
      if (receiver !== parent) return self;
      if (name === "get" || name === "at") return parent[String(args[0])];
      if (name === "has" || name === "hasOwnProperty") return String(args[0]) in parent;
      return SEARCHES.has(name) ? SEARCHES.get(name) : parent;
    },
  });
  standIns.add(self);
  return self;
}
