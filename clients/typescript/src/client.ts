import { Conversation } from "./conversation.js";
import type { ConnectionClosed } from "./errors.js";
import { Link, type ReconnectOptions } from "./link.js";
import type { Cancel, Event, Invoke, Repaired, RepairRequest } from "./protocol.js";
import { type Message, Rpc } from "./rpc.js";
import { type OpenOptions, Session } from "./session.js";
import { Invocations } from "./tools.js";
import { type ConnectOptions, type Dial, overStdio, overWebSocket, type StartOptions } from "./transport.js";

/** One connection to a host. It serves any number of conversations at once. */
export class Sluicegate {
  /** Resolves, with the reason, once the connection has ended and won't be made again. */
  readonly closed: Promise<ConnectionClosed>;
  readonly #link: Link;
  readonly #sessions = new Map<string, Session>();

  /** Starts the binary as a child process. */
  static async start(options: StartOptions = {}): Promise<Sluicegate> {
    return new Sluicegate(overStdio(options), options).#ready();
  }

  /** Connects to `sluicegate serve --listen`. */
  static async connect(url: string | URL, options: ConnectOptions = {}): Promise<Sluicegate> {
    return new Sluicegate(overWebSocket(url, options), options).#ready();
  }

  private constructor(dial: Dial, options: ReconnectOptions) {
    const resume = (rpc: Rpc) => this.#sessions.forEach((session) => void session.resume(rpc));
    this.#link = new Link(() => this.#connect(dial), resume, options);
    this.closed = this.#link.closed.then((reason) => {
      for (const session of this.#sessions.values()) session.end(reason);
      return reason;
    });
  }

  /** False while the host is away, and once this is closed. */
  get connected(): boolean {
    return !this.#link.rpc.ended;
  }

  /** Opens a conversation. Opening it again changes what is given and keeps the rest. */
  async open(id: string, options: OpenOptions = {}): Promise<Conversation> {
    const session = this.#sessions.get(id) ?? new Session(id, this.#link, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    await session.open(options);
    return new Conversation(session);
  }

  /** Ends the connection and any retrying, and waits for the host to exit if `start` started it. */
  async close(): Promise<void> {
    this.#link.close();
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #ready(): Promise<this> {
    await this.#link.ready();
    return this;
  }

  #connect(dial: Dial): Rpc {
    const invocations = new Invocations();
    const rpc: Rpc = new Rpc(dial, (message) => this.#serve(message, rpc, invocations));
    void rpc.closed.then(() => invocations.cancelAll());
    return rpc;
  }

  async #repair(failed: RepairRequest): Promise<Repaired> {
    try {
      const script = await this.#sessions.get(failed.conversationId)?.repair?.(failed);
      return typeof script === "string" ? { script } : {};
    } catch (error) {
      console.error("A Sluicegate repair function failed:", error);
      return {};
    }
  }

  /** A reply goes to the connection that asked: on a later one, its id would name another request. */
  #serve({ id, method, params }: Message, rpc: Rpc, invocations: Invocations): void {
    if (method === "event") {
      const event = params as Event;
      this.#sessions.get(event.conversationId)?.feed.receive(event);
    } else if (method === "tool.invoke") {
      const call = params as Invoke;
      const tool = this.#sessions.get(call.conversationId)?.tool(call.tool);
      void invocations.invoke(tool, call, (reply) => rpc.send({ id, ...reply }));
    } else if (method === "tool.cancel") {
      invocations.cancel(params as Cancel);
    } else if (method === "script.repair") {
      void this.#repair(params as RepairRequest).then((result) => rpc.send({ id, result }));
    } else if (id !== undefined) {
      rpc.send({ id, error: { code: -32601, message: `This client has no method ${method}.` } });
    }
  }
}
