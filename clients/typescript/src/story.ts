import type { Conversation } from "./conversation.js";
import { PieceFold } from "./pieces.js";
import type {
  Event,
  FilesChanged,
  PermissionRequested,
  PermissionResolved,
  PlanRow,
  ScriptRun,
  Taint,
  ToolCall,
} from "./protocol.js";

/** A question, with the `rows` of its plan if it has one, and how it ended once it is over. */
export type QuestionPiece = PermissionRequested & { rows?: PlanRow[] } & Partial<PermissionResolved>;
/** One call's file changes, `undone` while Undo has taken them back. */
export type FilesPiece = FilesChanged & { undone?: boolean };
/** A call, with what Undo and Redo have made of it if its own tool takes it back. */
export type CallPiece = ToolCall & { undone?: boolean; undoError?: string; undoUncertain?: boolean };

/** What a run's story is made of. */
export interface Pieces {
  run: ScriptRun;
  call: CallPiece;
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
    return { kind, id, runId, data: bodyOf({ ...data, ...outcome }) } as Piece;
  }
}

/** Adds its plan's rows to a question. If they can't be read, the question is still worth showing. */
export async function withRows(conversation: Conversation, event: Event): Promise<Event & { rows?: PlanRow[] }> {
  if (event.type !== "permission.requested" || !event.plan) return event;
  try {
    return { ...event, rows: await conversation.planRows(event.permissionId) };
  } catch (error) {
    console.error("The rows of a Sluicegate plan can't be read:", error);
    return event;
  }
}

/** A copy without the fields that every event has. */
export function bodyOf<T extends object>(event: T): T {
  const body = { ...event };
  for (const key of ENVELOPE) Reflect.deleteProperty(body, key);
  return body;
}

const ENVELOPE = ["type", "conversationId", "seq", "at"];
