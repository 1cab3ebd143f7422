import { ConnectionClosed } from "./errors.js";
import type { Event, Methods, Open, RepairRequest, ToolDefinition } from "./protocol.js";
import type { Rpc } from "./rpc.js";
import type { Tool } from "./tools.js";

export interface OpenOptions extends Omit<Open, "tools"> {
  /** The backend's own tools, in place of those declared before. */
  tools?: Tool[];
  /** Asked once for a new text when a script fails before changing anything. Without one, the failure stands. */
  repair?: (failed: RepairRequest) => string | undefined | Promise<string | undefined>;
}

interface Watcher {
  event(event: Event): unknown;
  end?(): void;
}

/** What this process keeps for one conversation: its functions and its listeners. */
export class Session {
  definitions: ToolDefinition[] = [];
  repair: OpenOptions["repair"];
  ended?: ConnectionClosed;
  #tools: Tool[] = [];
  /** The host may call a new tool before its reply to `conversation.open` has been read. */
  readonly #opening = new Set<Tool[]>();
  readonly #watchers = new Set<Watcher>();

  constructor(
    readonly id: string,
    private readonly rpc: Rpc,
    private readonly forget: () => void,
  ) {}

  async open({ tools, repair, ...options }: OpenOptions): Promise<void> {
    const offered = [...(tools ?? [])];
    this.#opening.add(offered);
    try {
      const specs = tools?.map(({ run, ...spec }) => {
        if (typeof run !== "function") throw new TypeError(`The tool ${spec.name} needs a "run" function.`);
        return spec;
      });
      this.definitions = (await this.request("conversation.open", { ...options, tools: specs })).tools;
      if (tools) this.#tools = offered;
      this.repair = repair ?? this.repair;
    } finally {
      this.#opening.delete(offered);
      if (this.definitions.length === 0 && this.#opening.size === 0) this.release();
    }
  }

  async request<M extends keyof Methods>(method: M, params: Methods[M]["params"]): Promise<Methods[M]["result"]> {
    if (this.ended) throw this.ended;
    return (await this.rpc.request(method, { ...params, conversationId: this.id })) as Methods[M]["result"];
  }

  tool(name: string): Tool | undefined {
    return [this.#tools, ...this.#opening].flat().find((tool) => tool.name === name);
  }

  watch(watcher: Watcher): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  publish(event: Event): void {
    for (const watcher of [...this.#watchers]) {
      // One listener's failure mustn't cost the others an event, or end the process.
      new Promise((resolve) => resolve(watcher.event(event))).catch((error: unknown) => {
        console.error(`A Sluicegate listener failed on ${event.type}:`, error);
      });
    }
  }

  release(): void {
    if (this.ended) return;
    this.forget();
    this.end(new ConnectionClosed(`The conversation ${this.id} was released. Open it again.`));
  }

  end(reason: ConnectionClosed): void {
    this.ended ??= reason;
    for (const watcher of this.#watchers) watcher.end?.();
  }
}
