import { EventEmitter, once, setMaxListeners } from "node:events";
import { Backoff } from "./backoff.js";
import { ConnectionClosed, Refused } from "./errors.js";
import type { Rpc } from "./rpc.js";

export interface ReconnectOptions {
  /** Whether to connect again, or start the host again, when it is lost. By default, once a conversation is durable. */
  reconnect?: boolean;
  /** How long to keep trying each time. 600 by default. */
  reconnectSeconds?: number;
}

/** A connection that ends sooner than this doesn't reset the back-off, so a host that keeps dying isn't hammered. */
const STEADY_MS = 5_000;

/** The connection to a host, and each one that replaces it. */
export class Link {
  /** The last connection that came up. It may have ended since. */
  rpc: Rpc;
  /** Resolves, with the reason, once there will be no more connections. */
  readonly closed: Promise<ConnectionClosed>;
  readonly patienceMs: number;
  /** The client is waiting for its functions before it closes, so no run or call may start. */
  isClosing = false;
  #reconnect?: boolean;
  #newest: Rpc;
  readonly #ending = new AbortController();
  readonly #news = new EventEmitter().setMaxListeners(0);

  /** `resume` is told of each connection after the first. */
  constructor(
    private readonly connect: () => Rpc,
    private readonly resume: (rpc: Rpc) => void,
    { reconnect, reconnectSeconds = 600 }: ReconnectOptions,
  ) {
    if (!(reconnectSeconds > 0)) throw new TypeError("reconnectSeconds must be more than 0.");
    this.patienceMs = reconnectSeconds * 1000;
    this.#reconnect = reconnect;
    // Every conversation may be pausing on it at once.
    setMaxListeners(0, this.signal);
    this.rpc = this.#newest = connect();
    this.closed = this.#keepUp();
  }

  /** Aborts, with the reason, when the client is closed or gives up. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  get reconnects(): boolean {
    return this.#reconnect === true;
  }

  reconnectByDefault(): void {
    this.#reconnect ??= true;
  }

  /** A host that was never there is a mistake in the options, so the first connection gets one try. */
  async ready(): Promise<void> {
    await this.rpc.request("ping", {}).catch((error: unknown) => {
      this.close();
      throw error;
    });
  }

  /** Waits out a lost connection. It is for requests that can be sent twice, and need no open conversation. */
  async request(method: string, params: object): Promise<unknown> {
    for (;;) {
      this.signal.throwIfAborted();
      const { rpc } = this;
      try {
        return await rpc.request(method, params);
      } catch (error) {
        if (!(error instanceof ConnectionClosed)) throw error;
      }
      if (this.rpc === rpc) await once(this.#news, "up", { signal: this.signal }).catch(() => {});
    }
  }

  close(replies?: string[]): void {
    this.#ending.abort(new ConnectionClosed("This client was closed."));
    this.#newest.close(replies);
  }

  async #keepUp(): Promise<ConnectionClosed> {
    let backoff = new Backoff();
    while (!this.signal.aborted) {
      const since = performance.now();
      const lost = await this.rpc.closed;
      if (performance.now() - since > STEADY_MS) backoff = new Backoff();
      if (this.reconnects) await this.#replace(backoff);
      else this.#ending.abort(lost);
    }
    await this.#newest.closed;
    return this.signal.reason as ConnectionClosed;
  }

  async #replace(backoff: Backoff): Promise<void> {
    const deadline = performance.now() + this.patienceMs;
    while (!this.signal.aborted) {
      await backoff.pause(this.signal);
      if (this.signal.aborted) return;
      try {
        this.#newest = this.connect();
        await this.#newest.request("ping", {});
        this.rpc = this.#newest;
        this.resume(this.rpc);
        return void this.#news.emit("up");
      } catch (cause) {
        this.#newest.close();
        if (cause instanceof Refused) this.#ending.abort(cause);
        if (performance.now() < deadline) continue;
        const why = `The host didn't come back within ${this.patienceMs / 1000} s. ${(cause as Error).message}`;
        this.#ending.abort(new ConnectionClosed(why, { cause }));
      }
    }
  }
}
