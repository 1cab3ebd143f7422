// JSON in which a large whole number, such as an id, keeps every digit.

/** A whole number past 2^53. It is shown, and written as JSON, with the digits that it came with. */
class LargeInteger extends Number {
  #digits;

  /** @param {string} digits */
  constructor(digits) {
    super(digits);
    this.#digits = digits;
  }

  toString() {
    return this.#digits;
  }

  toJSON() {
    return Reflect.get(JSON, "rawJSON")(this.#digits);
  }
}

/**
 * `JSON.parse`, keeping large integers. A browser without `JSON.rawJSON` rounds them.
 * @param {string} text
 */
export function parseExact(text) {
  return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, { source = "" } = {}) {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? new LargeInteger(source) : value;
}

/**
 * Whether a value holds a number that may have lost digits.
 * @param {unknown} value
 * @returns {boolean}
 */
export function mayBeRounded(value) {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && Object.values(value ?? {}).some(mayBeRounded);
}
