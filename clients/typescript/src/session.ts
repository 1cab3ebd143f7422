import { Backoff } from "./backoff.js";
import { Callers, presentContext } from "./callers.js";
import { ConnectionClosed, messageOf, RpcError } from "./errors.js";
import { Feed } from "./feed.js";
import type { Link } from "./link.js";
import type { Invoke, Methods, Open, Opened, RepairRequest, ToolDefinition, ToolSpec } from "./protocol.js";
import type { Rpc } from "./rpc.js";
import { type CallContext, FOR_THE_AI_SDK, type Inspected, specOf, type Tool } from "./tools.js";

export interface OpenOptions extends Omit<Open, "tools" | "inspect"> {
  /** The backend's own tools, in place of those declared before. */
  tools?: Tool[];
  /** Sees every change before it is judged, whoever's tool makes it. `false` ends that. */
  inspect?: Inspector | false;
  /** Asked once for a new text when a script fails before changing anything. Without one, the failure stands. */
  repair?: (failed: RepairRequest) => string | undefined | Promise<string | undefined>;
}

type Inspector = (call: Invoke, context: CallContext) => Inspected;
type Params<M extends keyof Methods> = Methods[M]["params"];
type Result<M extends keyof Methods> = Methods[M]["result"];

/** Sending one of these twice does no more than sending it once. */
const REPEATABLE: (keyof Methods)[] = [
  "conversation.open",
  "conversation.events",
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
const EVENTS_PER_PAGE = 1_000;

/** What this process keeps for one conversation, from one connection to the next. */
export class Session {
  readonly feed = new Feed();
  repair: OpenOptions["repair"];
  inspect?: Inspector;
  readonly callers = new Callers();
  /** The names of the tools that came from a framework. */
  readonly adopted = new Set<string>();
  #adopting: Promise<unknown> = Promise.resolve();
  ended?: ConnectionClosed;
  #opened?: Opened;
  #declared?: { tools: Tool[]; specs?: ToolSpec[] };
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

  get durable(): boolean {
    return this.#opened?.durable === true;
  }

  async open({ tools, repair, inspect, ...options }: OpenOptions): Promise<void> {
    const [offered, earlier] = [Array.from(tools ?? []), this.inspect];
    this.#opening.add(offered);
    try {
      if (inspect && typeof inspect !== "function") throw new TypeError("inspect must be a function, or false.");
      if (tools && !Array.isArray(tools)) throw new TypeError(`tools must be an array. ${FOR_THE_AI_SDK}`);
      const specs = tools?.map(specOf);
      if (tools || inspect) this.callers.opener = presentContext();
      // Like a new tool, it may be called before the reply has been read.
      this.inspect = inspect || earlier;
      const params = { ...options, tools: specs, inspect: inspect && true };
      const opened = await this.request("conversation.open", params).catch((error: unknown) => {
        this.inspect = earlier;
        throw error;
      });
      if (inspect === false) this.inspect = undefined;
      this.feed.hasCallEvents = options.callEvents ?? this.feed.hasCallEvents;
      if (!this.#opened) this.feed.begin(opened);
      this.#opened = opened;
      if (opened.durable) this.link.reconnectByDefault();
      if (tools) this.#declared = { tools: offered, specs };
      for (const name of this.adopted)
        if (tools && !tools.some((tool) => tool.name === name)) this.adopted.delete(name);
      this.repair = repair ?? this.repair;
    } finally {
      this.#opening.delete(offered);
      if (!this.#opened && this.#opening.size === 0) this.release();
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

  /** Waits out a lost connection. Until the request is first sent, `signal` withdraws it. */
  async request<M extends keyof Methods>(method: M, params: Params<M>, signal?: AbortSignal): Promise<Result<M>> {
    let spent: Rpc | undefined;
    for (;;) {
      while (!this.#isReady(spent)) await this.#change(spent ? undefined : signal);
      const isRepeatable = REPEATABLE.includes(method) || (this.durable && hasId(method, params));
      spent = this.#rpc;
      try {
        return await this.#send(spent, method, params);
      } catch (error) {
        const isCutOff = error instanceof ConnectionClosed || (error instanceof RpcError && error.parked);
        if (!isCutOff || !isRepeatable || !this.link.reconnects) throw error;
      }
    }
  }

  /** Takes the conversation up on a new connection, and then lets its requests go. */
  async resume(rpc: Rpc): Promise<void> {
    const [backoff, deadline] = [new Backoff(), performance.now() + this.link.patienceMs];
    this.feed.hold();
    while (this.#opened) {
      try {
        await this.#reopen(rpc);
        break;
      } catch (cause) {
        if (rpc.ended || this.ended) return;
        if (!(cause instanceof RpcError && PASSING.includes(cause.code) && performance.now() < deadline)) {
          const why = `The conversation ${this.id} can't be taken up again. ${messageOf(cause)}`;
          return this.release(new ConnectionClosed(why, { cause }));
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

  release(reason = new ConnectionClosed(`The conversation ${this.id} was released. Open it again.`)): void {
    if (this.ended) return;
    this.forget();
    this.end(reason);
  }

  end(reason: ConnectionClosed): void {
    this.ended ??= reason;
    this.feed.end();
    this.#wake();
  }

  async #reopen(rpc: Rpc): Promise<void> {
    for (let more = true; more;) {
      // A host with another journal would run a call again instead of joining it, so it must have the last event.
      const { seq } = this.feed;
      const page = await this.#send(rpc, "conversation.events", {
        after: Math.max(seq - 1, 0),
        limit: EVENTS_PER_PAGE,
      });
      if (seq > 0 && page.events[0]?.seq !== seq) throw new Error("The host's journal lacks its latest events.");
      this.feed.catchUp(page.events);
      more = page.more === true;
    }
    // The host has the settings, and someone may have changed them since this process gave any.
    const callEvents = this.feed.hasCallEvents ? undefined : false;
    const own = { tools: this.#declared?.specs, inspect: this.inspect && true, callEvents };
    this.#opened = await this.#send(rpc, "conversation.open", own);
    this.feed.release();
  }

  async #send<M extends keyof Methods>(rpc: Rpc, method: M, params: Params<M>): Promise<Result<M>> {
    if (this.ended) throw this.ended;
    return (await rpc.request(method, { ...params, conversationId: this.id })) as Result<M>;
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

function hasId(method: keyof Methods, params: object): boolean {
  return JOINABLE.includes(method) && "toolUseId" in params && typeof params.toolUseId === "string";
}
