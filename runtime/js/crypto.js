// The parts of Web Crypto that need no key. Their randomness follows the run's seed.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { pack, unpack } from "./encoding.js";
import { webError } from "./errors.js";

const {
  String, StringPrototypeStartsWith, TypedArrayPrototypeGetBuffer, TypedArrayPrototypeGetByteLength,
  TypedArrayPrototypeGetByteOffset, TypedArrayPrototypeGetSymbolToStringTag, TypedArrayPrototypeSet, Uint8Array,
} = primordials;

/** @param {any} array */
function getRandomValues(array) {
  const type = TypedArrayPrototypeGetSymbolToStringTag(array);
  if (type === undefined || StringPrototypeStartsWith(type, "Float")) {
    throw webError("TypeMismatchError", "getRandomValues takes an array of integers, such as a Uint8Array.");
  }
  const length = TypedArrayPrototypeGetByteLength(array);
  const packed = ops.op_call({ randomBytes: length });
  if (packed === null) throw webError("QuotaExceededError", "getRandomValues gives at most 65,536 bytes at a time.");
  const bytes = new Uint8Array(TypedArrayPrototypeGetBuffer(array), TypedArrayPrototypeGetByteOffset(array), length);
  TypedArrayPrototypeSet(bytes, unpack(packed));
  return array;
}

/** @type {(algorithm: any, data: unknown) => Promise<ArrayBuffer>} */
async function digest(algorithm, data) {
  const packed = ops.op_call({ digest: { algorithm: String(algorithm?.name ?? algorithm), packed: pack(data, "digest") } });
  if (packed === null) throw webError("NotSupportedError", "digest has SHA-1, SHA-256, SHA-384 and SHA-512.");
  return TypedArrayPrototypeGetBuffer(unpack(packed));
}

export const crypto = { randomUUID: () => ops.op_call("randomUuid"), getRandomValues, subtle: { digest } };
