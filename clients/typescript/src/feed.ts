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
  /** The direct calls that have started or asked, and aren't over. */
  readonly #calls = new Set<string>();
  /** The events that come before the first `conversation.open` is answered. */
  #early?: Event[] = [];
  /** A question among the events that were missed may be over already, so none is put until all have come. */
  #isCatchingUp = false;
  /** Each with the questions that it has been told of, and the context of whoever began to watch. */
  readonly #watchers = new Map<Watcher, { told: WeakSet<PermissionRequested>; context: Context }>();

  /** How many runs and direct calls aren't over, and how many of those only wait for a person. */
  get jobs(): { unfinished: number; waiting: number } {
    const waiting = [...this.questions.values()].filter(
      ({ script }) => !script || this.runs.get(script.runId)?.waiting === "person",
    );
    return { unfinished: this.runs.size + this.#calls.size, waiting: waiting.length };
  }

  /** Whether the run or direct call with this id has yet to end. */
  isUnfinished(id: string): boolean {
    return this.runs.has(id) || this.#calls.has(id);
  }

  /** Starts from what the first `conversation.open` gave. */
  begin({ runs, questions, lastSeq }: Opened): void {
    for (const run of runs) this.runs.set(run.runId, run);
    for (const question of questions) this.#addQuestion(question);
    // These came before the response, but may be newer than it.
    for (const event of this.#early ?? []) this.#publish(event);
    this.seq = Math.max(this.seq, lastSeq);
    this.#early = undefined;
    this.#isCatchingUp = false;
  }

  /** The journal has the events that the host was told not to send. */
  wants(event: Event): boolean {
    return this.hasCallEvents || event.type !== "script.call";
  }

  receive(event: Event): void {
    if (this.#early) return void this.#early.push(event);
    if (event.seq <= this.seq) return;
    this.#publish(event);
    this.#ask();
  }

  /** For a new connection: puts no question until `caughtUp`. */
  fallBehind(): void {
    this.#early &&= [];
    this.#isCatchingUp = true;
  }

  caughtUp(): void {
    this.#isCatchingUp = false;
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
      // Most events leave out the text of the script, and of its failed first attempt.
      const earlier = this.runs.get(event.runId);
      const run = { ...bodyOf(event), script: event.script ?? earlier?.script };
      if (event.repair) run.repair = { ...event.repair, script: event.repair.script ?? earlier?.repair?.script };
      this.runs.set(event.runId, run);
    } else if (event.type === "script.run") {
      this.runs.delete(event.runId);
    } else if (event.type === "permission.requested" && !this.questions.has(event.permissionId)) {
      this.#addQuestion(bodyOf(event));
    } else if (event.type === "tool.call") {
      if (event.status === "running") this.#calls.add(event.callId);
      else this.#calls.delete(event.callId);
    } else if (event.type === "permission.resolved") {
      this.questions.delete(event.permissionId);
    }
    for (const [watcher, { context }] of [...this.#watchers]) {
      tell(event.type, () => context(() => watcher.event?.(event)));
    }
  }

  #addQuestion(question: PermissionRequested): void {
    this.questions.set(question.permissionId, question);
    if (!question.script) this.#calls.add(question.callId);
  }

  #ask(): void {
    if (this.#isCatchingUp) return;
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
