import { Backoff } from "./backoff.js";
import { Callers, presentContext } from "./callers.js";
import { ConnectionClosed, messageOf, RpcError } from "./errors.js";
import { Feed } from "./feed.js";
import type { Link } from "./link.js";
import type {
  Event,
  Infer,
  Invoke,
  Methods,
  Open,
  Opened,
  RepairRequest,
  ToolDefinition,
  ToolSpec,
} from "./protocol.js";
import { MESSAGE_BYTES, type Rpc } from "./rpc.js";
import { type CallContext, FOR_THE_AI_SDK, type Inspected, specOf, type Tool } from "./tools.js";

export interface OpenOptions extends Omit<Open, "tools" | "inspect" | "model" | "after"> {
  /** The backend's own tools, in place of those declared before. */
  tools?: Tool[];
  /** Sees every change before it is judged, whoever's tool makes it. `false` ends that. */
  inspect?: Inspector | false;
  /** Answers a script's `infer`. With `false` scripts have none, even if the host has a model. */
  model?: Model | false;
  /** Asked once for a new text when a script fails before changing anything. Without one, the failure stands. */
  repair?: (failed: RepairRequest) => string | undefined | Promise<string | undefined>;
}

/** Asks a model that has no tools. It gives text, or with a `schema` either the value or its JSON as text. */
export type Model = (request: Infer, context: CallContext) => unknown;

type Inspector = (call: Invoke, context: CallContext) => Inspected;
type Params<M extends keyof Methods> = Methods[M]["params"];
type Result<M extends keyof Methods> = Methods[M]["result"];

/** Sending one of these twice does no more than sending it once. */
const REPEATABLE: (keyof Methods)[] = [
  "conversation.open",
  "conversation.events",
  "conversation.reveal",
  "conversation.taint",
  "conversation.check",
  "conversation.delete",
  "turn.start",
  "turn.end",
  "permission.respond",
  "permission.plan",
  "run.stop",
  "run.explain",
  "run.outcome",
  "grant.list",
  "token.create",
];
/** In a durable conversation these are repeatable too, since their `toolUseId` joins the first. */
const JOINABLE: (keyof Methods)[] = ["run_script", "call_tool"];
/** Refusals that pass, as when the last host still holds the conversation. */
const PASSING = [RpcError.IN_USE, RpcError.BUSY, RpcError.JOURNAL, RpcError.UNAVAILABLE];
const NOT_A_MODEL = "model must be a function, or false. For an AI SDK model, use inferWith from sluicegate/ai.";

/** What this process keeps for one conversation, from one connection to the next. */
export class Session {
  readonly feed = new Feed();
  repair: OpenOptions["repair"];
  inspect?: Inspector;
  model?: Model;
  readonly callers = new Callers();
  /** The names of the tools that came from a framework. */
  readonly adopted = new Set<string>();
  #adopting: Promise<unknown> = Promise.resolve();
  ended?: ConnectionClosed;
  runningFunctions = 0;
  /** `release` was called, and waits for the jobs that are at work. */
  wantsRelease = false;
  /** The `conversation.release` that is under way. */
  releasing?: Promise<void>;
  #opened?: Opened;
  #declared?: { tools: Tool[]; specs?: ToolSpec[] };
  /** The host never stores their values. */
  #servers?: Open["servers"];
  /** The host may call a new tool before its reply to `conversation.open` has been read. */
  readonly #opening = new Set<Tool[]>();
  /** The last connection that was ready for its requests. */
  #rpc: Rpc;
  /** Requests that wait for the next one, oldest first. */
  readonly #waiting = new Set<() => void>();

  constructor(
    readonly id: string,
    readonly link: Link,
    private readonly forget: () => void,
  ) {
    this.#rpc = link.rpc;
  }

  get definitions(): ToolDefinition[] {
    return this.#opened?.tools ?? [];
  }

  get maxMessageBytes(): number {
    return this.#opened?.maxMessageBytes ?? MESSAGE_BYTES;
  }

  async open({ tools, repair, inspect, model, ...options }: OpenOptions): Promise<void> {
    const [offered, earlier] = [Array.from(tools ?? []), this.inspect];
    const earlierModel = this.model;
    this.#opening.add(offered);
    try {
      if (inspect && typeof inspect !== "function") throw new TypeError("inspect must be a function, or false.");
      if (model && typeof model !== "function") throw new TypeError(NOT_A_MODEL);
      if (tools && !Array.isArray(tools)) throw new TypeError(`tools must be an array. ${FOR_THE_AI_SDK}`);
      const specs = tools?.map(specOf);
      if (tools || inspect || model) this.callers.opener = presentContext();
      // Like a new tool, these may be called before the reply has been read.
      this.inspect = inspect || earlier;
      this.model = model || earlierModel;
      const servers = structuredClone(options.servers);
      const params = { ...options, servers, tools: specs, inspect: inspect && true, model: model && true };
      const opened = await this.request("conversation.open", params).catch((error: unknown) => {
        this.inspect = earlier;
        this.model = earlierModel;
        throw error;
      });
      if (inspect === false) this.inspect = undefined;
      if (model === false) this.model = undefined;
      this.feed.hasCallEvents = options.callEvents ?? this.feed.hasCallEvents;
      if (!this.#opened) this.feed.begin(opened);
      this.#opened = opened;
      if (opened.durable) this.link.reconnectByDefault();
      this.#servers = servers ?? this.#servers;
      if (tools) this.#declared = { tools: offered, specs };
      for (const name of this.adopted)
        if (tools && !tools.some((tool) => tool.name === name)) this.adopted.delete(name);
      this.repair = repair ?? this.repair;
    } finally {
      this.#opening.delete(offered);
      if (!this.#opened && this.#opening.size === 0) this.drop();
    }
  }

  /** Adds a framework's tools to those declared, in place of any with the same names. */
  adopt(tools: Tool[]): Promise<void> {
    const adopting = this.#adopting.then(async () => {
      const byName = new Map([...(this.#declared?.tools ?? []), ...tools].map((tool) => [tool.name, tool]));
      await this.open({ tools: [...byName.values()] });
      for (const { name } of tools) this.adopted.add(name);
    });
    this.#adopting = adopting.catch(() => {});
    return adopting;
  }

  /** Waits out a lost connection. Until the request is first sent, `signal` withdraws it; after that it stops a run. */
  async request<M extends keyof Methods>(method: M, params: Params<M>, signal?: AbortSignal): Promise<Result<M>> {
    const isJob = JOINABLE.includes(method);
    if (this.releasing) throw this.#released();
    if (isJob && this.link.isClosing) throw new ConnectionClosed("This client was closed.");
    let spent: Rpc | undefined;
    for (;;) {
      while (!this.#isReady(spent)) await this.#change(spent ? undefined : signal);
      const isRepeatable = REPEATABLE.includes(method) || (isJob && this.#opened?.durable);
      spent = this.#rpc;
      try {
        if (method !== "run_script" || !signal) return await this.#send(spent, method, params);
        return await this.#runUntil(signal, spent, params as Params<"run_script">);
      } catch (error) {
        const isCutOff = error instanceof ConnectionClosed || (error instanceof RpcError && error.parked);
        if (!isCutOff || !isRepeatable || !this.link.reconnects) throw error;
      }
    }
  }

  receive(event: Event): void {
    this.feed.receive(event);
    this.releaseIfIdle();
  }

  /** Carries out a wanted release, unless a job is at work and so may yet call a function. */
  releaseIfIdle(): void {
    if (!this.wantsRelease || this.releasing || this.ended || this.#isAtWork()) return;
    this.releasing = this.#release();
  }

  /** Takes the conversation up on a new connection, and then lets its requests go. */
  async resume(rpc: Rpc): Promise<void> {
    const backoff = new Backoff();
    const deadline = performance.now() + this.link.patienceMs;
    this.feed.fallBehind();
    while (this.#opened) {
      try {
        await this.#reopen(rpc);
        break;
      } catch (cause) {
        if (rpc.ended || this.ended) return;
        if (!(cause instanceof RpcError && PASSING.includes(cause.code) && performance.now() < deadline)) {
          const why = `The conversation ${this.id} can't be taken up again. ${messageOf(cause)}`;
          return this.drop(new ConnectionClosed(why, { cause }));
        }
        await backoff.pause(this.link.signal);
      }
    }
    this.#rpc = rpc;
    this.#wake();
  }

  tool(name: string): Tool | undefined {
    return [this.#declared?.tools ?? [], ...this.#opening].flat().find((tool) => tool.name === name);
  }

  /** Ends it, and takes it out of the client. */
  drop(reason = this.#released()): void {
    if (this.ended) return;
    this.forget();
    this.end(reason);
  }

  end(reason: ConnectionClosed): void {
    this.ended ??= reason;
    this.feed.end();
    this.#wake();
  }

  #released(): ConnectionClosed {
    return new ConnectionClosed(`The conversation ${this.id} was released. Open it again.`);
  }

  #isAtWork(): boolean {
    const { unfinished, waiting } = this.feed.jobs;
    return this.runningFunctions > 0 || Math.max(unfinished, this.callers.count) > waiting;
  }

  async #release(): Promise<void> {
    // It fails if the connection has ended, and the host then has none of these tools anyway.
    await this.#send(this.link.rpc, "conversation.release", {}).catch(() => {});
    this.releasing = undefined;
    // An answer that came first has set a job to work, so follow that job to its end.
    if (this.#isAtWork()) void this.resume(this.link.rpc);
    else this.drop();
  }

  async #reopen(rpc: Rpc): Promise<void> {
    const after = this.feed.seq;
    // The host has the settings, and someone may have changed them since this process gave any.
    const callEvents = this.feed.hasCallEvents ? undefined : false;
    const own = {
      tools: this.#declared?.specs,
      inspect: this.inspect && true,
      model: this.model && true,
      servers: this.#servers,
      callEvents,
      after,
    };
    const opened = await this.#send(rpc, "conversation.open", own);
    // A host with another journal would run a call again instead of joining it.
    if (opened.lastSeq < after) throw new Error("The host's journal lacks its latest events.");
    this.#opened = opened;
    this.feed.caughtUp();
  }

  /** Sends a run, and a stop after it once `signal` has aborted. */
  async #runUntil(signal: AbortSignal, rpc: Rpc, run: Params<"run_script">): Promise<Result<"run_script">> {
    const result = this.#send(rpc, "run_script", run);
    // If this fails, the connection is over, and the run's own request says so.
    const stop = () => void this.#send(rpc, "run.stop", { toolUseId: run.toolUseId }).catch(() => {});
    if (signal.aborted) stop();
    signal.addEventListener("abort", stop);
    return result.finally(() => signal.removeEventListener("abort", stop));
  }

  async #send<M extends keyof Methods>(rpc: Rpc, method: M, params: Params<M>): Promise<Result<M>> {
    if (this.ended) throw this.ended;
    return (await rpc.request(method, { ...params, conversationId: this.id }, this.maxMessageBytes)) as Result<M>;
  }

  /** Throws if it never will be. */
  #isReady(spent?: Rpc): boolean {
    if (this.ended) throw this.ended;
    this.link.signal.throwIfAborted();
    return this.#rpc !== spent && !this.#rpc.ended;
  }

  async #change(signal?: AbortSignal): Promise<void> {
    let wake = () => {};
    await new Promise<void>((resolve) => {
      this.#waiting.add((wake = resolve));
      signal?.addEventListener("abort", wake);
    });
    this.#waiting.delete(wake);
    signal?.removeEventListener("abort", wake);
    signal?.throwIfAborted();
  }

  #wake(): void {
    for (const wake of this.#waiting) wake();
  }
}
