// `npm run record`: takes the events in ../recorded from the real server again. Read the diff of stories.json.

import { writeFile } from "node:fs/promises";
import { digest } from "./digest.js";
import { CHASE, mailTools } from "./mail.js";
import { startBackend, startServer, until } from "./server.js";

const server = await startServer();
try {
  let booking = false;
  const tools = [
    ...mailTools(),
    { name: "book", effect: "write", reversible: true, run: () => new Promise(() => (booking = true)) },
  ];
  const repairs = [`await tools.LS({}); return 1;`, `throw new Error("No better");`, CHASE];
  const open = { mode: "acceptEdits", plans: false, workspace: server.workspace, tools, repair: () => repairs.shift() };
  const { request, run, events } = await startBackend(server, "recorded", open);
  const questions = () => events.filter(({ type }) => type === "permission.requested");

  const filed = await run(
    "File a note",
    `await tools.Write({ file_path: "a.txt", content: "one" });
await tools.Move({ from: "a.txt", to: "b.txt" });
await tools.Write({ file_path: "c.txt", content: "two" });
note("Filed it");`,
  );
  await request("run.undo", { runId: filed.run.runId });
  await request("run.undo", { runId: filed.run.runId, direction: "redo" });
  await request("run.undo", { callId: events.findLast(({ type }) => type === "files.changed").changeSetId });
  await request("call_tool", { tool: "Write", input: { file_path: "direct.txt", content: "" } });

  await run("Read", `note("It worked"); await tools.Read({ file_path: "missing.txt" });`);
  await run("Overdo it", "for (;;) await tools.LS({});", { calls: 2 });

  await run("Slip once", "await tools.LS({});\nreturn nothing;", { repair: true });
  await run("Slip twice", "return nothing;", { repair: true });

  const booked = run("Book a room", "await tools.book({});");
  const { runId } = await until(() => booking && events.find(({ tool }) => tool === "book"));
  await request("run.stop", { runId });
  await booked;

  // It is left running, so its last event holds neither of its scripts.
  void run("Chase late invoices", "return late;", { repair: true });
  for (const [index, decision] of ["allow", "deny"].entries()) {
    const { permissionId } = await until(() => questions()[index]);
    await request("permission.respond", { permissionId, decision });
  }
  await until(() => questions()[2] && events.findLast(({ type }) => type === "script.run").calls >= 3);

  const save = (name, text) => writeFile(new URL(`../recorded/${name}`, import.meta.url), `${text}\n`);
  const recorded = (await request("conversation.events")).events;
  await save("events.jsonl", recorded.map((event) => JSON.stringify(event)).join("\n"));
  await save("stories.json", JSON.stringify(digest(recorded), null, 2));
} finally {
  await server.close();
}
