import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "./errors.js";

const target = "draft-2020-12";
const warned = new WeakSet<object>();

function standardOf(schema: unknown): Partial<StandardSchemaV1.Props & StandardJSONSchemaV1.Props> | undefined {
  return (schema as Partial<StandardSchemaV1> | null | undefined)?.["~standard"];
}

/** An input's schema as the host takes it. */
export function inputJsonSchema(tool: string, schema: unknown): unknown {
  const standard = standardOf(schema);
  if (!standard) return plain(tool, schema);
  if (!standard.jsonSchema) {
    if (!warned.has(schema as object)) {
      warned.add(schema as object);
      process.emitWarning(
        `The ${standard.vendor} schema of ${tool} has no JSON Schema form. Inputs are checked, but the model isn't ` +
          "told what they are. Use a Standard JSON Schema, such as zod 4's or Valibot's toStandardJsonSchema.",
      );
    }
    return { type: "object" };
  }
  try {
    return { ...standard.jsonSchema.input({ target }) };
  } catch (cause) {
    throw new TypeError(`The inputSchema of ${tool} has no JSON Schema form: ${messageOf(cause)}`, { cause });
  }
}

/** An answer's schema is only a hint, so a part that JSON Schema can't express, such as a date, stands for any value. */
export function outputJsonSchema(tool: string, schema: unknown): unknown {
  const standard = standardOf(schema);
  if (!standard) return plain(tool, schema);
  try {
    return (
      standard.jsonSchema && { ...standard.jsonSchema.output({ target, libraryOptions: { unrepresentable: "any" } }) }
    );
  } catch {
    return undefined;
  }
}

/** The input as a Standard Schema gives it. The host has checked a JSON Schema. */
export async function parse(schema: unknown, input: unknown): Promise<unknown> {
  const standard = standardOf(schema);
  if (!standard?.validate) return input;
  const result = await standard.validate(input);
  if (!result.issues) return result.value;
  const faults = result.issues.map(({ path = [], message }) => {
    const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
    return `${keys.join(".") || "input"}: ${message}`;
  });
  throw new Error(`The input isn't valid. ${faults.join("; ")}`);
}

/** A library's objects would be read as a JSON Schema with unknown keywords, which checks nothing. */
function plain(tool: string, schema: unknown): unknown {
  const isShape = Object.values(schema ?? {}).some((part) => standardOf(part));
  if (isShape || typeof schema === "function" || Symbol.for("vercel.ai.schema") in Object(schema)) {
    throw new TypeError(
      `A schema of ${tool} is neither a JSON Schema nor a Standard Schema. Wrap a shape, as in z.object(shape), ` +
        "and give the AI SDK's tools to gatedTools.",
    );
  }
  return schema;
}
