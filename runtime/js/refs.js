// `ResultRef`: an answer that stays with the host, and is queried there.
import { primordials } from "ext:core/mod.js";
import { define } from "./errors.js";

const { ObjectKeys, RegExpPrototype, ObjectPrototypeIsPrototypeOf, TypeError } = primordials;

/** @typedef {(tool: string, input: unknown) => Promise<unknown>} Call */

export class ResultRef {
  #query;

  /** @param {Record<string, unknown>} facts @param {Call} call */
  constructor(facts, call) {
    const keys = ObjectKeys(facts);
    for (let i = 0; i < keys.length; i++) define(this, keys[i], facts[keys[i]]);
    this.#query = (/** @type {object} */ query) => call("sluicegate:ref", { __proto__: null, ref: facts.ref, ...query });
  }

  read(offset = 0, limit = 200) {
    return this.#query({ op: "read", offset, limit });
  }

  /** @param {number} [length] */
  base64(offset = 0, length = undefined) {
    return this.#query({ op: "base64", offset, length });
  }

  /** @param {any} pattern */
  grep(pattern) {
    const isRegExp = ObjectPrototypeIsPrototypeOf(RegExpPrototype, pattern);
    return this.#query({ op: "grep", pattern: isRegExp ? (pattern.ignoreCase ? "(?i)" : "") + pattern.source : pattern });
  }

  /** @param {string} expr */
  jq(expr) {
    return this.#query({ op: "jq", expr });
  }

  /** @param {string} expr */
  jsonpath(expr) {
    return this.#query({ op: "jsonpath", expr });
  }

  /** @param {string} query @param {{decimal?: string}} [options] */
  sql(query, options) {
    return this.#query({ op: "sql", query, decimal: options?.decimal });
  }
}

/** @param {any} ref */
export function misuse(ref) {
  return new TypeError(
    `This is a ResultRef to ${ref.bytes} bytes of ${ref.kind}, not the value itself. ` +
      "Query it with await ref.read(offset, limit), .grep(pattern), .jq(expr), .jsonpath(expr) or .sql(query).",
  );
}

// Behind its own members stands a proxy, so that any other use says what it is instead of giving `undefined`.
const complain = new Proxy(Object.create(null), {
  get(_, name, ref) {
    if (name === "then" || name === "toJSON" || name === "rows" || name === "schema" || name === "sheets" || name === Symbol.toStringTag) return undefined;
    // The prototype itself has no fields, and asking for them would come back here.
    throw misuse(ObjectKeys(ref).length > 0 ? ref : { bytes: "some", kind: "data" });
  },
});
Object.setPrototypeOf(ResultRef.prototype, complain);
