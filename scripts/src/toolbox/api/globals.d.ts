/** Tells the person how far the script is. */
declare function progress(done: number, total?: number, label?: string): void;
/** Tells the person what is happening. The last note is the story's headline. */
declare function note(text: string): void;
/** The types of one tool or one server's tools, or with no name, every tool's name. */
declare function describe(name?: string): Promise<string>;
/** The tools that best match these words. */
declare function search(words: string): Promise<{ name: string; description: string; types: string }[]>;
/** Keeps JSON for this conversation's later runs. With no value, removes the key. */
declare function store(key: string, value?: unknown): Promise<void>;
/** What was stored under this key, or `undefined`. */
declare function load(key: string): Promise<any>;
/** Asks a model that has no tools, where the host has one. Gives text, or a value that fits the JSON Schema. */
declare function infer(prompt: string, options?: { schema?: object }): Promise<any>;

/** A call that failed, or that a rule refused. */
declare class ToolError extends Error {
  code: "refused" | "unknown_tool" | "invalid_input" | "failed";
  tool: string;
  step: number;
}

/** A call that the person said no to. */
declare class Declined extends Error {
  tool: string;
  step: number;
}

/** An answer that stays with the host until the run ends. Each query counts as a call. */
interface ResultRef {
  ref: string;
  kind: "text" | "csv" | "json" | "jsonl" | "workbook" | "binary";
  bytes: number;
  rows?: number;
  /** Each column of the table `data`, with what it holds. */
  schema?: Record<string, string>;
  /** A workbook's sheets. Each is a table of that name, and `data` is the first that holds one. */
  sheets?: string[];
  preview: string;
  /** `limit` lines, after skipping `offset`. */
  read(offset?: number, limit?: number): Promise<string>;
  /** `length` bytes, after skipping `offset`, as base64. */
  base64(offset?: number, length?: number): Promise<string>;
  grep(pattern: string | RegExp): Promise<{ line: number; text: string }[]>;
  jq(expr: string): Promise<unknown>;
  jsonpath(expr: string): Promise<unknown[]>;
  sql(query: string, options?: { decimal: "." | "," }): Promise<Record<string, string | number | null>[]>;
}
