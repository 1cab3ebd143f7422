import { type Context, presentContext } from "./callers.js";
import type { Event, Opened, PermissionRequested, ScriptRun } from "./protocol.js";
import { bodyOf } from "./story.js";

export interface Watcher {
  event?(event: Event): unknown;
  /** Called once for each question that is open. */
  question?(question: PermissionRequested): unknown;
  end?(): void;
}

/** A conversation's events, passed on once each and in order, and what they leave unfinished. */
export class Feed {
  /** The last event that was passed on. */
  seq = 0;
  hasCallEvents = true;
  readonly runs = new Map<string, ScriptRun>();
  readonly questions = new Map<string, PermissionRequested>();
  /** Live events wait here until those before them are known. */
  #held?: Event[] = [];
  /** Each with the questions that it has been told of, and the context of whoever began to watch. */
  readonly #watchers = new Map<Watcher, { told: WeakSet<PermissionRequested>; context: Context }>();

  /** Starts from what the first `conversation.open` gave. */
  begin({ runs = [], questions = [], lastSeq = 0 }: Opened): void {
    for (const run of runs) this.runs.set(run.runId, run);
    for (const question of questions) this.questions.set(question.permissionId, question);
    // These came before the response, but may be newer than it.
    for (const event of this.#held ?? []) this.#publish(event);
    this.seq = Math.max(this.seq, lastSeq);
    this.#held = undefined;
  }

  /** The journal has the events that the host was told not to send. */
  wants(event: Event): boolean {
    return this.hasCallEvents || event.type !== "script.call";
  }

  receive(event: Event): void {
    if (this.#held) return void this.#held.push(event);
    this.#publish(event);
    this.#ask();
  }

  /** For a new connection: holds its events until `release`. */
  hold(): void {
    this.#held = [];
  }

  catchUp(missed: Event[]): void {
    for (const event of missed) if (event.seq > this.seq) this.#publish(event);
  }

  release(): void {
    this.catchUp(this.#held ?? []);
    this.#held = undefined;
    this.#ask();
  }

  watch(watcher: Watcher): () => void {
    this.#watchers.set(watcher, { told: new WeakSet(), context: presentContext() });
    // Later, so that a handler can use the function that this returns.
    if (watcher.question) queueMicrotask(() => this.#ask());
    return () => void this.#watchers.delete(watcher);
  }

  end(): void {
    for (const watcher of this.#watchers.keys()) watcher.end?.();
  }

  #publish(event: Event): void {
    this.seq = event.seq;
    if (!this.wants(event)) return;
    if (event.type === "script.run" && event.state === "running") {
      this.runs.set(event.runId, { ...bodyOf(event), script: event.script ?? this.runs.get(event.runId)?.script });
    } else if (event.type === "script.run") {
      this.runs.delete(event.runId);
    } else if (event.type === "permission.requested" && !this.questions.has(event.permissionId)) {
      this.questions.set(event.permissionId, bodyOf(event));
    } else if (event.type === "permission.resolved") {
      this.questions.delete(event.permissionId);
    }
    for (const [watcher, { context }] of [...this.#watchers]) {
      tell(event.type, () => context(() => watcher.event?.(event)));
    }
  }

  #ask(): void {
    for (const question of this.questions.values()) {
      for (const [watcher, { told, context }] of this.#watchers) {
        if (!watcher.question || told.has(question)) continue;
        told.add(question);
        tell("permission.requested", () => context(() => watcher.question?.(question)));
      }
    }
  }
}

/** One listener's failure mustn't cost the others an event, or end the process. */
function tell(type: string, listener: () => unknown): void {
  new Promise((resolve) => resolve(listener())).catch((error: unknown) => {
    console.error(`A Sluicegate listener failed on ${type}:`, error);
  });
}
