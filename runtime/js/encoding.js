// Text and bytes. Bytes cross to the worker as strings of one character each.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { webError } from "./errors.js";

const {
  ArrayBufferIsView, RangeError, ReflectApply, String, StringFromCharCode, StringPrototypeCharCodeAt, TypeError,
  TypedArrayPrototypeGetLength, TypedArrayPrototypeSet, TypedArrayPrototypeSubarray, Uint8Array,
} = primordials;

/** @type {(why: string) => never} */
function invalidCharacter(why) {
  throw webError("InvalidCharacterError", why);
}

/** @param {unknown} text */
export const atob = (text) => ops.op_call({ fromBase64: String(text) }) ?? invalidCharacter("atob was given text that is not base64.");
/** @param {unknown} text */
export const btoa = (text) =>
  ops.op_call({ toBase64: String(text) }) ?? invalidCharacter("btoa takes only Latin-1. Encode other text with TextEncoder first.");

/** @param {string} packed */
export function unpack(packed) {
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; i++) bytes[i] = StringPrototypeCharCodeAt(packed, i);
  return bytes;
}

/** @type {(input: any, taker: string) => string} */
export function pack(input, taker) {
  if (typeof input?.byteLength !== "number") throw new TypeError(`${taker} takes a Uint8Array or an ArrayBuffer.`);
  const bytes = ArrayBufferIsView(input) ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength) : new Uint8Array(input);
  let packed = "";
  for (let i = 0; i < TypedArrayPrototypeGetLength(bytes); i += 8192) {
    packed += ReflectApply(StringFromCharCode, undefined, TypedArrayPrototypeSubarray(bytes, i, i + 8192));
  }
  return packed;
}

/** @param {string} text */
const utf8 = (text) => unpack(ops.op_call({ encodeUtf8: text }));

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return utf8(String(text));
  }

  /** @type {(text: string, into: Uint8Array) => {read: number, written: number}} */
  encodeInto(text, into) {
    const bytes = utf8(String(text));
    let written = TypedArrayPrototypeGetLength(bytes);
    while (written > into.length || (bytes[written] & 0xc0) === 0x80) written--;
    let read = 0;
    for (let i = 0; i < written; i++) read += bytes[i] >= 0xf0 ? 2 : (bytes[i] & 0xc0) === 0x80 ? 0 : 1;
    TypedArrayPrototypeSet(into, TypedArrayPrototypeSubarray(bytes, 0, written));
    return { read, written };
  }
}

let lastDecoder = 0;

export class TextDecoder {
  #id = ++lastDecoder;
  #encoding;
  #fatal;
  #ignoreBOM;

  /** @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
  constructor(label = "utf-8", options = undefined) {
    const encoding = ops.op_call({ encodingName: String(label) });
    if (encoding === null) throw new RangeError(`The encoding "${label}" is not supported.`);
    this.#encoding = encoding;
    this.#fatal = !!options?.fatal;
    this.#ignoreBOM = !!options?.ignoreBOM;
  }

  get encoding() {
    return this.#encoding;
  }

  get fatal() {
    return this.#fatal;
  }

  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  /** @type {(input?: any, options?: {stream?: boolean}) => string} */
  decode(input = new Uint8Array(), options = undefined) {
    const packed = pack(input, "decode");
    const text = ops.op_call({
      decode: { decoder: this.#id, encoding: this.#encoding, fatal: this.#fatal, keepBom: this.#ignoreBOM, last: !options?.stream, packed },
    });
    if (text === null) throw new TypeError(`The data is not valid ${this.#encoding}.`);
    return text;
  }
}
