import { ConnectionClosed, RpcError } from "./errors.js";
import { hasLongNumber, parseExactly, stringifyExactly } from "./json.js";
import type { Dial, Transport } from "./transport.js";

export interface Message {
  id?: number | string | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: { parked?: boolean; retryAfter?: number } };
}

/** The size of message that every host accepts. */
export const MESSAGE_BYTES = 16 * 1024 * 1024;

/** JSON-RPC 2.0 over one transport. */
export class Rpc {
  readonly closed: Promise<ConnectionClosed>;
  readonly #transport: Transport;
  readonly #waiting = new Map<Message["id"], { resolve(result: unknown): void; reject(error: Error): void }>();
  #lastId = 0;
  #ended?: ConnectionClosed;

  /** `serve` gets the host's own requests and notifications. */
  constructor(dial: Dial, serve: (message: Message) => void) {
    this.#transport = dial((text) => {
      const message = this.#parse(text);
      if (message?.method !== undefined) serve(message);
      else if (message) this.#settle(message);
    });
    this.closed = this.#transport.closed.then((reason) => {
      this.#ended ??= reason;
      for (const request of this.#waiting.values()) request.reject(this.#ended);
      this.#waiting.clear();
      return this.#ended;
    });
  }

  get ended(): boolean {
    return this.#ended !== undefined;
  }

  request(method: string, params: object, maxBytes?: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      const id = ++this.#lastId;
      this.write(encode({ id, method, params }, maxBytes));
      this.#waiting.set(id, { resolve, reject });
    });
  }

  write(text: string): void {
    if (!this.#ended) this.#transport.send(text);
  }

  /** `replies` go with the end, as one batch if they fit in a message. */
  close(replies: string[] = [], why = "This client was closed."): void {
    if (this.#ended) return;
    const batch = `[${replies.join()}]`;
    const isBatched = replies.length > 0 && Buffer.byteLength(batch) <= MESSAGE_BYTES;
    if (!isBatched) for (const reply of replies) this.write(reply);
    this.#ended = new ConnectionClosed(why);
    this.#transport.close(isBatched ? batch : undefined);
  }

  #parse(text: string): Message | undefined {
    try {
      return parseMessage(text);
    } catch {
      this.close([], `The other end isn't Sluicegate. It sent ${JSON.stringify(text.slice(0, 200))}.`);
      return undefined;
    }
  }

  #settle({ id, result, error }: Message): void {
    const request = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (error) request?.reject(new RpcError(error.code, error.message, error.data?.parked === true));
    else request?.resolve(result);
  }
}

/** Throws if the message isn't JSON, or is longer than `maxBytes`. */
export function encode(message: Message, maxBytes = Infinity): string {
  const text = stringifyExactly({ jsonrpc: "2.0", ...message });
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxBytes) return text;
  const why = `The message is too large: ${bytes} bytes, and the limit is ${maxBytes}.`;
  throw new RpcError(RpcError.INVALID_REQUEST, why);
}

/** A tool's input and a result's `value` keep their digits. Events don't, since backends pass those on as JSON. */
function parseMessage(text: string): Message {
  const message = JSON.parse(text) as Message;
  const result = message.result as { value?: unknown } | undefined;
  const isForTool = message.method?.startsWith("tool.");
  if (!(isForTool || result?.value !== undefined) || !hasLongNumber(text)) return message;
  const exact = parseExactly(text) as Message;
  return isForTool ? exact : { ...message, result: { ...result, value: (exact.result as typeof result)?.value } };
}
