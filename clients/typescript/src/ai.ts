import { jsonSchema, type Tool, tool } from "ai";
import type { Conversation } from "./conversation.js";
import { type Pieces, Story } from "./story.js";

/** The data parts of a run, for `UIMessage<Metadata, ScriptDataParts>`. */
export type ScriptDataParts = { [K in keyof Pieces as `script-${K}`]: Pieces[K] };

export type ScriptDataPart = {
  [K in keyof ScriptDataParts]: { type: `data-${K}`; id: string; data: ScriptDataParts[K] };
}[keyof ScriptDataParts];

export interface ScriptToolOptions {
  /** The writer of `createUIMessageStream`, which gets the run's story. */
  writer?: { write(part: ScriptDataPart): void };
}

/** `run_script` as a Vercel AI SDK tool. Aborting the generation stops the run. */
export function scriptTool(
  conversation: Conversation,
  { writer }: ScriptToolOptions = {},
): Tool<unknown, { ok: boolean; text: string }> {
  const definition = conversation.definitions.find(({ name }) => name === "run_script");
  if (!definition) throw new Error(`The conversation ${conversation.id} doesn't offer run_script.`);

  return tool({
    description: definition.description,
    inputSchema: jsonSchema<unknown>(definition.inputSchema as object),
    async execute(input, { toolCallId: id, abortSignal: signal }) {
      const story = new Story();
      let runId: string | undefined;
      const unlisten = conversation.onEvent((event) => {
        if (event.type === "script.run" && event.toolUseId === id) runId = event.runId;
        const piece = story.apply(event);
        if (!piece || piece.runId !== runId) return;
        writer?.write({ type: `data-script-${piece.kind}`, id: piece.id, data: piece.data } as ScriptDataPart);
      });
      try {
        const { ok, text, run } = await conversation.handle({ id, name: "run_script", input }, { signal });
        // A repeated call joins a run that may be over, and then no events come.
        if (run && runId === undefined) writer?.write({ type: "data-script-run", id: run.runId, data: run });
        return { ok, text };
      } finally {
        unlisten();
      }
    },
    toModelOutput: ({ output }) => ({ type: output.ok ? "text" : "error-text", value: output.text }),
  });
}
