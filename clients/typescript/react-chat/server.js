// The backend of page.jsx: one chat for one person, kept in memory. It prints the page's address and each mail.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { createUIMessageStream, pipeUIMessageStreamToResponse, stepCountIs, streamText, validateUIMessages } from "ai";
import { build } from "esbuild";
import { Sluicegate } from "sluicegate";
import { scriptTool, streamWithApprovals } from "sluicegate/ai";
import { model } from "./model.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { AddressInfo } from "node:net" */
/** @import { UIMessage } from "ai" */

const { PORT = "3000", DATA_DIR = "chat-data" } = process.env;
const token = randomUUID();

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Chat</title>
<div id="chat"></div><script type="module" src="/page.js"></script></html>`;
const entryPoints = [fileURLToPath(new URL("page.jsx", import.meta.url))];
const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", jsx: "automatic", write: false });

const customers = ["ana", "hugo", "mia"].map((name) => ({ email: `${name}@example.com` }));
const gate = await Sluicegate.start({ dataDir: DATA_DIR });
const chat = await gate.open(randomUUID(), {
  profile: "standard",
  tools: [
    { name: "list_overdue", effect: "read", untrusted: true, run: () => customers },
    {
      name: "send_reminder",
      effect: "send",
      destinations: "/to",
      label: { one: "Sent a reminder", many: "Sent {n} reminders", do: "Send {n} reminders" },
      inputSchema: { type: "object", properties: { to: { type: "string" } }, required: ["to"] },
      run: ({ to }) => console.log(`Mailed ${to}`),
    },
  ],
});

/** @type {UIMessage[]} */
let stored = [];

/** @param {UIMessage[]} messages */
function reply(messages) {
  return createUIMessageStream({
    originalMessages: messages,
    onFinish: (finished) => void (stored = finished.messages),
    async execute({ writer }) {
      const last = messages.at(-1);
      const said = last?.role === "user" && last.parts.find((part) => part.type === "text");
      const { updates } = said ? await chat.startTurn(said.text) : {};
      const tools = { run_script: scriptTool(chat, { writer }) };
      const options = { writer, messages, tools, stopWhen: stepCountIs(10) };
      const { waiting } = await streamWithApprovals(chat, options, (request) => {
        if (updates) request.messages.push({ role: "user", content: updates });
        return streamText({ model, ...request });
      });
      if (!waiting) await chat.endTurn();
    },
  });
}

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 */
async function serve(request, response) {
  /** @type {(type: string, body?: string) => void} */
  const send = (type, body) => void response.writeHead(200, { "content-type": type }).end(body);
  if (request.url === "/") return send("text/html", PAGE);
  if (request.url === "/page.js") return send("text/javascript", outputFiles[0]?.text);
  if (request.url !== "/chat") return void response.writeHead(404).end();
  if (request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(401).end();
  if (request.method !== "POST") return send("application/json", JSON.stringify(stored));
  const { messages } = /** @type {{ messages: unknown }} */ (await json(request));
  await pipeUIMessageStreamToResponse({ response, stream: reply(await validateUIMessages({ messages })) });
}

const server = createServer((request, response) => {
  serve(request, response).catch((error) => {
    if (!response.headersSent) response.writeHead(400);
    response.end(String(error));
  });
});
server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`The chat is on http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}/#${token}`);
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => gate.close().then(() => process.exit()));
