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

/** Turns events into pieces that each stand alone, for frontends that replace rather than fold. */
export class Story {
  readonly #scripts = new Map<string, string | undefined>();
  readonly #runOfCall = new Map<string | undefined, string>();
  readonly #questions = new Map<string, PermissionRequested>();
  readonly #changes = new Map<string, FilesChanged>();

  /** Gives nothing for an event outside any run, or of a type from a later release. */
  apply(event: Event): Piece | undefined {
    switch (event.type) {
      case "script.run": {
        const { runId } = event;
        // Only the first and last events hold the text.
        const script = event.script ?? this.#scripts.get(runId);
        this.#scripts.set(runId, script);
        return { kind: "run", id: runId, runId, data: { ...body(event), script } };
      }
      case "script.call":
        if (!event.runId) return undefined;
        this.#runOfCall.set(event.callId, event.runId);
        return { kind: "call", id: event.callId, runId: event.runId, data: body(event) };
      case "permission.requested":
        this.#questions.set(event.permissionId, body(event));
        return this.#question(event.permissionId, {});
      case "permission.resolved":
        return this.#question(event.permissionId, { decision: event.decision });
      case "taint": {
        const runId = this.#runOfCall.get(event.toolUseId);
        return runId ? { kind: "taint", id: String(event.seq), runId, data: body(event) } : undefined;
      }
      case "files.changed":
        this.#changes.set(event.changeSetId, body(event));
        return this.#files(event.changeSetId, {});
      case "files.restored":
        return this.#files(event.changeSetId, { undone: event.direction === "undo" });
      default:
        return undefined;
    }
  }

  #question(id: string, update: Partial<QuestionPiece>): Piece | undefined {
    const asked = this.#questions.get(id);
    return asked?.script && { kind: "question", id, runId: asked.script.runId, data: { ...asked, ...update } };
  }

  #files(id: string, update: Partial<FilesPiece>): Piece | undefined {
    const changed = this.#changes.get(id);
    return changed?.runId ? { kind: "files", id, runId: changed.runId, data: { ...changed, ...update } } : undefined;
  }
}

const ENVELOPE = ["type", "conversationId", "seq", "at"] as const;

function body<E extends Event>(event: E): Omit<E, (typeof ENVELOPE)[number]> {
  const copy = { ...event };
  for (const key of ENVELOPE) Reflect.deleteProperty(copy, key);
  return copy;
}
