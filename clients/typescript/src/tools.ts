import { messageOf } from "./errors.js";
import type { Cancel, Invoke, ToolSpec } from "./protocol.js";
import type { Message } from "./rpc.js";

/** A function, and what the gate should know about it. */
export interface Tool<Input = never> extends ToolSpec {
  /** Gets an input that fits `inputSchema`. What it returns must be JSON; what it throws becomes a `ToolError`. */
  run: (input: Input, context: ToolContext) => unknown;
}

export interface ToolContext {
  conversationId: string;
  /** The same when a durable call is made again, so it serves as an idempotency key. */
  callId: string;
  /** Aborts on Stop, on a timeout, and when the connection ends. */
  signal: AbortSignal;
}

const TOOL_FAILED = -32000;

/** The calls that the host has asked for over one connection. */
export class Invocations {
  readonly #running = new Map<string, AbortController>();

  async invoke(tool: Tool | undefined, call: Invoke, reply: (message: Message) => void): Promise<void> {
    const { conversationId, callId } = call;
    const controller = new AbortController();
    this.#running.set(callId, controller);
    let result: unknown;
    try {
      if (!tool) throw new Error(`The backend no longer has ${call.tool}.`);
      result = await tool.run(call.input as never, { conversationId, callId, signal: controller.signal });
    } catch (error) {
      // An interrupted change may have happened all the same. Left unanswered, it is recorded as uncertain.
      if (controller.signal.aborted && tool?.effect !== "read") return;
      return reply({ error: { code: TOOL_FAILED, message: messageOf(error) } });
    } finally {
      this.#running.delete(callId);
    }
    try {
      reply({ result: result ?? null });
    } catch (error) {
      reply({
        error: { code: TOOL_FAILED, message: `${call.tool} ran, but its answer can't be sent: ${messageOf(error)}` },
      });
    }
  }

  cancel({ callId }: Cancel): void {
    this.#running.get(callId)?.abort();
  }

  cancelAll(): void {
    for (const controller of this.#running.values()) controller.abort();
  }
}
