// `URL` and `URLSearchParams`. The worker does the parsing.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { define } from "./errors.js";

const {
  ArrayFrom, ArrayPrototypeFilter, ArrayPrototypeMap, ArrayPrototypeSort, ArrayPrototypeValues, JSONStringify,
  ObjectDefineProperty, ObjectEntries, ReflectApply, String, SymbolIterator, TypeError,
} = primordials;

/** @typedef {[string, string]} Pair */
/** @type {(pairs: Pair[], keep: (pair: Pair) => boolean) => Pair[]} */
const filter = ArrayPrototypeFilter;
/** @type {<T>(pairs: Pair[], to: (pair: Pair) => T) => T[]} */
const map = ArrayPrototypeMap;

/** @type {(params: URLSearchParams, search: string, changed: (search: string) => void) => void} */
let bind;

export class URLSearchParams {
  /** @type {Pair[]} */
  #pairs = [];
  /** @type {((search: string) => void) | undefined} */
  #changed;

  static {
    bind = (params, search, changed) => {
      params.#pairs = ops.op_call({ parseQuery: search });
      params.#changed = changed;
    };
  }

  /** @param {any} [init] */
  constructor(init = "") {
    if (typeof init !== "object" || init === null) {
      this.#pairs = ops.op_call({ parseQuery: String(init) });
      return;
    }
    const pairs = SymbolIterator in init ? ArrayFrom(init) : ObjectEntries(init);
    for (let i = 0; i < pairs.length; i++) {
      if (pairs[i].length !== 2) throw new TypeError("Each pair of URLSearchParams is a name and a value.");
      this.append(pairs[i][0], pairs[i][1]);
    }
  }

  /** @param {Pair[]} pairs */
  #update(pairs) {
    this.#pairs = pairs;
    this.#changed?.(this.#text());
  }

  #text() {
    let text = "";
    for (let i = 0; i < this.#pairs.length; i++) {
      text += (i ? "&" : "") + ops.op_call({ encodePair: { name: String(this.#pairs[i][0]), value: String(this.#pairs[i][1]) } });
    }
    return text;
  }

  /** @type {(pair: Pair, name: unknown, value?: unknown) => boolean} */
  #matches(pair, name, value) {
    return pair[0] === String(name) && (value === undefined || pair[1] === String(value));
  }

  get size() {
    return this.#pairs.length;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    this.#update(define(this.#pairs, this.#pairs.length, [String(name), String(value)]));
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value) {
    this.#update(filter(this.#pairs, (pair) => !this.#matches(pair, name, value)));
  }

  /** @param {unknown} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {unknown} name */
  getAll(name) {
    return map(filter(this.#pairs, (pair) => this.#matches(pair, name)), (pair) => pair[1]);
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value) {
    return filter(this.#pairs, (pair) => this.#matches(pair, name, value)).length > 0;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    const first = filter(this.#pairs, (pair) => this.#matches(pair, name))[0];
    if (first === undefined) return this.append(name, value);
    first[1] = String(value);
    this.#update(filter(this.#pairs, (pair) => pair === first || pair[0] !== first[0]));
  }

  sort() {
    this.#update(ArrayPrototypeSort(this.#pairs, (/** @type {Pair} */ a, /** @type {Pair} */ b) => +(a[0] > b[0]) - +(a[0] < b[0])));
  }

  /** @type {(visit: Function, self?: unknown) => void} */
  forEach(visit, self) {
    for (let i = 0; i < this.#pairs.length; i++) ReflectApply(visit, self, [this.#pairs[i][1], this.#pairs[i][0], this]);
  }

  entries() {
    return ArrayPrototypeValues(map(this.#pairs, (pair) => [pair[0], pair[1]]));
  }

  keys() {
    return ArrayPrototypeValues(map(this.#pairs, (pair) => pair[0]));
  }

  values() {
    return ArrayPrototypeValues(map(this.#pairs, (pair) => pair[1]));
  }

  toString() {
    return this.#text();
  }

  // Not in the standard, but without it a logged or returned query would read `{}`.
  toJSON() {
    return this.#text();
  }
}
define(URLSearchParams.prototype, SymbolIterator, URLSearchParams.prototype.entries, false);

/** @type {(url: unknown, base: unknown) => Record<string, string> | null} */
const parse = (url, base) => ops.op_call({ parseUrl: { url: String(url), base: base === undefined ? null : String(base) } });

export class URL {
  #parts;
  /** @type {URLSearchParams | undefined} */
  #params;

  static {
    for (const part of ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"]) {
      ObjectDefineProperty(URL.prototype, part, {
        configurable: true,
        /** @this {URL} */
        get() {
          return this.#parts[part];
        },
        /** @this {URL} @param {unknown} value */
        set(value) {
          this.#set(part, String(value));
          if (this.#params !== undefined) this.#bind(this.#params);
        },
      });
    }
  }

  /** @param {unknown} url @param {unknown} [base] */
  constructor(url, base) {
    const parts = parse(url, base);
    if (parts === null) throw new TypeError(`Invalid URL: ${JSONStringify(String(url))}`);
    this.#parts = parts;
  }

  /** @type {(url: unknown, base?: unknown) => boolean} */
  static canParse(url, base) {
    return parse(url, base) !== null;
  }

  /** @type {(url: unknown, base?: unknown) => URL | null} */
  static parse(url, base) {
    return parse(url, base) === null ? null : new URL(url, base);
  }

  /** @type {(part: string, value: string) => void} */
  #set(part, value) {
    const parts = ops.op_call({ setUrlPart: { href: this.#parts.href, part, value } });
    if (parts === null) throw new TypeError(`Invalid URL: ${JSONStringify(value)}`);
    this.#parts = parts;
  }

  /** @param {URLSearchParams} params */
  #bind(params) {
    bind(params, this.#parts.search, (search) => this.#set("search", search));
    return params;
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    return (this.#params ??= this.#bind(new URLSearchParams()));
  }

  toString() {
    return this.#parts.href;
  }

  toJSON() {
    return this.#parts.href;
  }
}
