import assert from "node:assert/strict";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { EventType } from "@ag-ui/core";
import { EventSchemas } from "@ag-ui/core/schemas";
import { agUiMapper, SCRIPT_ACTIVITY, type ScriptActivity } from "sluicegate/ag-ui";
import { allowAll, folder, mail, REPLY_ALL, started } from "./host.js";

test("AG-UI's own client folds a run into one activity", async (t) => {
  const chat = await (await started(t)).open("c", { mode: "acceptEdits", workspace: folder(), tools: mail().tools });
  allowAll(chat);
  const script = `await tools.Write({ file_path: "log.txt", content: "x" });\n${REPLY_ALL.script}`;
  const { run } = await chat.runScript({ title: "Reply", script });
  await chat.undo({ runId: run.runId });
  await chat.callTool({ tool: "inbox" });

  const ids = { threadId: "thread", runId: "turn" };
  const mapped = (await chat.events()).map(agUiMapper());
  const events = [{ type: EventType.RUN_STARTED, ...ids }, ...mapped, { type: EventType.RUN_FINISHED, ...ids }];
  const body = events.map((event) => `data: ${JSON.stringify(EventSchemas.parse(event))}\n\n`).join("");
  const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
  const agent = new HttpAgent({ url: "unused:", threadId: ids.threadId, fetch });
  const custom: string[] = [];
  await agent.runAgent({ runId: ids.runId }, { onCustomEvent: ({ event }) => void custom.push(event.name) });

  const [activity, ...others] = agent.messages;
  assert.ok(activity?.role === "activity");
  assert.deepEqual([activity.id, activity.activityType, others], [run.runId, SCRIPT_ACTIVITY, []]);
  const { calls, questions, taints, files, ...rest } = activity.content as ScriptActivity;
  assert.deepEqual(rest, { run });
  assert.deepEqual(
    Object.values(calls).map((call) => `${call.tool} ${call.status}`),
    ["Write success", "inbox success", "send success"],
  );
  assert.deepEqual(
    Object.values(questions).map((question) => question.decision),
    ["allow"],
  );
  assert.deepEqual(
    Object.values(files).map((set) => [set.files[0]?.path, set.undone]),
    [["log.txt", true]],
  );
  assert.equal(Object.keys(taints).length, 1);
  assert.deepEqual(custom, ["sluicegate.tool.call", "sluicegate.tool.call"]);
});

test("a repaired run keeps both of its scripts through events that leave them out", () => {
  const run = { type: "script.run", conversationId: "c", at: 1, runId: "r", state: "running", title: "t" } as const;
  const counts = { calls: 0, tally: [], startedAt: 1 };
  const repair = { error: "boom", calls: 0 };
  const toAgUi = agUiMapper();
  toAgUi({ ...run, ...counts, seq: 1, script: "second", repair: { ...repair, script: "first" } });
  const delta = toAgUi({ ...run, ...counts, seq: 2, repair });
  assert.ok(delta.type === EventType.ACTIVITY_DELTA);
  const shown = { runId: "r", state: "running", title: "t", ...counts, script: "second" };
  assert.deepEqual(delta.patch, [{ op: "add", path: "/run", value: { ...shown, repair: { ...repair, script: "first" } } }]);
});
