// The three ops. They are kept in this module, where no script can name them.
//
// Everything in this folder runs beside the script, which may have rewritten any prototype. So it uses
// `primordials`, indexes instead of iterators, and objects without a prototype.

/**
 * Each request of `src/worker/ops.rs`, with its reply. `null` stands for invalid input. Every field must be given, and
 * be a primitive, so that reading a request runs none of the script's code.
 * @typedef {{
 *   (request: {call: {tool: string, input: string, byRef: boolean}}): void,
 *   (request: {badCall: {tool: string, why: string}}): void,
 *   (request: "now"): number,
 *   (request: {armTimer: number}): number,
 *   (request: {disarmTimer: number}): void,
 *   (request: "randomUuid"): string,
 *   (request: "randomWords"): number[],
 *   (request: {randomBytes: number} | {digest: {algorithm: string, packed: string}}): string | null,
 *   (request: {parseUrl: {url: string, base: string | null}}): Record<string, string> | null,
 *   (request: {setUrlPart: {href: string, part: string, value: string}}): Record<string, string> | null,
 *   (request: {parseQuery: string}): [string, string][],
 *   (request: {encodePair: {name: string, value: string}}): string,
 *   (request: {toBase64: string} | {fromBase64: string} | {encodingName: string}): string | null,
 *   (request: {encodeUtf8: string}): string,
 *   (request: {decode: {decoder: number, encoding: string, fatal: boolean, keepBom: boolean, last: boolean, packed: string}}): string | null,
 * }} Call
 */

/**
 * @typedef {object} Ops
 * @property {Call} op_call
 * @property {(done: number, total: number, label: string) => void} op_progress
 * @property {(forModel: boolean, text: string) => void} op_note
 */

/** @type {Ops} */
export let ops;

/** @param {Ops} given */
export function connect({ op_call, op_progress, op_note }) {
  ops = { op_call, op_progress, op_note };
}
