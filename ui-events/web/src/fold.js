// Each run's pieces gathered into one story. ../../src/fold.rs does the same, and both are held to the same recordings.

import { outcomeOf, PieceFold, reversalOf } from "./pieces.js";

/** @import { Outcome, Piece, Reversal } from "./pieces.js" */
/** @import { FileChange, Source } from "./protocol.js" */
/** @import { AnyEvent, Call, KnownEvent, Question, Run } from "./wire.js" */

/** @typedef {Call & Reversal & {noRedo?: boolean}} Made With `noRedo`, its tool can't make it again once it is undone. */
/**
 * With `isMidCall`, its tool asked while it ran, so the answer went to the tool and decided nothing about the call.
 * @typedef {{request: Question, isMidCall: boolean} & Outcome} Asked
 */
/** @typedef {{id: string, label: string, files: FileChange[], undone: boolean}} ChangeSet */
/** @typedef {"live" | "reconnecting" | "missing" | "refused" | "lost"} Status */

/**
 * A call made outside any script. It has no `call` until it has passed the gate or been declined.
 * @typedef {{callId: string, call?: Made, questions: Asked[], changeSets: ChangeSet[]}} Direct
 */

/**
 * @typedef {object} Story
 * @property {Run} run The run as it stands, with its script.
 * @property {Made[]} calls Each call as it stands, by step.
 * @property {Asked[]} questions
 * @property {ChangeSet[]} changeSets
 * @property {(Source & {quarantined?: boolean})[]} sources The untrusted sources that it was the first to read.
 */

/** The stories of every run seen so far. */
export class Stories {
  /** @type {Map<string, Story>} */
  #stories = new Map();
  /** @type {Map<string, number>} */
  #seen = new Map();
  #fold = new PieceFold();
  /** @type {Set<(story: Story) => void>} */
  #listeners = new Set();
  /** @type {(Story | Direct)[]} */
  #entries = [];
  /** @type {Map<string, Direct>} By the id of the call, and of each of its questions. */
  #direct = new Map();
  /** @type {Set<(entry?: Story | Direct) => void>} */
  #watchers = new Set();
  /** @type {Status} */
  #status = "live";

  /** Whether events are arriving. While they aren't, the elements say so and offer no buttons. */
  get status() {
    return this.#status;
  }

  set status(status) {
    if (status === this.#status) return;
    this.#status = status;
    for (const watcher of this.#watchers) watcher();
  }

  /**
   * Takes in one event. Repeats and unknown types change nothing.
   * @template {AnyEvent} E
   * @param {E} event
   */
  apply(event) {
    if (!(event.seq > (this.#seen.get(event.conversationId) ?? 0))) return;
    this.#seen.set(event.conversationId, event.seq);
    const known = /** @type {KnownEvent} */ (/** @type {unknown} */ (event));
    const piece = this.#fold.apply(known);
    const entry = piece ? this.#placeInStory(piece, known) : this.#placeDirect(known);
    if (entry) for (const watcher of this.#watchers) watcher(entry);
  }

  /** @param {string} runId */
  get(runId) {
    return this.#stories.get(runId);
  }

  /** Every story, oldest first. */
  all() {
    return [...this.#stories.values()];
  }

  /** Every story and direct call, oldest first. */
  entries() {
    return [...this.#entries];
  }

  /**
   * Tells `watcher` of each story or direct call that an event changes, and, with neither, of a new `status`.
   * @param {(entry?: Story | Direct) => void} watcher
   * @returns {() => void} Ends the subscription.
   */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  /**
   * Tells `listener` of each story that an event changes.
   * @param {(story: Story) => void} listener
   * @returns {() => void} Ends the subscription.
   */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /**
   * @param {Piece} piece
   * @param {KnownEvent} event
   */
  #placeInStory(piece, event) {
    if (piece.kind === "run" && !this.#stories.has(piece.runId)) {
      const story = { run: piece.data, calls: [], questions: [], changeSets: [], sources: [] };
      this.#stories.set(piece.runId, story);
      this.#entries.push(story);
    }
    const story = this.get(piece.runId);
    if (!story || !place(piece, story, event)) return undefined;
    for (const listener of this.#listeners) listener(story);
    return story;
  }

  /** @param {KnownEvent} event */
  #placeDirect(event) {
    switch (event.type) {
      case "tool.call":
        return Object.assign(this.#directCall(event.callId), { call: event });
      case "call.restored": {
        const direct = this.#direct.get(event.callId);
        if (direct?.call)
          Object.assign(direct, {
            call: { ...direct.call, undoError: undefined, noRedo: event.noRedo, ...reversalOf(event) },
          });
        return direct;
      }
      case "permission.requested": {
        const direct = this.#directCall(event.callId);
        direct.questions.push(askedOf(event, direct.call));
        this.#direct.set(event.permissionId, direct);
        return direct;
      }
      case "permission.resolved": {
        const direct = this.#direct.get(event.permissionId);
        if (direct) resolve(direct, event.permissionId, outcomeOf(event));
        return direct;
      }
      case "files.changed": {
        const direct = this.#directCall(event.changeSetId);
        direct.changeSets.push({ id: event.changeSetId, label: event.label, files: event.files, undone: false });
        return direct;
      }
      case "files.restored": {
        const direct = this.#direct.get(event.changeSetId);
        for (const set of direct?.changeSets ?? []) set.undone = event.direction === "undo";
        return direct;
      }
      default:
        return undefined;
    }
  }

  /** @param {string} callId */
  #directCall(callId) {
    const direct = this.#direct.get(callId) ?? { callId, questions: [], changeSets: [] };
    if (!this.#direct.has(callId)) this.#entries.push(direct);
    this.#direct.set(callId, direct);
    return direct;
  }
}

/**
 * Puts a piece in its story. Gives false for the end of something whose start the story missed.
 * @param {Piece} piece
 * @param {Story} story
 * @param {KnownEvent} event
 */
function place(piece, story, event) {
  switch (piece.kind) {
    case "run":
      story.run = piece.data;
      return true;
    case "call": {
      const { data, undone, undoError, undoUncertain } = piece;
      const noRedo = event.type === "call.restored" && event.noRedo;
      const call = undone === undefined ? data : { ...data, undone, undoError, undoUncertain, noRedo };
      const before = story.calls.findLastIndex(({ step = 0 }) => step <= (call.step ?? 0));
      if (story.calls[before]?.step === call.step) story.calls[before] = call;
      else story.calls.splice(before + 1, 0, call);
      return true;
    }
    case "question": {
      if (piece.decision === undefined) {
        const call = story.calls.findLast(({ callId }) => callId === piece.data.callId);
        story.questions.push(askedOf(piece.data, call));
        return true;
      }
      return resolve(story, piece.id, outcomeOf({ ...piece, permissionId: piece.id, decision: piece.decision }));
    }
    case "taint":
      story.sources.push({ ...piece.data.source, quarantined: piece.data.quarantined });
      return true;
    case "files": {
      if (piece.undone === undefined) {
        story.changeSets.push({ id: piece.id, label: piece.data.label, files: piece.data.files, undone: false });
        return true;
      }
      const sets = story.changeSets.filter(({ id }) => id === piece.id);
      for (const set of sets) set.undone = piece.undone;
      return sets.length > 0;
    }
  }
}

/**
 * @param {Question} request
 * @param {Call | undefined} call As it stands when the question comes.
 * @returns {Asked}
 */
function askedOf(request, call) {
  return { request, isMidCall: call?.status === "running" && request.reasons.every(({ kind }) => kind === "tool") };
}

/**
 * @param {{questions: Asked[]}} entry
 * @param {string} permissionId
 * @param {Outcome} outcome
 */
function resolve({ questions }, permissionId, outcome) {
  const asked = questions.findLast(({ request }) => request.permissionId === permissionId);
  return asked !== undefined && Boolean(Object.assign(asked, outcome));
}

/**
 * A set's changes. A move lists both of its paths, and is one change.
 * @param {ChangeSet} set
 */
export function changesOf({ files }) {
  const moved = new Set(files.map((file) => file.from));
  return files.filter((file) => file.from !== undefined || !moved.has(file.path));
}

/**
 * Of the changes that Undo can take back, how many stand and how many were undone.
 * @param {{changeSets: ChangeSet[], calls: Made[]}} story
 */
export function countChanges(story) {
  const counts = { changes: 0, undone: 0 };
  for (const set of story.changeSets) counts[set.undone ? "undone" : "changes"] += changesOf(set).length;
  for (const call of story.calls) if (call.undoable) counts[call.undone ? "undone" : "changes"]++;
  return counts;
}

/** @param {Story | Direct} entry */
export function isOver(entry) {
  return ("run" in entry ? entry.run.state : (entry.call?.status ?? "running")) !== "running";
}

/**
 * The questions that wait for the person.
 * @param {Story | Direct} entry
 */
export function waiting(entry) {
  return isOver(entry) ? [] : entry.questions.filter((asked) => asked.decision === undefined);
}
