import { AsyncLocalStorage } from "node:async_hooks";
import * as sdk from "ai";
import { asSchema, jsonSchema, type Tool, tool, type ToolSet } from "ai";
import { type Execution, type GatedCall, gatedCalls, type Output, outputOf } from "./ai-calls.js";
import { type Conversation, sessions } from "./conversation.js";
import { messageOf } from "./errors.js";
import { objectSchema } from "./formats.js";
import { corrected, resultOfCall } from "./model.js";
import { Offers } from "./offers.js";
import type { ToolDefinition } from "./protocol.js";
import { type ScriptToolOptions, Teller } from "./teller.js";
import type { Declaration, Tool as OwnTool } from "./tools.js";

export { type ApprovalDescriptor, type ApprovalOptions, streamWithApprovals } from "./ai-approvals.js";
export { inferWith } from "./ai-infer.js";
export type { ScriptDataPart, ScriptDataParts, ScriptToolOptions } from "./teller.js";

type Gated = Tool<unknown, Output>;
type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;

/** A model's call that is under way. */
interface Caller {
  name: string;
  tools: ToolSet;
  execution: Execution;
  /** No generation made it: it rejoins a job after an approval. */
  rejoins?: boolean;
  /** For a direct call that has returned: what its tool's own `toModelOutput` makes of the answer. */
  show?: () => ModelOutput | PromiseLike<ModelOutput>;
}

export interface GatedToolsOptions extends ScriptToolOptions {
  /**
   * The request's `toolApproval`, or `{}` if it has none. Scripts can't call the tools that it covers. Version 7 tells a
   * tool nothing of it, so there a script can call none of them until this is given.
   */
  toolApproval?: object;
  /**
   * Adds to the second argument of a tool's `execute` when its generation is gone, as after a late yes. Give the
   * tool's context here: `experimental_context` in version 6, and `context` in version 7.
   */
  lateOptions?: (name: string) => object | Promise<object>;
}

/** What a model's call through the gate can reach. */
interface Reach {
  tools: ToolSet;
  /** The names that a script may not call. */
  withheld: () => string[];
  offers?: Offers;
}

/** Version 7, which has `toolApproval`, brought this function too. */
const HAS_TOOL_APPROVAL = "isStepCount" in sdk;

/** What the SDK itself acts on, for a direct call. */
const KEPT = ["needsApproval", "contextSchema", "description", "title", "inputExamples", "providerOptions", "metadata"];

/** A tool runs in the context of the model's call that caused it, so this finds that call's tools and options. */
const caller = new AsyncLocalStorage<Caller | undefined>();

/** `run_script` as a Vercel AI SDK tool. Aborting the generation stops the run. */
export function scriptTool(conversation: Conversation, options: ScriptToolOptions = {}): Gated {
  const definition = conversation.definitions.find(({ name }) => name === "run_script");
  if (!definition) throw new Error(`The conversation ${conversation.id} doesn't offer run_script.`);
  return throughGate(conversation, definition, { tools: {}, withheld: () => [] }, options);
}

/**
 * Puts the AI SDK's tools behind a conversation's gate, and adds `run_script` and the conversation's other tools.
 * `declarations` says by name what each tool does. One that is left out is judged as strictly as any can be.
 */
export async function gatedTools<Tools extends ToolSet>(
  conversation: Conversation,
  tools: Tools,
  declarations: { [Name in keyof Tools]?: Declaration } = {},
  options: GatedToolsOptions = {},
): Promise<Record<string, Gated>> {
  const unknown = Object.keys(declarations).find((name) => !Object.hasOwn(tools, name));
  if (unknown) throw new TypeError(`There is no tool named ${unknown}. There are ${Object.keys(tools).join(", ")}.`);
  const session = sessions.get(conversation)!;
  const { toolApproval } = options;
  const needsApproval = (name: string) =>
    !declarations[name]?.scriptable &&
    (toolApproval ? typeof toolApproval === "function" || Object.hasOwn(toolApproval, name) : HAS_TOOL_APPROVAL);
  if (HAS_TOOL_APPROVAL && !toolApproval) {
    process.emitWarning(
      "Scripts can't call the tools of gatedTools, since the request's toolApproval may guard them. " +
        "Give it in the fourth argument, or { toolApproval: {} } if there is none.",
    );
  }
  const own = await Promise.all(
    Object.keys(tools).map((name) => {
      const declared = { ...declarations[name], ...(needsApproval(name) && { scriptable: false }) };
      return adopted(name, tools[name] as Tool, declared, options);
    }),
  );
  // Late calls run in this context, and mustn't be taken for those of an outer agent's call.
  await caller.run(undefined, () => session.adopt(own));

  const others = conversation.definitions.filter(({ name }) => !session.adopted.has(name));
  // The host leaves to scripts what would make a provider refuse the request.
  const offered = own.filter(({ name }) => conversation.definitions.some((each) => each.name === name));
  const names = [...others, ...offered].map(({ name }) => name);
  const offers = new Offers();
  const withheld = () => {
    const inactive = names.filter((name) => !offers.has(name));
    // A list of active tools can't have named one that is left to scripts.
    const isOutOfReach = (name: string) => !Object.hasOwn(tools, name) || (inactive.length > 0 && !offers.has(name));
    return [...new Set([...inactive, ...names.filter(needsApproval), ...[...session.adopted].filter(isOutOfReach)])];
  };
  const gated = [...others, ...offered].map(({ name, description, inputSchema }) => {
    const definition = { name, description: description ?? "", inputSchema };
    const outer = throughGate(conversation, definition, { tools, withheld, offers }, options);
    const kept = Object.entries(tools[name] ?? {}).filter(([key]) => KEPT.includes(key));
    return [name, { ...outer, ...Object.fromEntries(kept) }] as const;
  });
  return Object.fromEntries(gated);
}

/** One of the AI SDK's tools, as a tool of the backend's. */
async function adopted(
  name: string,
  original: Tool,
  declared: Declaration,
  { lateOptions }: GatedToolsOptions,
): Promise<OwnTool<unknown, never>> {
  /** Takes the place of a model's call that has returned, or that an earlier process made. */
  const lateCaller = async (toolCallId: string): Promise<Caller> => {
    const execution = { messages: [], ...(await lateOptions?.(name)), toolCallId };
    return { name: "run_script", tools: { [name]: original }, execution };
  };
  if (!original.execute) {
    throw new TypeError(
      `The gate can't see the calls of ${name}, which has no execute function. ` +
        "Add it to the gated tools afterwards, and report what it reads with conversation.taint.",
    );
  }
  return {
    name,
    description: typeof original.description === "string" ? original.description : undefined,
    inputSchema: await asSchema(original.inputSchema).jsonSchema,
    outputSchema: original.outputSchema && (await asSchema(original.outputSchema).jsonSchema),
    // The SDK asks for its own approval, and gives a tool its own context, only for the model's calls.
    scriptable: original.needsApproval || "contextSchema" in original ? false : undefined,
    ...declared,
    async run(given, { callId, signal, late }) {
      const cause = caller.getStore() ?? (late ? await lateCaller(callId) : undefined);
      const called = cause?.tools[name];
      if (!cause || !called?.execute) {
        throw new Error(`${name} didn't run: only a generation that has it can call it.`);
      }
      const parsed = (await asSchema(called.inputSchema).validate?.(given)) ?? { success: true, value: given };
      if (!parsed.success) throw new Error(`The input isn't valid. ${parsed.error.message}`);
      const [input, isDirect] = [parsed.value as unknown, cause.name === name];
      const toolCallId = isDirect ? cause.execution.toolCallId : callId;
      const execution = { ...cause.execution, ...(cause.rejoins && (await lateOptions?.(name))) };
      const output = await lastOf(called.execute(input, { ...execution, toolCallId, abortSignal: signal }));
      if (isDirect && called.toModelOutput) cause.show = () => called.toModelOutput!({ toolCallId, input, output });
      return output;
    },
  };
}

/** A tool may stream its results, of which the last is the answer. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (const each of result as AsyncIterable<unknown>) last = each;
  return last;
}

/** A tool's own output for the model, within the bounds of any direct call's. */
async function resultOfShown(name: string, show: NonNullable<Caller["show"]>) {
  try {
    const shown = await show();
    const value = shown.type === "content" ? shown.value.map(asBlock) : "value" in shown ? shown.value : shown.reason;
    return resultOfCall({ ok: !/^error|denied/.test(shown.type), value });
  } catch (error) {
    // A change that is reported as failed would be made again.
    return { ok: true, text: `${name} ran, but its answer can't be shown: ${messageOf(error)}` };
  }
}

function asBlock(part: object): unknown {
  const { text, mediaType, data } = part as { text?: string; mediaType?: string; data?: string | { data?: unknown } };
  // Version 7 wraps a file's data, which may be bytes.
  const inner = typeof data === "object" ? data.data : data;
  if (!mediaType?.startsWith("image/") || inner === undefined) return text ?? part;
  const base64 = typeof inner === "string" ? inner : Buffer.from(inner as Uint8Array).toString("base64");
  return { type: "image", data: base64, mimeType: mediaType };
}

function throughGate(
  conversation: Conversation,
  { name, description, inputSchema }: ToolDefinition,
  { tools, withheld, offers }: Reach,
  { writer, detachAfter }: ScriptToolOptions,
): Gated {
  const plain: object = objectSchema(inputSchema);
  // It has no validator, because the gate must judge the model's own JSON.
  const schema = jsonSchema<unknown>(plain);
  if (offers) Object.defineProperty(schema, "jsonSchema", { get: () => offers.schemaFor(name, plain) });
  const call: GatedCall = async (input, execution, { rejoins, ...waiting }) => {
    const { toolCallId: id, abortSignal: signal } = execution;
    const teller = writer && name === "run_script" ? new Teller(conversation, id, writer) : undefined;
    try {
      const options = { ...waiting, signal, withheld: name === "run_script" ? withheld() : undefined };
      const cause: Caller = { name, tools, execution, rejoins };
      const result = await caller.run(cause, () => conversation.handle({ id, name, input }, options));
      const { ok, run, detached, correction } = result;
      if (ok && !detached && cause.show) return corrected(await resultOfShown(name, cause.show), correction);
      await teller?.told;
      // A repeated call joins a run that may be over, and then no events come.
      if (run && !teller?.runId) writer?.write({ type: "data-script-run", id: run.runId, data: run });
      return result;
    } finally {
      teller?.unlisten();
    }
  };
  const execute = async (input: unknown, execution: Execution) =>
    outputOf(await call(input, execution, { detachAfter }));
  gatedCalls.set(execute, call);
  return tool({
    description,
    inputSchema: schema,
    // Strict mode has no optional arguments.
    strict: false,
    execute,
    toModelOutput({ output: { ok, text, images } }) {
      if (!images) return { type: ok ? "text" : "error-text", value: text };
      const parts = images.map(({ data, mimeType }) => ({ type: "image-data" as const, data, mediaType: mimeType }));
      return { type: "content", value: [{ type: "text", text }, ...parts] };
    },
  });
}
