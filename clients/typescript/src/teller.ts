import type { Conversation } from "./conversation.js";
import type { Event } from "./protocol.js";
import { type Pieces, Story, withRows } from "./story.js";

/** The data parts of a run, for `UIMessage<Metadata, ScriptDataParts>`. */
export type ScriptDataParts = { [K in keyof Pieces as `script-${K}`]: Pieces[K] };

export type ScriptDataPart = {
  [K in keyof ScriptDataParts]: { type: `data-${K}`; id: string; data: ScriptDataParts[K] };
}[keyof ScriptDataParts];

export interface ScriptToolOptions {
  /** The writer of `createUIMessageStream`, which gets the run's story. */
  writer?: { write(part: ScriptDataPart): void };
  /** Once a question has waited this many seconds, the model is told so, and the job goes on without it. */
  detachAfter?: number;
}

/** Writes the story of the run that one tool call starts or joins. */
export class Teller {
  runId?: string;
  /** Resolves when the events so far have been written. Each waits its turn, since a plan's rows take a request. */
  told = Promise.resolve();
  readonly unlisten: () => void;
  readonly #story = new Story();
  #seq = 0;

  constructor(
    private readonly conversation: Conversation,
    private readonly toolUseId: string,
    private readonly writer: NonNullable<ScriptToolOptions["writer"]>,
  ) {
    if (conversation.runs.some((run) => run.toolUseId === toolUseId)) this.#queue(() => conversation.events());
    this.unlisten = conversation.onEvent((event) => this.#queue(() => [event]));
  }

  #queue(events: () => Event[] | Promise<Event[]>): void {
    this.told = this.told
      .then(async () => {
        for (const event of await events()) if (event.seq > this.#seq) await this.#tell(event);
      })
      .catch((error: unknown) => console.error("A Sluicegate story can't be written:", error));
  }

  async #tell(event: Event): Promise<void> {
    this.#seq = event.seq;
    if (event.type === "script.run" && event.toolUseId === this.toolUseId) this.runId = event.runId;
    const isOwnQuestion = event.type === "permission.requested" && this.runId && event.script?.runId === this.runId;
    const piece = this.#story.apply(isOwnQuestion ? await withRows(this.conversation, event) : event);
    if (!piece || piece.runId !== this.runId) return;
    this.writer.write({ type: `data-script-${piece.kind}`, id: piece.id, data: piece.data } as ScriptDataPart);
  }
}
