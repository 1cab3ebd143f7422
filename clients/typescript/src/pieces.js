// Copied from ui-events/web/src/pieces.js by `npm run generate`. Don't edit it.
// What each event means for its run. `npm run generate` in clients/typescript copies this file into that package.

/** @import { Call, CallRestored, Changed, KnownEvent, Question, Resolved, Run, Taint } from "./wire.js" */

/** @typedef {Partial<Omit<Resolved, "permissionId">>} Outcome How a question ended. */

/**
 * @typedef {object} Reversal What Undo and Redo have made of a call that its own tool takes back.
 * @property {boolean} [undone]
 * @property {string} [undoError] Why the last Undo or Redo failed.
 * @property {boolean} [undoUncertain] That one may have taken effect all the same.
 */

/**
 * One part of a run's story, as it now stands. A later piece of the same kind and id replaces an earlier one.
 * @typedef {{id: string, runId: string} & (
 *   | {kind: "run", data: Run}
 *   | ({kind: "call", data: Call} & Reversal)
 *   | ({kind: "question", data: Question} & Outcome)
 *   | {kind: "taint", data: Taint}
 *   | {kind: "files", data: Changed, undone?: boolean}
 * )} Piece
 */

/**
 * @param {Resolved} resolved
 * @returns {Outcome}
 */
export function outcomeOf({ decision, limit, message, except, include, defer, input, edits, outdated, stopped, by }) {
  const all = Object.entries({ decision, limit, message, except, include, defer, input, edits, outdated, stopped, by });
  return Object.fromEntries(all.filter(([, value]) => value !== undefined));
}

/**
 * One that failed leaves the call as it was.
 * @param {CallRestored} restored
 * @returns {Reversal}
 */
export function reversalOf({ direction, error, uncertain }) {
  if (error === undefined && !uncertain) return { undone: direction === "undo" };
  return {
    undone: direction !== "undo",
    undoError: error ?? "There was no answer.",
    undoUncertain: Boolean(uncertain),
  };
}

/** Folds events into pieces, each of which stands alone. */
export class PieceFold {
  /** @type {Map<string, Run>} */
  #runs = new Map();
  /** @type {Map<string, Call>} */
  #undoable = new Map();
  /** @type {Map<string, Question>} */
  #questions = new Map();
  /** @type {Map<string, Changed>} */
  #changes = new Map();

  /**
   * Gives nothing for an event outside any run, or of a type from a later release.
   * @param {KnownEvent} event
   * @returns {Piece | undefined}
   */
  apply(event) {
    switch (event.type) {
      case "script.run": {
        // Most events leave out the text of the script, and of its failed first attempt.
        const earlier = this.#runs.get(event.runId);
        const data = { ...event, script: event.script ?? earlier?.script };
        if (event.repair) data.repair = { ...event.repair, script: event.repair.script ?? earlier?.repair?.script };
        this.#runs.set(event.runId, data);
        return { kind: "run", id: event.runId, runId: event.runId, data };
      }
      case "script.call":
        if (!event.runId) return undefined;
        if (event.undoable) this.#undoable.set(event.callId, event);
        return { kind: "call", id: event.callId, runId: event.runId, data: event };
      case "call.restored": {
        const data = this.#undoable.get(event.callId);
        return data?.runId
          ? { kind: "call", id: data.callId, runId: data.runId, data, ...reversalOf(event) }
          : undefined;
      }
      case "permission.requested":
        if (event.script) this.#questions.set(event.permissionId, event);
        return this.#question(event.permissionId, {});
      case "permission.resolved":
        return this.#question(event.permissionId, outcomeOf(event));
      case "taint":
        return event.runId ? { kind: "taint", id: String(event.seq), runId: event.runId, data: event } : undefined;
      case "files.changed":
        if (!event.runId) return undefined;
        this.#changes.set(event.changeSetId, event);
        return this.#files(event.changeSetId, {});
      case "files.restored":
        return this.#files(event.changeSetId, { undone: event.direction === "undo" });
      default:
        return undefined;
    }
  }

  /**
   * @param {string} id
   * @param {Outcome} outcome
   * @returns {Piece | undefined}
   */
  #question(id, outcome) {
    const data = this.#questions.get(id);
    return data?.script && { kind: "question", id, runId: data.script.runId, data, ...outcome };
  }

  /**
   * @param {string} id
   * @param {{undone?: boolean}} outcome
   * @returns {Piece | undefined}
   */
  #files(id, outcome) {
    const data = this.#changes.get(id);
    return data?.runId ? { kind: "files", id, runId: data.runId, data, ...outcome } : undefined;
  }
}
