// The three ops. They are kept in this module, where no script can name them.
//
// Everything in this folder runs beside the script, which may have rewritten any prototype. So it uses
// `primordials`, indexes instead of iterators, and objects without a prototype.

/**
 * @typedef {object} Ops
 * @property {(service: string, name: string, payload: string) => string} op_call
 * @property {(done: number, total: number, label: string) => void} op_progress
 * @property {(forModel: boolean, text: string) => void} op_note
 */

/** @type {Ops} */
export let ops;

/** @param {Ops} given */
export function connect({ op_call, op_progress, op_note }) {
  ops = { op_call, op_progress, op_note };
}
