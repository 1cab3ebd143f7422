import { messageOf, RetryAfter } from "./errors.js";
import type * as wire from "./protocol.js";
import { encode, type Message, type Rpc } from "./rpc.js";
import { parse } from "./schemas.js";
import type { Session } from "./session.js";
import type { CallContext, Tool } from "./tools.js";
import { joining } from "./trace.js";

const TOOL_FAILED = -32000;
const NO_SUCH_METHOD = -32601;
const ERROR_CHARS = 100_000;

/** The host's requests over one connection. A reply goes to that one: on a later one, its id would name another. */
export class Requests {
  readonly #running = new Map<AbortController, string>();
  /** The ids of the requests that were begun, and have no reply. */
  readonly #unanswered = new Set<Message["id"]>();
  #hasLeft = false;
  /** While the client closes: the replies that it keeps back, and what to call when no function is left running. */
  #closing?: { replies: { callId: string; text: string }[]; done(): void };

  constructor(
    private readonly rpc: Rpc,
    private readonly sessions: ReadonlyMap<string, Session>,
  ) {}

  serve({ id, method, params }: Message): void {
    if (this.rpc.ended || this.#hasLeft) return;
    const call = params as wire.Invoke;
    const session = this.sessions.get(call?.conversationId);
    const tool = session?.tool(call.tool);
    const caller = session?.callers.ofCall(call.toolUseId) ?? ((work: () => unknown) => work());
    if (method === "tool.invoke") {
      caller(() => this.#answer(id, call, tool?.effect !== "read", (context) => this.#invoke(tool, call, context)));
    } else if (method === "tool.inspect") {
      caller(() => this.#answer(id, call, false, (context) => inspect(tool, session, call, context)));
    } else if (method === "tool.undo") {
      const undoer = session?.callers.ofUndo() ?? caller;
      undoer(() => this.#answer(id, call, true, (context) => undo(tool, params as wire.UndoCall, context)));
    } else if (method === "model.infer") {
      const request = params as wire.Infer;
      caller(() => this.#answer(id, { ...call, tool: "infer" }, false, (context) => infer(session, request, context)));
    } else if (method === "tool.cancel") {
      for (const [controller, callId] of this.#running) if (callId === call.callId) controller.abort();
      // The host has stopped waiting for anything but this reply.
      for (const { callId, text } of this.#closing?.replies ?? []) if (callId === call.callId) this.rpc.write(text);
    } else if (method === "script.repair") {
      void repair(session, params as wire.RepairRequest).then((result) => this.rpc.write(encode({ id, result })));
    } else if (id !== undefined) {
      this.rpc.write(encode({ id, error: { code: NO_SUCH_METHOD, message: `This client has no method ${method}.` } }));
    }
  }

  cancelAll(): void {
    for (const controller of this.#running.keys()) controller.abort();
  }

  /**
   * Waits for the functions that are running, and gives the messages to send as the connection closes: their replies,
   * which would have brought more calls if they had gone sooner, and then word that nothing else was begun.
   */
  async finish(graceMs: number): Promise<string[]> {
    const replies: { callId: string; text: string }[] = [];
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((done) => {
      this.#closing = { replies, done };
      timer = setTimeout(done, graceMs);
      if (this.#running.size === 0 || this.rpc.ended) done();
      void this.rpc.closed.then(() => done());
    });
    clearTimeout(timer);
    this.#hasLeft = true;
    const leave = encode({ method: "backend.leave", params: { unanswered: [...this.#unanswered] } });
    return [...replies.map(({ text }) => text), leave];
  }

  async #answer(
    id: Message["id"],
    { conversationId, callId, tool, traceparent }: wire.Invoke,
    changes: boolean,
    work: (context: CallContext) => Promise<unknown>,
  ): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    const session = this.sessions.get(conversationId);
    this.#unanswered.add(id);
    const reply = (text: string) => {
      this.#unanswered.delete(id);
      if (this.#closing && !signal.aborted) this.#closing.replies.push({ callId, text });
      else this.rpc.write(text);
    };
    this.#running.set(controller, callId);
    if (session) session.runningFunctions++;
    try {
      const context = { conversationId, callId, signal, ...(traceparent && { traceparent }) };
      const result = await joining(traceparent, () => work(context));
      reply(encodeResult(id, result, { tool, changes, maxBytes: session?.maxMessageBytes }));
    } catch (error) {
      const data = error instanceof RetryAfter ? { retryAfter: error.seconds } : undefined;
      // An interrupted change may have happened all the same. Left unanswered, it is recorded as uncertain.
      if (signal.aborted && changes && !data) return;
      reply(encode({ id, error: { code: TOOL_FAILED, message: messageOf(error).slice(0, ERROR_CHARS), data } }));
    } finally {
      if (session) session.runningFunctions--;
      this.#running.delete(controller);
      if (this.#running.size === 0) this.#closing?.done();
    }
  }

  async #invoke(tool: Tool | undefined, call: wire.Invoke, context: CallContext): Promise<unknown> {
    if (!tool) throw new Error(`The backend no longer has ${call.tool}.`);
    const ask = async (text: string) => {
      return ((await this.rpc.request("tool.ask", { callId: call.callId, text })) as wire.PersonSaid).allowed;
    };
    const late = this.sessions.get(call.conversationId)?.callers.isLate(call.toolUseId);
    const input = await parse(tool.inputSchema, call.input);
    context.signal.throwIfAborted();
    return tool.run(input as never, { ...context, ask, ...(late && { late }) });
  }
}

/** A function's reply. If the result can't be sent, a read throws, and a change answers with the reason. */
function encodeResult(id: Message["id"], result: unknown, call: { tool: string; changes: boolean; maxBytes?: number }) {
  try {
    // JSON would drop these without a word, and leave a reply with no result.
    if (typeof result === "function" || typeof result === "symbol")
      throw new TypeError(`a ${typeof result} isn't JSON`);
    return encode({ id, result: result ?? null }, call.maxBytes);
  } catch (cause) {
    const lost = `${call.tool} ran, but its answer can't be sent: ${messageOf(cause)}`;
    // A change that is reported as failed would be made again. A read has nothing to show but its answer.
    if (!call.changes) throw new Error(lost, { cause });
    console.error(lost);
    return encode({ id, result: lost });
  }
}

async function inspect(tool: Tool | undefined, session: Session | undefined, call: wire.Invoke, context: CallContext) {
  const general = tool?.inspect && tool.effect === "read" ? undefined : session?.inspect;
  if (!tool?.inspect && !general) throw new Error(`The backend no longer has a function that inspects ${call.tool}.`);
  const [own, second] = await Promise.all([tool?.inspect?.(call.input as never, context), general?.(call, context)]);
  return combined(checked(own), checked(second));
}

function checked(inspection: wire.Inspection | void): wire.Inspection {
  const found = inspection ?? {};
  if (typeof found !== "object" || Array.isArray(found))
    throw new TypeError("An inspection must be an object, or nothing.");
  // JSON would turn it into null, which reads as no amount at all.
  if (!Number.isFinite(found.amount ?? 0)) throw new TypeError("An inspection's amount must be a finite number.");
  return found;
}

/** Neither of two inspections takes anything from the other. The first one's summary and answer win. */
function combined(first: wire.Inspection, second: wire.Inspection): wire.Inspection {
  const both = <T>(a: T | null | undefined, b: T | null | undefined, join: (a: T, b: T) => T) =>
    a != null && b != null ? join(a, b) : (a ?? b ?? undefined);
  // The host takes one role from an inspection, and dropping the other would let the wrong person say yes.
  if (first.role && second.role && first.role !== second.role) {
    return { refuse: `Its two inspections need different roles, ${first.role} and ${second.role}. Put one in a rule.` };
  }
  return {
    ...second,
    ...first,
    summary: first.summary ?? second.summary,
    answer: first.answer ?? second.answer,
    role: first.role ?? second.role,
    destinations: both(first.destinations, second.destinations, (a, b) => a.concat(b)),
    amount: both(first.amount, second.amount, Math.max),
    ask: both(first.ask, second.ask, (a, b) => `${a} ${b}`),
    refuse: both(first.refuse, second.refuse, (a, b) => `${a} ${b}`),
  };
}

async function undo(tool: Tool | undefined, call: wire.UndoCall, context: CallContext): Promise<wire.CallUndone> {
  if (!tool) throw new Error(`The backend no longer has ${call.tool}.`);
  if (!tool[call.direction]) throw new Error(`${call.tool} has no ${call.direction} function.`);
  const force = call.force ?? false;
  const result = await tool[call.direction]?.(call.input as never, call.output as never, { ...context, force });
  return { output: call.direction === "redo" ? (result as wire.CallUndone | undefined)?.output : undefined };
}

async function infer(session: Session | undefined, request: wire.Infer, context: CallContext): Promise<wire.Inferred> {
  if (!session?.model) throw new Error("The backend has no model function. Give `model` to `open` in each process.");
  const value = await session.model(request, context);
  if (value === undefined) throw new TypeError("The backend's model function returned nothing.");
  return { value };
}

async function repair(session: Session | undefined, failed: wire.RepairRequest): Promise<wire.Repaired> {
  try {
    const caller = session?.callers.ofCall(failed.toolUseId);
    const script = await caller?.(() => session?.repair?.(failed));
    return typeof script === "string" ? { script } : {};
  } catch (error) {
    console.error("A Sluicegate repair function failed:", error);
    return {};
  }
}
