import { randomUUID } from "node:crypto";
import type { ModelCall, ModelResult } from "./model.js";
import { argumentsOf, isMistake, resultOfCall, resultOfRun, scriptOf } from "./model.js";
import { allRows } from "./plans.js";
import type * as wire from "./protocol.js";
import type { Session } from "./session.js";
import { activeTraceparent } from "./trace.js";

export interface Stoppable {
  signal?: AbortSignal;
}

export interface HandleOptions extends Stoppable {
  /** Where a direct call's text is cut. 20,000 by default. */
  maxChars?: number;
  /** The tools that a script may not call. */
  withheld?: string[];
  /** The W3C name of the span that the call belongs under. By default OpenTelemetry's active one. */
  traceparent?: string;
  /** Once a question has waited this many seconds, tell the model so, and let the job go on. */
  detachAfter?: number;
}

/** For this package's adapters. */
export const sessions = new WeakMap<Conversation, Session>();

/** How many events `follow` holds for a slow reader. Past that it reads them from the journal instead. */
const BACKLOG = 1_000;
const EVENTS_PER_PAGE = 200;

/** A conversation on the host. Get one from `Sluicegate.open`. */
export class Conversation {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
    sessions.set(this, session);
  }

  get id(): string {
    return this.#session.id;
  }

  /** The tools to give the model, `run_script` first. */
  get definitions(): wire.ToolDefinition[] {
    return this.#session.definitions;
  }

  /** The runs that aren't over, oldest first, whichever process started them. */
  get runs(): wire.ScriptRun[] {
    return [...this.#session.feed.runs.values()];
  }

  /** The questions that wait for an answer, oldest first. */
  get questions(): wire.PermissionRequested[] {
    return [...this.#session.feed.questions.values()];
  }

  /**
   * `message` is the person's own words, without pasted or attached text: what it names is trusted.
   * Give the model the result's `updates`, which say how detached jobs ended.
   */
  startTurn(message: string): Promise<wire.TurnStarted> {
    return this.#session.request("turn.start", { message });
  }

  /** Stops the turn's runs, except those that are detached. */
  async endTurn(): Promise<void> {
    await this.#session.request("turn.end", {});
  }

  /** Reports something that the model read without this host. */
  async taint(source: wire.NamedSource, options: Omit<wire.ReportTaint, "source"> = {}): Promise<void> {
    await this.#session.request("conversation.taint", { ...options, source });
  }

  /** Carries out a model's tool call. The model's own mistakes come back as results, for it to read. */
  async handle(call: ModelCall, options: HandleOptions = {}): Promise<ModelResult> {
    const { signal, maxChars, traceparent, withheld, detachAfter } = options;
    if (detachAfter !== undefined && !(Number.isSafeInteger(detachAfter) && detachAfter >= 0)) {
      throw new TypeError("detachAfter must be a whole number of seconds.");
    }
    signal?.throwIfAborted();
    try {
      if (call.name !== "run_script") {
        const params = { tool: call.name, input: argumentsOf(call), toolUseId: call.id, traceparent, detachAfter };
        return resultOfCall(await this.#request("call_tool", params, signal), maxChars);
      }
      const script = { ...scriptOf(call), traceparent, detachAfter, ...(withheld?.length && { withheld }) };
      return resultOfRun(await this.runScript(script, { signal }));
    } catch (error) {
      if (isMistake(error)) return { ok: false, text: error.message };
      throw error;
    }
  }

  /** Runs a script. Aborting `signal` stops the run, and the result then says what had been done. */
  async runScript(params: wire.RunScript, { signal }: Stoppable = {}): Promise<wire.RunResult> {
    if (this.#session.repair) params = { repair: true, ...params };
    // The host knows a repaired run by the script that was first sent, and `runs` has the new one as its `script`.
    const joined = this.runs.find((run) => run.toolUseId === params.toolUseId && run.script === params.script);
    if (params.toolUseId && joined?.repair?.script) params = { ...params, script: joined.repair.script };
    signal?.throwIfAborted();
    return this.#request("run_script", params, signal);
  }

  /** Makes one direct call, through the same gate. */
  callTool(params: wire.CallTool): Promise<wire.CallResult> {
    return this.#request("call_tool", params);
  }

  /** Gives the person's answer to a question. `applied` is false if the question was already over. */
  respond(
    permissionId: string,
    decision: wire.Decision,
    options: Omit<wire.Respond, "permissionId" | "decision"> = {},
  ): Promise<wire.Responded> {
    return this.#session.request("permission.respond", { ...options, permissionId, decision });
  }

  /** One page of the rows of a question's plan. */
  plan(permissionId: string, options: Omit<wire.ListRows, "permissionId"> = {}): Promise<wire.RowList> {
    return this.#session.request("permission.plan", { ...options, permissionId });
  }

  /** All the rows of a question's plan. */
  planRows(permissionId: string): Promise<wire.PlanRow[]> {
    return allRows((after) => this.plan(permissionId, { after }));
  }

  async stop(runId: string): Promise<void> {
    await this.#session.request("run.stop", { runId });
  }

  /** Undoes, redoes or previews the changes of a run or of some calls: its files, and its tools' that have `undo`. */
  undo(params: wire.Undo): Promise<wire.UndoResult> {
    return this.#session.callers.undoing(() => this.#session.request("run.undo", params));
  }

  /** Fills in the handles of a model's reply, for the person. Never give the result to the model. */
  async reveal(text: string): Promise<string> {
    return (await this.#session.request("conversation.reveal", { text })).text;
  }

  /** Says whether a run did what the person wanted. What has worked becomes advice for that `userId`. */
  async outcome(runId: string, success: boolean): Promise<void> {
    await this.#session.request("run.outcome", { runId, success });
  }

  /** Probable mistakes in its tools' declarations, and what a hijacked model could do with each. It calls no tool. */
  check(): Promise<wire.ToolCheck> {
    return this.#session.request("conversation.check", {});
  }

  /** The grants that still stand: the person's lasting answers, and those given ahead. */
  async grants(): Promise<wire.LastingGrant[]> {
    return (await this.#session.request("grant.list", {})).grants;
  }

  /** Takes one of them back, so that its calls ask again. */
  async withdrawGrant(grantId: string): Promise<void> {
    await this.#session.request("grant.withdraw", { grantId });
  }

  /** A run's report, which holds no content. */
  explain(runId: string): Promise<wire.Report> {
    return this.#session.request("run.explain", { runId });
  }

  /** A token and a link for the person's browser. Only the network server makes them. */
  createToken(params: wire.CreateToken = {}): Promise<wire.PersonToken> {
    return this.#session.request("token.create", params);
  }

  /** The journal's events with a `seq` greater than `after`: all of them, or the first `limit`. */
  async events(after = 0, options: Omit<wire.ListEvents, "after"> = {}): Promise<wire.Event[]> {
    const limit = options.limit ?? Infinity;
    const events: wire.Event[] = [];
    for (;;) {
      const page = await this.#page(events.at(-1)?.seq ?? after, limit - events.length);
      events.push(...page.events);
      if (!page.more || events.length >= limit) return events;
    }
  }

  /** Calls `listener` with each new event, until the function that this returns is called. */
  onEvent(listener: (event: wire.Event) => unknown): () => void {
    return this.#session.feed.watch({ event: listener });
  }

  /** Calls `handler` once for each question: those that are open now, and then each new one. */
  onQuestion(handler: (question: wire.PermissionRequested) => unknown): () => void {
    return this.#session.feed.watch({ question: handler });
  }

  /** Past events and then live ones, with no gap or repeat, until `signal` aborts. */
  async *follow({ after = 0, signal }: { after?: number } & Stoppable = {}): AsyncGenerator<wire.Event, void> {
    const live: wire.Event[] = [];
    let behind = true;
    let wake = () => {};
    const rouse = () => wake();
    const event = (next: wire.Event) => {
      if (live.length < BACKLOG) live.push(next);
      else behind = true;
      wake();
    };
    const unwatch = this.#session.feed.watch({ event, end: rouse });
    signal?.addEventListener("abort", rouse);
    try {
      while (!signal?.aborted) {
        let batch = live.splice(0);
        if (behind) {
          behind = false;
          const page = await this.#page(after);
          batch = page.events;
          if (page.more) behind = true;
        } else if (batch.length === 0) {
          if (this.#session.ended) throw this.#session.ended;
          await new Promise<void>((resolve) => (wake = resolve));
        }
        for (const next of batch) {
          if (next.seq <= after || signal?.aborted) continue;
          after = next.seq;
          if (this.#session.feed.wants(next)) yield next;
        }
      }
    } finally {
      unwatch();
      signal?.removeEventListener("abort", rouse);
    }
  }

  /** Lets go of this conversation's functions and listeners, here and in the host, once no job is at work. */
  release(): void {
    this.#session.wantsRelease = true;
    this.#session.releaseIfIdle();
  }

  #page(after: number, limit = Infinity): Promise<wire.EventList> {
    return this.#session.request("conversation.events", { after, limit: Math.min(limit, EVENTS_PER_PAGE) });
  }

  /** A run or call has an id, which tells whose call a function serves, and joins it after a lost connection. */
  #request<M extends "run_script" | "call_tool">(method: M, params: wire.Methods[M]["params"], signal?: AbortSignal) {
    const toolUseId = params.toolUseId ?? randomUUID();
    const traceparent = params.traceparent || activeTraceparent();
    const request = () => this.#session.request(method, { ...params, toolUseId, traceparent }, signal);
    const joins = method === "run_script" && this.runs.some((run) => run.toolUseId === toolUseId);
    return this.#session.callers.during(toolUseId, joins, request).finally(() => this.#session.releaseIfIdle());
  }
}
