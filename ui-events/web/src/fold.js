// Each run's pieces gathered into one story. ../../src/fold.rs does the same, and both are held to the same recordings.

import { PieceFold } from "./pieces.js";

/** @import { Piece } from "./pieces.js" */
/** @import { AnyEvent, Call, FileChange, KnownEvent, Question, Run, Source } from "./wire.js" */

/** @typedef {{request: Question, decision?: string}} Asked */
/** @typedef {{id: string, files: FileChange[], undone: boolean}} ChangeSet */

/**
 * @typedef {object} Story
 * @property {Run} run The run as it stands, with its script.
 * @property {Call[]} calls Each call as it stands, by step.
 * @property {Asked[]} questions
 * @property {ChangeSet[]} changeSets
 * @property {Source[]} sources The untrusted sources that it was the first to read.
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

  /**
   * Takes in one event. Repeats, direct calls and unknown types change nothing.
   * @template {AnyEvent} E
   * @param {E} event
   */
  apply(event) {
    if (!(event.seq > (this.#seen.get(event.conversationId) ?? 0))) return;
    this.#seen.set(event.conversationId, event.seq);
    const piece = this.#fold.apply(/** @type {KnownEvent} */ (/** @type {unknown} */ (event)));
    if (piece?.kind === "run" && !this.#stories.has(piece.runId)) {
      this.#stories.set(piece.runId, { run: piece.data, calls: [], questions: [], changeSets: [], sources: [] });
    }
    const story = piece && this.get(piece.runId);
    if (story && place(piece, story)) for (const listener of this.#listeners) listener(story);
  }

  /** @param {string} runId */
  get(runId) {
    return this.#stories.get(runId);
  }

  /** Every story, oldest first. */
  all() {
    return [...this.#stories.values()];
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
}

/**
 * Puts a piece in its story. Gives false for the end of something whose start the story missed.
 * @param {Piece} piece
 * @param {Story} story
 */
function place(piece, story) {
  switch (piece.kind) {
    case "run":
      story.run = piece.data;
      return true;
    case "call": {
      const before = story.calls.findLastIndex((call) => call.step <= piece.data.step);
      if (story.calls[before]?.step === piece.data.step) story.calls[before] = piece.data;
      else story.calls.splice(before + 1, 0, piece.data);
      return true;
    }
    case "question": {
      if (piece.decision === undefined) {
        story.questions.push({ request: piece.data });
        return true;
      }
      const asked = story.questions.findLast(({ request }) => request.permissionId === piece.id);
      if (asked) asked.decision = piece.decision;
      return asked !== undefined;
    }
    case "taint":
      story.sources.push(piece.data.source);
      return true;
    case "files": {
      if (piece.undone === undefined) {
        story.changeSets.push({ id: piece.id, files: piece.data.files, undone: false });
        return true;
      }
      const sets = story.changeSets.filter(({ id }) => id === piece.id);
      for (const set of sets) set.undone = piece.undone;
      return sets.length > 0;
    }
  }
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
 * How many changes to files stand, and how many were undone.
 * @param {Story} story
 */
export function countChanges(story) {
  const counts = { changes: 0, undone: 0 };
  for (const set of story.changeSets) counts[set.undone ? "undone" : "changes"] += changesOf(set).length;
  return counts;
}

/**
 * The questions that wait for the person.
 * @param {Story} story
 */
export function waiting({ run, questions }) {
  return run.state === "running" ? questions.filter((asked) => asked.decision === undefined) : [];
}
