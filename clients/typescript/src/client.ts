import { Conversation } from "./conversation.js";
import { type ConnectionClosed, RpcError } from "./errors.js";
import type { Cancel, Event, Invoke, Repaired, RepairRequest } from "./protocol.js";
import { type Message, Rpc } from "./rpc.js";
import { type OpenOptions, Session } from "./session.js";
import { Invocations } from "./tools.js";
import { type ConnectOptions, type Dial, overStdio, overWebSocket, type StartOptions } from "./transport.js";

/** One connection to a host. It serves any number of conversations at once. */
export class Sluicegate {
  /** Resolves, with the reason, once the connection has ended. */
  readonly closed: Promise<ConnectionClosed>;
  readonly #rpc: Rpc;
  readonly #invocations = new Invocations();
  readonly #sessions = new Map<string, Session>();

  /** Starts the binary as a child process. */
  static async start(options: StartOptions = {}): Promise<Sluicegate> {
    return new Sluicegate(overStdio(options)).#ready();
  }

  /** Connects to `sluicegate serve --listen`. */
  static async connect(url: string | URL, options: ConnectOptions = {}): Promise<Sluicegate> {
    return new Sluicegate(overWebSocket(url, options)).#ready();
  }

  private constructor(dial: Dial) {
    this.#rpc = new Rpc(dial, (message) => this.#serve(message));
    this.closed = this.#rpc.closed.then((reason) => {
      this.#invocations.cancelAll();
      for (const session of this.#sessions.values()) session.end(reason);
      return reason;
    });
  }

  /** Opens a conversation. Opening it again changes what is given and keeps the rest. */
  async open(id: string, options: OpenOptions = {}): Promise<Conversation> {
    const session = this.#sessions.get(id) ?? new Session(id, this.#rpc, () => this.#sessions.delete(id));
    this.#sessions.set(id, session);
    await session.open(options);
    return new Conversation(session);
  }

  /** Ends the connection, and waits for the host to exit if `start` started it. */
  async close(): Promise<void> {
    this.#rpc.close();
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #ready(): Promise<this> {
    // The host has no such method, but its refusal shows that it is up.
    await this.#rpc.request("ping", {}).catch((error: unknown) => {
      if (!(error instanceof RpcError)) throw error;
    });
    return this;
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

  #serve({ id, method, params }: Message): void {
    if (method === "event") {
      const event = params as Event;
      this.#sessions.get(event.conversationId)?.publish(event);
    } else if (method === "tool.invoke") {
      const call = params as Invoke;
      const tool = this.#sessions.get(call.conversationId)?.tool(call.tool);
      void this.#invocations.invoke(tool, call, (reply) => this.#rpc.send({ id, ...reply }));
    } else if (method === "tool.cancel") {
      this.#invocations.cancel(params as Cancel);
    } else if (method === "script.repair") {
      void this.#repair(params as RepairRequest).then((result) => this.#rpc.send({ id, result }));
    } else if (id !== undefined) {
      this.#rpc.send({ id, error: { code: -32601, message: `This client has no method ${method}.` } });
    }
  }
}
