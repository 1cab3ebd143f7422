import assert from "node:assert/strict";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { EventType } from "@ag-ui/core";
import { EventSchemas } from "@ag-ui/core/schemas";
import { agUiEvents, agUiMapper, SCRIPT_ACTIVITY, type ScriptActivity } from "sluicegate/ag-ui";
import { allowAll, folder, mail, reminders, remindSlowly, REPLY_ALL, started } from "./host.js";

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

test("AG-UI's own client shows a plan while its run waits, and the answer takes in an unusual row", async (t) => {
  const { sent, tools } = reminders(12);
  const shown: ScriptActivity[] = [];
  const { pause, input } = remindSlowly(() => shown.some(({ run }) => run.lookingAhead));
  const chat = await (await started(t)).open("c", { mode: "auto", tools: [...tools, pause] });
  const ids = { threadId: "thread", runId: "turn" };
  async function* body() {
    const encoded = (event: object) => Buffer.from(`data: ${JSON.stringify(EventSchemas.parse(event))}\n\n`);
    yield encoded({ type: EventType.RUN_STARTED, ...ids });
    for await (const event of agUiEvents(chat, over)) yield encoded(event);
    yield encoded({ type: EventType.RUN_FINISHED, ...ids });
  }
  const over = new AbortController();
  const fetch = async () => new Response(body(), { headers: { "content-type": "text/event-stream" } });
  const agent = new HttpAgent({ url: "unused:", threadId: ids.threadId, fetch });
  let answered: Promise<unknown> | undefined;
  const running = chat.runScript(input);
  await agent.runAgent(ids, {
    onMessagesChanged({ messages: [activity] }) {
      if (activity?.role !== "activity") return;
      const { run, questions } = shown[shown.push(structuredClone(activity.content) as ScriptActivity) - 1]!;
      const [asked] = Object.values(questions);
      if (run.state !== "running") over.abort();
      if (!asked || run.waiting !== "person") return;
      const include = asked.rows?.filter((row) => row.unusual).map((row) => row.row);
      answered ??= chat.respond(asked.permissionId, "allow-plan", { include });
    },
  });
  await Promise.all([running, answered]);
  assert.ok(shown.some(({ run }) => run.lookingAhead));
  const questions = Object.values(shown.at(-1)!.questions);
  assert.deepEqual(
    questions.map(({ plan, rows, decision }) => [plan?.unusual, rows?.length, decision]),
    [[[3], 12, "allow-plan"]],
  );
  assert.deepEqual([sent.length, sent[2]], [12, "odd@example.net"]);
});
