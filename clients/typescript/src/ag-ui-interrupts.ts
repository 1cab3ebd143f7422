import type { Interrupt, ResumeEntry, RunAgentInput } from "@ag-ui/core";
import type { Conversation, HandleOptions } from "./conversation.js";
import type { ModelCall, ModelResult } from "./model.js";
import { type Answer, type Answerer, begin, parsePauseId, type Progress, resume } from "./pauses.js";

/** A model's call has a `result` for the model, or an `interrupt` to end the agent's run with. */
export type CallOutcome = { toolCallId: string } & (
  { result: ModelResult; interrupt?: undefined } | { interrupt: Interrupt; result?: undefined }
);

type Options = Omit<HandleOptions, "detachAfter">;

const ROWS = { type: "array", items: { type: "integer" } };
const RESPONSE_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, message: { type: "string" }, except: ROWS, include: ROWS },
  required: ["approved"],
};

/** As `conversation.handle`, but a question comes back as an interrupt while its job waits. */
export async function handleOrInterrupt(
  conversation: Conversation,
  call: ModelCall,
  options: Options = {},
): Promise<CallOutcome> {
  return outcomeOf(call, await begin(conversation, call, sender(conversation, call, options), options.signal));
}

/** Gives the answers in a run's `resume`, and rejoins their jobs. It passes over others' interrupts. */
export async function resumeInterrupts(
  conversation: Conversation,
  input: Pick<RunAgentInput, "messages" | "resume">,
  { by, roles, ...options }: Options & Answerer = {},
): Promise<CallOutcome[]> {
  const calls = input.messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  const answers = (input.resume ?? []).flatMap((entry) => {
    const ids = parsePauseId(entry.interruptId);
    if (!ids) return [];
    const called = calls.findLast(({ id }) => id === ids.toolUseId)?.function;
    if (!called) throw new TypeError(`The messages lack the tool call ${ids.toolUseId}, which an interrupt is about.`);
    const call = { id: ids.toolUseId, name: called.name, input: called.arguments };
    return { permissionId: ids.permissionId, call, answer: { ...answerOf(entry), by, roles } };
  });
  return Promise.all(
    answers.map(async (each) => {
      const send = sender(conversation, each.call, options);
      return outcomeOf(each.call, await resume(conversation, each, send, options.signal));
    }),
  );
}

function sender(conversation: Conversation, call: ModelCall, options: Options) {
  return (input: unknown) => conversation.handle({ ...call, input }, { ...options, detachAfter: 0 });
}

function answerOf({ interruptId, status, payload }: ResumeEntry): Answer {
  if (status !== "resolved") return { approved: false };
  const { approved, message, except, include, ...others } = (payload ?? {}) as Partial<Answer>;
  // A yes that came with an edit mustn't run the call unedited.
  if (typeof approved !== "boolean" || Object.keys(others).length > 0) {
    throw new TypeError(
      `The payload for ${interruptId} must be {approved: true or false, message?, except?, include?}.`,
    );
  }
  return { approved, message, except, include };
}

function outcomeOf({ id: toolCallId }: ModelCall, { result, pause }: Progress): CallOutcome {
  if (result) return { toolCallId, result };
  const { id, text, question } = pause;
  const interrupt: Interrupt = {
    id,
    reason: "tool_call",
    message: text,
    toolCallId,
    responseSchema: RESPONSE_SCHEMA,
    metadata: { question },
  };
  if (question.expiresAt) interrupt.expiresAt = new Date(question.expiresAt).toISOString();
  return { toolCallId, interrupt };
}
