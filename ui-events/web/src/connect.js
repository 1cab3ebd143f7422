// One conversation on a Sluicegate server. It uses `fetch` for events too, since `EventSource` can't send a token.

import { Stories } from "./fold.js";

/** @typedef {"live" | "reconnecting" | "missing" | "refused" | "lost"} Status */

/**
 * @typedef {object} Connection
 * @property {Stories} stories
 * @property {(method: string, params: object, signal?: AbortSignal) => Promise<unknown>} request
 * @property {() => void} close
 */

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;

/**
 * Follows a conversation from its first event, and takes up from the last one whenever the stream breaks.
 * @param {object} options
 * @param {string | URL} options.url The server.
 * @param {string} options.conversationId
 * @param {string | (() => string | Promise<string>)} options.token A function is asked before each request.
 * @param {(status: Status) => void} [options.onStatus] `refused` and `lost` are final.
 * @returns {Connection}
 */
export function connect({ url, conversationId, token, onStatus }) {
  const base = String(url).replace(/\/$/, "");
  const stories = new Stories();
  const closed = new AbortController();
  const authorization = async () => `Bearer ${typeof token === "function" ? await token() : token}`;
  let after = 0;
  let pause = FIRST_RETRY_MS;

  /** @returns {Promise<Status>} Why the stream ended. */
  async function stream() {
    const response = await fetch(`${base}/conversations/${encodeURIComponent(conversationId)}/events?after=${after}`, {
      headers: { authorization: await authorization() },
      // Browsers hold back a request while an identical one might fill the cache, and a stream never ends.
      cache: "no-store",
      signal: closed.signal,
    });
    if (!response.ok || !response.body) {
      await response.body?.cancel();
      if (response.status === 401 || response.status === 403) return "refused";
      // The server has fewer events than were seen here: it forgot the conversation, which then began again.
      if (response.status === 400 && after > 0) return "lost";
      return response.status === 404 ? "missing" : "reconnecting";
    }
    onStatus?.("live");
    for await (const data of messages(response.body)) {
      const event = JSON.parse(data);
      stories.apply(event);
      after = event.seq;
      pause = FIRST_RETRY_MS;
    }
    return "reconnecting";
  }

  async function follow() {
    while (!closed.signal.aborted) {
      const status = await stream().catch(() => /** @type {const} */ ("reconnecting"));
      if (closed.signal.aborted) return;
      onStatus?.(status);
      if (status === "refused" || status === "lost") return;
      await new Promise((resolve) => setTimeout(resolve, pause));
      pause = Math.min(pause * 2, LAST_RETRY_MS);
    }
  }

  void follow();
  return {
    stories,
    close: () => closed.abort(),
    async request(method, params, signal) {
      const response = await fetch(`${base}/rpc`, {
        method: "POST",
        headers: { authorization: await authorization(), "content-type": "application/json" },
        body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, conversationId } }),
        signal,
      }).catch((cause) => {
        throw signal?.aborted ? cause : new Error("The server can't be reached. Try again in a moment.", { cause });
      });
      if (response.status === 401) throw new Error("The token is wrong or has expired. Get a new one.");
      const reply = await response.json().catch(() => undefined);
      if (response.ok && reply && "result" in reply) return reply.result;
      throw new Error(reply?.error?.message ?? `The server answered with status ${response.status}.`);
    },
  };
}

/**
 * The data of each server-sent event. One that the stream's end cuts short is dropped.
 * @param {ReadableStream<Uint8Array>} body
 */
async function* messages(body) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  /** @type {string[]} */
  let data = [];
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (rest + decoder.decode(chunk.value, { stream: true })).split(/\r?\n/);
      rest = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data:")) data.push(line.slice("data:".length));
        if (line || data.length === 0) continue;
        yield data.join("\n");
        data = [];
      }
    }
  } finally {
    await reader.cancel();
  }
}
