// Short names for the wire types, which `npm run generate` writes into protocol.ts.

/** @import * as wire from "./protocol.js" */

/** @typedef {wire.ScriptRun & {at?: number}} Run */
/** @typedef {wire.ToolCall & {at?: number}} Call */
/** @typedef {wire.PermissionRequested} Question */
/** @typedef {wire.PermissionResolved} Resolved */
/** @typedef {wire.LastingGrant} Grant */
/** @typedef {wire.CallRestored} CallRestored */
/** @typedef {wire.Taint} Taint */
/** @typedef {wire.FilesChanged} Changed */
/** @typedef {wire.Event} KnownEvent */
/** @typedef {{type: string, conversationId: string, seq: number}} AnyEvent It may be of a later release's type. */

/**
 * Calls a method in the story's conversation, and rejects with an `Error` that can be shown to the person.
 * @typedef {(method: string, params: object) => Promise<unknown>} Request
 */

export {};
