import { PieceFold } from "./pieces.js";
import type { Decision, Event, FilesChanged, PermissionRequested, ScriptRun, Taint, ToolCall } from "./protocol.js";

/** A question, with its `decision` once it is over. */
export type QuestionPiece = PermissionRequested & { decision?: Decision };
/** One call's file changes, `undone` while Undo has taken them back. */
export type FilesPiece = FilesChanged & { undone?: boolean };

/** What a run's story is made of. */
export interface Pieces {
  run: ScriptRun;
  call: ToolCall;
  question: QuestionPiece;
  taint: Taint;
  files: FilesPiece;
}

/** A later piece of the same kind and id replaces an earlier one. */
export type Piece = { [K in keyof Pieces]: { kind: K; id: string; runId: string; data: Pieces[K] } }[keyof Pieces];

/** Gives the fold's pieces in the form that the adapters send, for frontends that replace rather than fold. */
export class Story {
  readonly #fold = new PieceFold();

  /** Gives nothing for an event outside any run, or of a type from a later release. */
  apply(event: Event): Piece | undefined {
    const piece = this.#fold.apply(event);
    if (!piece) return undefined;
    const { kind, id, runId, data, ...outcome } = piece;
    const body = { ...data, ...outcome };
    for (const key of ENVELOPE) Reflect.deleteProperty(body, key);
    return { kind, id, runId, data: body } as Piece;
  }
}

const ENVELOPE = ["type", "conversationId", "seq", "at"];
