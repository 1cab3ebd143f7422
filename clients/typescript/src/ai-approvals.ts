// Questions as the AI SDK's own tool approvals.
//
// The SDK asks for an approval before a tool runs, and only once. A job asks when it is under way, and may ask again.
// So the approval is written to the UI stream in place of the tool's output, and its response is taken out of the
// history before the SDK sees it.
import { convertToModelMessages, getToolName, isToolUIPart, stepCountIs } from "ai";
import type { ModelMessage, StopCondition, ToolSet, UIMessage, UIMessageChunk } from "ai";
import { type Execution, gatedCalls, type Output, outputOf } from "./ai-calls.js";
import type { Conversation } from "./conversation.js";
import { RpcError } from "./errors.js";
import { type Answer, type Answerer, begin, parsePauseId, type Pause, respond, resume } from "./pauses.js";
import type { ScriptRun } from "./protocol.js";

/** The `approval.descriptor` of a tool's part. */
export type ApprovalDescriptor = Omit<Pause, "id">;

export interface ApprovalOptions extends Answerer {
  /** The writer of `createUIMessageStream`. Give that the same messages, as `originalMessages`. */
  writer: { write(chunk: never): void };
  /** The chat so far, with any responses to approvals. */
  messages: UIMessage[];
  /** From `gatedTools` or `scriptTool`, with any others. */
  tools: ToolSet;
  /** As for `streamText`: one step by default. */
  stopWhen?: StopCondition<ToolSet> | StopCondition<ToolSet>[];
  abortSignal?: AbortSignal;
}

/** What `streamText` has to be given, unchanged. */
interface Request {
  messages: ModelMessage[];
  tools: ToolSet;
  stopWhen: StopCondition<ToolSet>[];
  abortSignal?: AbortSignal;
}

type Part = UIMessage["parts"][number];
type Asked = NonNullable<ReturnType<typeof askedIn>>;

const STILL_WAITING: Output = {
  ok: true,
  detached: true,
  text: "This job stopped to ask the person. Don't run it again. You are told separately how it ends.",
};

/**
 * Writes one response, which ends at any question with an approval request. If the messages answer one, it first
 * rejoins that job. `generate` is called once no job of the last message waits. `waiting` says that one does.
 */
export async function streamWithApprovals(
  conversation: Conversation,
  options: ApprovalOptions,
  generate: (request: Request) => { toUIMessageStream(): AsyncIterable<UIMessageChunk> },
): Promise<{ waiting: boolean }> {
  const { tools, abortSignal } = options;
  const history = await answeredHistory(conversation, options);
  if (!history) return { waiting: true };

  const pauses = new Map<string, Pause>();
  const generation = generate({
    messages: await convertToModelMessages(history, { tools }),
    tools: pausing(conversation, tools, pauses),
    stopWhen: [() => pauses.size > 0, options.stopWhen ?? stepCountIs(1)].flat(),
    abortSignal,
  });
  for await (const chunk of generation.toUIMessageStream()) {
    const pause = chunk.type === "tool-output-available" && pauses.get(chunk.toolCallId);
    write(options, pause ? approvalRequest(chunk.toolCallId, pause) : chunk);
  }
  return { waiting: pauses.size > 0 };
}

/** The tools, of which each gated one returns at a question and notes it in `pauses`. */
function pausing(conversation: Conversation, tools: ToolSet, pauses: Map<string, Pause>): ToolSet {
  const entries = Object.entries(tools).map(([name, tool]) => {
    const gated = tool.execute && gatedCalls.get(tool.execute);
    if (!gated) return [name, tool];
    const execute = async (input: unknown, execution: Execution) => {
      const { toolCallId: id, abortSignal } = execution;
      const send = (given: unknown) => gated(given, execution, { detachAfter: 0 });
      const { result, pause } = await begin(conversation, { id, name, input }, send, abortSignal);
      if (result) return outputOf(result);
      pauses.set(id, pause);
      return STILL_WAITING;
    };
    return [name, { ...tool, execute }];
  });
  return Object.fromEntries(entries) as ToolSet;
}

/** Gives the answers in the messages, and puts an output in the place of each approval. Nothing if a job asks again. */
async function answeredHistory(conversation: Conversation, options: ApprovalOptions) {
  const history: UIMessage[] = [];
  for (const message of options.messages) {
    const isLast = message === options.messages.at(-1);
    const answering = message.parts.map(async (part) => {
      const asked = askedIn(part, options);
      if (!asked) return part;
      let output: Output | undefined;
      if (asked.isDenied) output = deniedOutput(message, asked);
      else if (isLast) output = await rejoin(conversation, asked, options);
      else output = await answerLate(conversation, asked);
      return output && ({ ...part, state: "output-available", output, approval: undefined } as Part);
    });
    const parts = await Promise.all(answering);
    if (!parts.every((part) => part !== undefined)) return undefined;
    history.push({ ...message, parts });
  }
  return history;
}

/** What a part says, if it is a call that asked through this adapter and has no output. */
function askedIn(part: Part, { by, roles }: Answerer) {
  if (!isToolUIPart(part) || !part.approval || part.state === "output-available" || part.state === "output-error")
    return;
  const ids = parsePauseId(part.approval.id);
  if (!ids) return;
  if (ids.toolUseId !== part.toolCallId) throw new TypeError(`The approval of ${part.toolCallId} is another call's.`);
  const { approved, reason } = part.approval;
  const answer: Answer | undefined =
    typeof approved === "boolean" ? { approved, message: reason, by, roles } : undefined;
  const call = { id: part.toolCallId, name: getToolName(part), input: part.input };
  return { permissionId: ids.permissionId, call, answer, isDenied: part.state === "output-denied" };
}

/** Follows a job of the last message, and writes its output or its next question. */
async function rejoin(conversation: Conversation, asked: Asked, options: ApprovalOptions): Promise<Output | undefined> {
  const { id: toolCallId, name } = asked.call;
  const { abortSignal, tools } = options;
  const execute = tools[name]?.execute;
  const gated = execute && gatedCalls.get(execute);
  if (!gated) throw new TypeError(`An approval is for ${name}, which isn't among the gated tools.`);
  const execution = { toolCallId, messages: [], abortSignal };
  const send = (input: unknown) => gated(input, execution, { detachAfter: 0, rejoins: true });
  const isOpen = () => conversation.questions.some(({ permissionId }) => permissionId === asked.permissionId);
  const isNo = asked.answer?.approved === false && isOpen();

  const { result, pause } = await resume(conversation, asked, send, abortSignal).catch(async (error: unknown) => {
    // The answer was refused, as for a role that it lacks, so the buttons come back.
    const again = isOpen() && (await resume(conversation, { ...asked, answer: undefined }, send, abortSignal));
    if (again && again.pause) write(options, approvalRequest(toolCallId, again.pause));
    throw error;
  });
  if (pause) return void write(options, approvalRequest(toolCallId, pause));
  const output = outputOf(result);
  if (result.run) write(options, { type: "data-script-run", id: result.run.runId, data: result.run });
  // A no that came after someone else's yes has denied nothing.
  const isDenied = isNo || (asked.answer?.approved === false && !result.ok);
  if (isDenied) write(options, { type: "tool-output-denied", toolCallId });
  else write(options, { type: "tool-output-available", toolCallId, output });
  return output;
}

/** The chat has moved on from this approval, so a turn's `updates` tell the model how its job ends. */
async function answerLate(conversation: Conversation, { permissionId, answer }: Asked): Promise<Output> {
  const question = conversation.questions.find((each) => each.permissionId === permissionId);
  if (!question || !answer) return STILL_WAITING;
  // Whoever sends this request may not be who answered, so the answer doesn't get their roles.
  await respond(conversation, question, { ...answer, by: undefined, roles: undefined }).catch((error: unknown) => {
    // It stays in the history, and mustn't fail every later request.
    if (!(error instanceof RpcError && error.code === RpcError.FORBIDDEN)) throw error;
  });
  return STILL_WAITING;
}

/** A denied part has no output, but its run may have made changes before the no. The run's own part says which. */
function deniedOutput({ parts }: UIMessage, { call, answer }: Asked): Output {
  const runs = parts.flatMap((part) => (part.type === "data-script-run" ? (part.data as ScriptRun) : []));
  const run = runs.find(({ toolUseId }) => toolUseId === call.id);
  return { ok: run?.state === "done", text: run?.result ?? `The person said no. ${answer?.message ?? ""}`.trim() };
}

function approvalRequest(toolCallId: string, { id, ...descriptor }: Pause): UIMessageChunk {
  // Version 7 shows `reason` as the approval's `requestReason`.
  const shown = { approvalDescriptor: descriptor, reason: descriptor.text };
  return { type: "tool-approval-request", approvalId: id, toolCallId, ...shown };
}

function write({ writer }: ApprovalOptions, chunk: UIMessageChunk): void {
  writer.write(chunk as never);
}
