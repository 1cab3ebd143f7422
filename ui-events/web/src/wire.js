// The parts of Sluicegate's wire types that a story reads.

/**
 * @typedef {object} Run
 * @property {string} runId
 * @property {string} [toolUseId]
 * @property {string} state `running`, `done`, `failed` or `stopped`.
 * @property {string} title
 * @property {string} [script]
 * @property {number} calls
 * @property {Tally[]} tally
 * @property {{done: number, total?: number, label?: string}} [progress]
 * @property {string} [note]
 * @property {string} [result]
 * @property {string} [error]
 * @property {number} [line]
 * @property {Repair} [repair] Its failed first attempt. `script` is then the new text.
 * @property {string} [stop]
 * @property {number} startedAt
 * @property {number} [durationMs]
 * @property {string} [waiting] `person`, `backend` or `host`.
 * @property {boolean} [lookingAhead]
 * @property {number} [cancelled] Calls that never started. They are not among `calls`.
 * @property {boolean} [wake] For a scheduled job's check: whether it wakes the model. True until it is over.
 * @property {{mode: string, builtins: string[], workspace?: string}} [settings] Those that it began with, and keeps.
 * @property {string} [deferredFrom] The run whose deferred rows it makes.
 * @property {string} [deferredTo] The run that has its deferred rows.
 */

/** @typedef {{script?: string, error: string, line?: number, calls: number, secondError?: string}} Repair */
/** @typedef {{tool: string, calls: number, running?: number, failed?: number, declined?: number, label?: Label}} Tally */
/** @typedef {{one: string, many: string}} Label */

/**
 * @typedef {object} Call
 * @property {string} runId
 * @property {string} callId
 * @property {number} step
 * @property {string} tool
 * @property {string} input
 * @property {string} status `running`, `success`, `error` or `declined`.
 * @property {string} [output]
 * @property {string} [code]
 * @property {number} [durationMs]
 * @property {boolean} [uncertain]
 * @property {boolean} [unasked]
 * @property {string} [unaskedBecause]
 * @property {string} [effect]
 * @property {string} [summary] What it did, in its tool's words.
 * @property {boolean} [undoable] Its tool can take it back.
 * @property {boolean} [deferred] With `unasked`: it is put off, and not dropped.
 * @property {boolean} [edited] A person corrected it. `input` is what was sent.
 * @property {string} [editedBy]
 */

/**
 * @typedef {object} Question
 * @property {string} permissionId
 * @property {string} callId
 * @property {string} toolName
 * @property {unknown} input
 * @property {string} summary
 * @property {string[]} destinations
 * @property {{calls: number, destinations: string[], unlisted?: number}} upcoming
 * @property {Reason[]} reasons
 * @property {string[]} choices
 * @property {{runId: string, step: number, title: string, deferredFrom?: string}} [script]
 * @property {{summary: string, rows: number, asked: number, complete: boolean, unusual?: number[], roles?: string[]}} [plan]
 * @property {{row: number, planned: unknown, fields: string[]}} [differs]
 */

/**
 * @typedef {object} Resolved
 * @property {string} permissionId
 * @property {string} decision
 * @property {number} [limit]
 * @property {string} [message]
 * @property {number[]} [except]
 * @property {number[]} [include]
 * @property {number[]} [defer]
 * @property {unknown} [input] The corrected input.
 * @property {{row: number, input: unknown}[]} [edits]
 * @property {number[]} [outdated] Rows that may hold a value which was corrected. They ask again.
 * @property {boolean} [stopped] Nobody answered: its run or call ended first.
 * @property {string} [by] Who answered, if they were named.
 */

/**
 * @typedef {object} PlanRow
 * @property {number} row
 * @property {number} [group]
 * @property {number[]} [uses]
 * @property {number} [amount] In whole units.
 * @property {string} [currency]
 * @property {string} tool
 * @property {string} summary
 * @property {unknown} input
 * @property {{text: string, source?: string}[]} destinations
 * @property {Reason[]} reasons
 * @property {string} [unusual]
 * @property {string} [asksAgain]
 * @property {string} [diff]
 */

/**
 * @typedef {object} Grant
 * @property {string} grantId
 * @property {string} tool
 * @property {string[]} reasons
 * @property {boolean} [ahead]
 * @property {string} [runId]
 * @property {number} [left]
 * @property {string} [per]
 * @property {boolean} [anyDestination]
 */

/** @typedef {{callId: string, direction: string, error?: string, uncertain?: boolean}} CallRestored */
/** @typedef {{kind: string, text: string, role?: string}} Reason */
/** @typedef {{path: string, kind: string, from?: string}} FileChange */
/** @typedef {{kind: string, label: string}} Source */
/** @typedef {{source: Source, toolUseId?: string, runId?: string}} Taint */
/** @typedef {{changeSetId: string, runId?: string, label: string, files: FileChange[]}} Changed */

/**
 * @typedef {({type: "script.run"} & Run)
 *   | ({type: "script.call" | "tool.call"} & Call)
 *   | ({type: "permission.requested"} & Question)
 *   | ({type: "permission.resolved"} & Resolved)
 *   | ({type: "taint", seq: number} & Taint)
 *   | ({type: "call.restored"} & CallRestored)
 *   | ({type: "files.changed"} & Changed)
 *   | {type: "files.restored", changeSetId: string, direction: string}} KnownEvent
 */

/** @typedef {{type: string, conversationId: string, seq: number}} AnyEvent */

/**
 * @typedef {object} UndoResult
 * @property {{path: string, action: string, from?: string, diff?: string}[]} restored
 * @property {{path: string, reason: string}[]} skipped
 * @property {{tool: string, uncertain?: boolean}[]} irreversible
 * @property {{callId: string, tool: string, step?: number, summary: string, error?: string, uncertain?: boolean}[]} [calls]
 */

/**
 * Calls a method in the story's conversation, and rejects with an `Error` that can be shown to the person.
 * @typedef {(method: string, params: object) => Promise<unknown>} Request
 */

export {};
