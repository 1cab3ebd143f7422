import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Inspection, ToolSpec } from "./protocol.js";
import { inputJsonSchema, outputJsonSchema } from "./schemas.js";

export type Inspected = Inspection | void | Promise<Inspection | void>;

/** What the gate should know about a tool. Its functions get the input as JSON, as the gate judged it. */
export interface Declaration<Given = never, Output = never>
  extends Omit<ToolSpec, "name" | "inspect" | "undo" | "redo"> {
  /** Says what a call really does, before it is judged. It must change nothing. */
  inspect?: (input: Given, context: CallContext) => Inspected;
  /** Takes a call back. */
  undo?: (input: Given, output: Output, context: UndoContext) => unknown;
  /** Makes the change again after an Undo. To change the output that the next Undo gets, it returns `{output}`. */
  redo?: (input: Given, output: Output, context: UndoContext) => unknown;
}

/** A function, and what the gate should know about it. Each schema is a JSON Schema or a Standard Schema. */
export interface Tool<Input = never, Given = Input, Output = never> extends Declaration<Given, Output> {
  /** What scripts and the model call it. */
  name: string;
  /** Gets an input that fits `inputSchema`. What it returns must be JSON; what it throws becomes a `ToolError`. */
  run: (input: Input, context: ToolContext) => unknown;
}

export interface CallContext {
  conversationId: string;
  /** The same when a durable call is made again, so it serves as an idempotency key. */
  callId: string;
  /** Aborts on Stop, on a timeout, and when the connection ends. */
  signal: AbortSignal;
  /** The W3C parent for the tool's own spans. With OpenTelemetry's API installed it is already the active one. */
  traceparent?: string;
}

export interface ToolContext extends CallContext {
  /** Puts a question to the person. True if they allow it. */
  ask: (text: string) => Promise<boolean>;
  /** The request that began its job is gone: the job is detached or deferred, or began in another process. */
  late?: boolean;
}

export interface UndoContext extends CallContext {
  /** The person chose to replace later changes. Without it, throw if the record has changed since. */
  force: boolean;
}

/** A value as it comes back from JSON. */
type Json<T> = T extends { toJSON(): infer J } ? J : T extends object ? { [K in keyof T]: Json<T[K]> } : T;

/** Types a tool's functions from its Standard Schema, such as zod's. */
export function tool<Schema extends StandardSchemaV1, Output>(
  declared: Declaration<StandardSchemaV1.InferInput<Schema>, Json<Awaited<NoInfer<Output>>>> & {
    name: string;
    inputSchema: Schema;
    run: (input: StandardSchemaV1.InferOutput<Schema>, context: ToolContext) => Output;
  },
): Tool<StandardSchemaV1.InferOutput<Schema>, StandardSchemaV1.InferInput<Schema>, Json<Awaited<Output>>> {
  return declared;
}

export const FOR_THE_AI_SDK = "Give the AI SDK's tools to gatedTools, from sluicegate/ai.";

/** A tool as the host is told of it. */
export function specOf({ run, inspect, undo, redo, ...spec }: Tool): ToolSpec {
  if (typeof run !== "function") {
    const advice = "execute" in spec ? ` ${FOR_THE_AI_SDK}` : "";
    throw new TypeError(`The tool ${spec.name} needs a "run" function.${advice}`);
  }
  for (const [key, given] of Object.entries({ inspect, undo, redo })) {
    if (given !== undefined && typeof given !== "function") {
      throw new TypeError(`The ${key} of ${spec.name} must be a function.`);
    }
  }
  return {
    ...spec,
    inputSchema: inputJsonSchema(spec.name, spec.inputSchema),
    outputSchema: outputJsonSchema(spec.name, spec.outputSchema),
    inspect: inspect && true,
    undo: undo && true,
    redo: undo && !redo ? false : undefined,
  };
}
