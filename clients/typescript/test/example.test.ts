import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import type Anthropic from "@anthropic-ai/sdk";
import type { Event, RowList } from "sluicegate";
import { addressOf, folder, TOKEN } from "./host.js";

const script = `
const invoices = (await tools.list_emails({})).filter((email) => email.subject.startsWith("Invoice"));
for (const { id } of invoices) await tools.label_email({ id, label: "invoices" });
await tools.Write({ file_path: "invoices.txt", content: invoices.map((email) => email.subject).join("\\n") });
await tools.send_email({ to: invoices[0].from, subject: "Received", body: "Thanks." });
return "filed " + invoices.length;`;

/** Speaks the Messages API on loopback: it runs the script, then repeats the result. */
async function mockModel(t: TestContext): Promise<string> {
  const server = createServer(async (request, response) => {
    const { messages, tools } = (await json(request)) as Anthropic.MessageCreateParams;
    const last = messages.at(-1)!.content;
    const content =
      typeof last === "string"
        ? {
            type: "tool_use",
            id: "toolu_1",
            name: (tools![0] as Anthropic.Tool).name,
            input: { title: "File", script },
          }
        : { type: "text", text: (last[0] as Anthropic.ToolResultBlockParam).content };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ type: "message", role: "assistant", content: [content] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("the example backend takes a turn with a question in it, and undoes it", async (t) => {
  const data = folder();
  const env = {
    SLUICEGATE_BIN: process.env.SLUICEGATE_BIN,
    ANTHROPIC_BASE_URL: await mockModel(t),
    ANTHROPIC_API_KEY: "unused",
    MODEL: "mock",
    CHAT_TOKEN: TOKEN,
    CHAT_DATA: data,
    PORT: "0",
  };
  const server = join(import.meta.dirname, "../../example/server.js");
  const child = spawn(process.execPath, [server], { env, stdio: ["ignore", "pipe", "inherit"] });
  const url = await addressOf(t, child, child.stdout);
  const headers = { authorization: `Bearer ${TOKEN}` };
  const post = (path: string, body = {}) => fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });

  assert.equal((await fetch(`${url}/chats`, { method: "POST" })).status, 401);
  const { id } = (await (await post("/chats")).json()) as { id: string };
  const turn = post(`/chats/${id}/messages`, { text: "File my invoices." });

  let runId;
  const events = Readable.fromWeb((await fetch(`${url}/chats/${id}/events`, { headers })).body!);
  for await (const line of createInterface(events)) {
    const event = line.startsWith("data: ") ? (JSON.parse(line.slice(6)) as Event) : undefined;
    if (event?.type === "script.run") assert.equal(event.state, "running", event.error);
    if (event?.type !== "permission.requested") continue;
    assert.deepEqual(event.destinations, ["billing@acme.example"]);
    assert.equal((await post(`/chats/${id}/messages`, { text: "Hello?" })).status, 409);
    const plan = await post(`/chats/${id}/plan`, { permissionId: event.permissionId });
    assert.equal(((await plan.json()) as RowList).rows[0]?.tool, "send_email");
    await post(`/chats/${id}/answer`, { permissionId: event.permissionId, decision: "allow" });
    runId = event.script?.runId;
    break;
  }
  events.destroy();
  assert.match(((await (await turn).json()) as { text: string }).text, /filed 2/);

  const file = join(data, "files", id, "invoices.txt");
  assert.equal(readFileSync(file, "utf8"), "Invoice 1041\nInvoice 77");
  assert.equal((await post(`/chats/${id}/undo`, { runId })).status, 200);
  assert.equal(existsSync(file), false);
});
