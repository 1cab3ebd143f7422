// A chat backend for one person, with a mailbox and a folder of files per chat.
// It keeps its chats in memory. Every request carries `Authorization: Bearer` and the CHAT_TOKEN.
//
//   POST /chats              gives {id}
//   POST /chats/ID/messages  {text}; gives {text} when the turn is over
//   GET  /chats/ID/events    server-sent events, which resume from Last-Event-ID
//   POST /chats/ID/answer    {permissionId, decision, message?, except?, include?}
//   POST /chats/ID/plan      {permissionId, after?}
//   POST /chats/ID/stop      {runId}
//   POST /chats/ID/undo      {runId, direction?, preview?}
import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import Anthropic from "@anthropic-ai/sdk";
import { RpcError, Sluicegate } from "sluicegate";
import { Chat } from "./chat.js";
import { mailboxTools } from "./mailbox.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const { MODEL = "", CHAT_TOKEN = "", CHAT_DATA = "chat-data", PORT = "3000" } = process.env;
if (!MODEL || !CHAT_TOKEN) {
  console.error("Set MODEL to a model's name, and CHAT_TOKEN to a secret that requests must carry.");
  process.exit(2);
}
const MAX_BODY = 100_000;
const anthropic = new Anthropic();
const gate = await Sluicegate.start({ dataDir: resolve(CHAT_DATA, "journal") });
/** @type {Map<string, Chat>} */
const chats = new Map();

class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function newChat() {
  const id = randomUUID();
  const workspace = resolve(CHAT_DATA, "files", id);
  await mkdir(workspace, { recursive: true });
  const tools = mailboxTools();
  const conversation = await gate.open(id, { profile: "standard", workspace, tools });
  chats.set(id, new Chat(conversation, anthropic, MODEL));
  return { id };
}

/** @param {Chat} chat @param {IncomingMessage} request @param {ServerResponse} response */
async function streamEvents({ conversation }, request, response) {
  const left = new AbortController();
  response.on("close", () => left.abort());
  response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" }).flushHeaders();
  const after = Number(request.headers["last-event-id"]) || 0;
  await pipeline(async function* () {
    for await (const event of conversation.follow({ after, signal: left.signal })) {
      yield `id: ${event.seq}\ndata: ${JSON.stringify(event)}\n\n`;
    }
  }, response);
}

/** @param {IncomingMessage} request */
async function readBody(request) {
  let text = "";
  for await (const chunk of request.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_BODY) throw new Refusal(413, `The body may hold ${MAX_BODY} characters.`);
  }
  try {
    return { ...JSON.parse(text) };
  } catch {
    throw new Refusal(400, "The body must be JSON.");
  }
}

/** @param {IncomingMessage} request @param {ServerResponse} response */
async function route(request, response) {
  const digest = (text = "") => createHash("sha256").update(text).digest();
  if (!timingSafeEqual(digest(request.headers.authorization), digest(`Bearer ${CHAT_TOKEN}`))) {
    throw new Refusal(401, "Send CHAT_TOKEN as a bearer token.");
  }
  if (request.method === "POST" && request.url === "/chats") return newChat();
  const [, id = "", action] = /^\/chats\/([\w-]+)\/(\w+)$/.exec(request.url ?? "") ?? [];
  const chat = chats.get(id);
  if (!chat) throw new Refusal(404, "There is no such chat. Make one with POST /chats.");

  switch (`${request.method} ${action}`) {
    case "GET events":
      return streamEvents(chat, request, response);
    case "POST messages": {
      const { text } = await readBody(request);
      if (typeof text !== "string" || !text) throw new Refusal(400, 'The body needs a "text".');
      if (chat.busy) throw new Refusal(409, "The last message is still being answered.");
      return { text: await chat.say(text) };
    }
    case "POST answer": {
      const { permissionId, decision, message, except, include } = await readBody(request);
      return chat.conversation.respond(permissionId, decision, { message, except, include });
    }
    case "POST plan": {
      const { permissionId, after } = await readBody(request);
      return chat.conversation.plan(permissionId, { after });
    }
    case "POST stop":
      return chat.conversation.stop((await readBody(request)).runId);
    case "POST undo": {
      const { runId, direction, preview } = await readBody(request);
      return chat.conversation.undo({ runId, direction, preview });
    }
    default:
      throw new Refusal(404, "There is no such route.");
  }
}

/** @param {unknown} error */
function refusalFor(error) {
  if (error instanceof Refusal) return error;
  if (error instanceof RpcError) return new Refusal(error.code === RpcError.BUSY ? 503 : 400, error.message);
  console.error(error);
  return new Refusal(500, "That failed. The server's log says why.");
}

const server = createServer(async (request, response) => {
  /** @param {number} status @param {unknown} body */
  const reply = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  try {
    const result = await route(request, response);
    if (!response.headersSent) reply(200, result ?? {});
  } catch (error) {
    if (response.headersSent) return;
    const { status, message } = refusalFor(error);
    reply(status, { error: message });
  }
});
server.listen(Number(PORT), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Chat backend on http://127.0.0.1:${port}`);
});

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void gate.close());
console.log((await gate.closed).message);
server.close();
server.closeAllConnections();
