// Text and bytes. Bytes cross to the worker as strings of one character each.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { webError } from "./errors.js";

const {
  ArrayBufferIsView, JSONStringify, RangeError, ReflectApply, String, StringFromCharCode, StringPrototypeCharCodeAt,
  StringPrototypeSlice, TypeError, TypedArrayPrototypeGetLength, TypedArrayPrototypeSet, TypedArrayPrototypeSubarray,
  Uint8Array,
} = primordials;

/** @type {(service: string, text: unknown, why: string) => string} */
function base64(service, text, why) {
  const answer = ops.op_call(service, "", String(text));
  if (answer === "") throw webError("InvalidCharacterError", why);
  return StringPrototypeSlice(answer, 1);
}

/** @param {unknown} text */
export const atob = (text) => base64("atob", text, "atob was given text that is not base64.");
/** @param {unknown} text */
export const btoa = (text) => base64("btoa", text, "btoa takes only Latin-1. Encode other text with TextEncoder first.");

/** @param {string} text */
function utf8(text) {
  const packed = ops.op_call("encode", "", text);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; i++) bytes[i] = StringPrototypeCharCodeAt(packed, i);
  return bytes;
}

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
    this.#encoding = ops.op_call("encoding", "", String(label));
    if (this.#encoding === "") throw new RangeError(`The encoding "${label}" is not supported.`);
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
    if (typeof input?.byteLength !== "number") throw new TypeError("decode takes a Uint8Array or an ArrayBuffer.");
    const bytes = ArrayBufferIsView(input) ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength) : new Uint8Array(input);
    let packed = "";
    for (let i = 0; i < TypedArrayPrototypeGetLength(bytes); i += 8192) {
      packed += ReflectApply(StringFromCharCode, undefined, TypedArrayPrototypeSubarray(bytes, i, i + 8192));
    }
    const how = `[${this.#id},${JSONStringify(this.#encoding)},${this.#fatal},${this.#ignoreBOM},${!options?.stream}]`;
    const answer = ops.op_call("decode", how, packed);
    if (answer === "") throw new TypeError(`The data is not valid ${this.#encoding}.`);
    return StringPrototypeSlice(answer, 1);
  }
}
