// Events folded into one story a run. ../../src/fold.rs does the same, and both are held to the same recordings.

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
  /** @type {Map<string | undefined, Story>} */
  #ofCall = new Map();
  /** @type {Map<string, Story>} */
  #ofQuestion = new Map();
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
    const story = this.#fold(/** @type {KnownEvent} */ (/** @type {unknown} */ (event)));
    if (story) for (const listener of this.#listeners) listener(story);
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

  /**
   * @param {KnownEvent} event
   * @returns {Story | undefined}
   */
  #fold(event) {
    switch (event.type) {
      case "script.run": {
        const story = this.get(event.runId) ?? { run: event, calls: [], questions: [], changeSets: [], sources: [] };
        const repair = event.repair && { ...event.repair, script: event.repair.script ?? story.run.repair?.script };
        story.run = { ...event, script: event.script ?? story.run.script, repair };
        this.#stories.set(event.runId, story);
        return story;
      }
      case "script.call": {
        const story = this.get(event.runId);
        if (!story) return undefined;
        const before = story.calls.findLastIndex((call) => call.step <= event.step);
        if (story.calls[before]?.step === event.step) story.calls[before] = event;
        else story.calls.splice(before + 1, 0, event);
        this.#ofCall.set(event.callId, story);
        return story;
      }
      case "permission.requested": {
        const story = event.script && this.get(event.script.runId);
        if (!story) return undefined;
        story.questions.push({ request: event });
        this.#ofQuestion.set(event.permissionId, story);
        return story;
      }
      case "permission.resolved": {
        const story = this.#ofQuestion.get(event.permissionId);
        const asked = story?.questions.findLast(({ request }) => request.permissionId === event.permissionId);
        if (asked) asked.decision = event.decision;
        return story;
      }
      case "taint": {
        const story = this.#ofCall.get(event.toolUseId);
        story?.sources.push(event.source);
        return story;
      }
      case "files.changed": {
        const story = this.get(event.runId ?? "");
        if (!story) return undefined;
        story.changeSets.push({ id: event.changeSetId, files: event.files, undone: false });
        this.#ofCall.set(event.changeSetId, story);
        return story;
      }
      case "files.restored": {
        const story = this.#ofCall.get(event.changeSetId);
        for (const set of story?.changeSets ?? []) {
          if (set.id === event.changeSetId) set.undone = event.direction === "undo";
        }
        return story;
      }
      default:
        return undefined;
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
