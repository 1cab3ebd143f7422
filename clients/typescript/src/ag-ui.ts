import { type ActivityDeltaEvent, type ActivitySnapshotEvent, type CustomEvent, EventType } from "@ag-ui/core";
import type { Conversation, Stoppable } from "./conversation.js";
import type { Event } from "./protocol.js";
import { type Pieces, Story, withRows } from "./story.js";

export { type CallOutcome, handleOrInterrupt, resumeInterrupts } from "./ag-ui-interrupts.js";

/** The `activityType` of a run. */
export const SCRIPT_ACTIVITY = "sluicegate.script";

/** The `content` of a run's activity. Each record is keyed by id, in the order of arrival. */
export type ScriptActivity = {
  run: Pieces["run"];
  calls: Record<string, Pieces["call"]>;
  questions: Record<string, Pieces["question"]>;
  taints: Record<string, Pieces["taint"]>;
  files: Record<string, Pieces["files"]>;
};

type AgUiEvent = ActivitySnapshotEvent | ActivityDeltaEvent | CustomEvent;

const RECORDS = { call: "calls", question: "questions", taint: "taints", files: "files" } as const;

/**
 * Makes a function that maps events to AG-UI, for one stream. A run is one activity: a snapshot, then deltas.
 * Any other event becomes a `CUSTOM` event named `sluicegate.` and its type.
 */
export function agUiMapper(): (event: Event) => AgUiEvent {
  const story = new Story();
  const shown = new Set<string>();

  return (event) => {
    const timestamp = event.at;
    const piece = story.apply(event);
    if (!piece || (piece.kind !== "run" && !shown.has(piece.runId))) {
      return { type: EventType.CUSTOM, timestamp, name: `sluicegate.${event.type}`, value: event };
    }
    const activity = { timestamp, messageId: piece.runId, activityType: SCRIPT_ACTIVITY };
    if (piece.kind === "run" && !shown.has(piece.runId)) {
      shown.add(piece.runId);
      const content: ScriptActivity = { run: piece.data, calls: {}, questions: {}, taints: {}, files: {} };
      return { type: EventType.ACTIVITY_SNAPSHOT, ...activity, content };
    }
    const key = piece.id.replaceAll("~", "~0").replaceAll("/", "~1");
    const path = piece.kind === "run" ? "/run" : `/${RECORDS[piece.kind]}/${key}`;
    // In JSON Patch, "add" also replaces a member that is there.
    return { type: EventType.ACTIVITY_DELTA, ...activity, patch: [{ op: "add", path, value: piece.data }] };
  };
}

/** A conversation's past and then live events, mapped as by `agUiMapper`, with the `rows` of each question's plan. */
export async function* agUiEvents(
  conversation: Conversation,
  options: { after?: number } & Stoppable = {},
): AsyncGenerator<AgUiEvent, void> {
  const toAgUi = agUiMapper();
  for await (const event of conversation.follow(options)) yield toAgUi(await withRows(conversation, event));
}
