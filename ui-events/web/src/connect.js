// One conversation on a Sluicegate server. It uses `fetch` for events too, since `EventSource` can't send a token.

import { afterAwake, sleep } from "./awake.js";
import { createClient, FORBIDDEN, RequestError } from "./client.js";
import { Stories } from "./fold.js";
import { parseExact } from "./json.js";

/** @import { Status } from "./fold.js" */
/** @import { AnyEvent } from "./wire.js" */

/**
 * @typedef {object} Connection
 * @property {Stories} stories
 * @property {(method: string, params: object, signal?: AbortSignal) => Promise<unknown>} request
 * @property {() => void} close
 */

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;
/** A break that is over sooner, such as a change of token, isn't shown. */
const GRACE_MS = 1000;
/** The server says something every 15 seconds. */
const SILENCE_MS = 45_000;
/** A browser keeps six connections to a server, for all of its tabs. Streams leave some for Deny and Stop. */
const STREAMS = 3;
const POLL_MS = 700;
const POLL_EVENTS = 1000;
const STATUS_OF_CODE = /** @type {Map<unknown, Status>} */ (new Map().set(-32001, "missing").set(FORBIDDEN, "refused"));

/**
 * Follows a conversation from its first event, and takes up from the last one whenever the stream breaks.
 * @param {object} options
 * @param {string | URL} options.url The server.
 * @param {string} options.conversationId
 * @param {string | (() => string | Promise<string>)} [options.token] A function is asked before each request.
 * @param {() => string | Promise<string>} [options.renew] Asked when there is no token, or the server refuses it.
 * @param {(status: Status) => void} [options.onStatus] `lost` is final, and so is `refused` without `renew`.
 * @returns {Connection}
 */
export function connect({ url, conversationId, token, renew, onStatus }) {
  const client = createClient({ url, token, renew });
  const stories = new Stories();
  const closed = new AbortController();
  let after = 0;
  let pause = FIRST_RETRY_MS;
  /** @type {Status | undefined} */
  let reported;
  let cancelGrace = () => {};

  /** @param {Status} status */
  function report(status) {
    if (status === "live" && reported === "live") return;
    if (status === "live") cancelGrace();
    if (status === "live" || stories.status !== "live") stories.status = status;
    else if (reported === "live" || !reported)
      cancelGrace = afterAwake(GRACE_MS, () => (stories.status = reported ?? status));
    onStatus?.((reported = status));
  }

  /** @type {Connection["request"]} */
  function request(method, params, signal) {
    const scope = method === "conversation.list" || method === "ping" ? {} : { conversationId };
    return client.request(method, { ...params, ...scope }, signal);
  }

  /** @param {AnyEvent} event */
  function take(event) {
    stories.apply(event);
    after = event.seq;
    pause = FIRST_RETRY_MS;
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<Status>} Why the stream ended.
   */
  async function stream(signal) {
    const silent = new AbortController();
    let cancelSilence = () => {};
    const heard = () => {
      cancelSilence();
      cancelSilence = afterAwake(SILENCE_MS, () => silent.abort());
    };
    try {
      heard();
      const path = `/conversations/${encodeURIComponent(conversationId)}/events?after=${after}`;
      const response = await client.send(path, {
        // Browsers hold back a request while an identical one might fill the cache, and a stream never ends.
        cache: "no-store",
        signal: AbortSignal.any([signal, silent.signal]),
      });
      if (!response.ok || !response.body) {
        await response.body?.cancel();
        if (response.status === 401 || response.status === 403) return "refused";
        // The server has fewer events than were seen here: it forgot the conversation, which then began again.
        if (response.status === 400 && after > 0) return "lost";
        return response.status === 404 ? "missing" : "reconnecting";
      }
      report("live");
      for await (const data of messages(response.body, heard)) take(parseExact(data));
      return "reconnecting";
    } finally {
      cancelSilence();
    }
  }

  /**
   * Reads the events so far, and holds no connection afterwards.
   * @param {AbortSignal} signal
   * @returns {Promise<Status>}
   */
  async function poll(signal) {
    for (;;) {
      // The last event seen is asked for again, to know that the server still has it.
      const params = { after: Math.max(0, after - 1), limit: POLL_EVENTS };
      const bounded = AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]);
      const reply = await request("conversation.events", params, bounded);
      const { events, more } = /** @type {{events: AnyEvent[], more?: boolean}} */ (reply);
      if (after > 0 && events.length === 0) return "lost";
      events.forEach(take);
      if (!more) return "live";
    }
  }

  /**
   * Streams if this browser has a stream to spare. Pages without locks can't tell, so they poll.
   * @param {AbortSignal} signal
   */
  async function listen(signal) {
    if (!globalThis.document) return stream(signal);
    for (let slot = 0; navigator.locks && slot < STREAMS; slot++) {
      const name = `sluicegate-story ${new URL(client.base, location.href).origin} ${slot}`;
      const ended = await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && stream(signal));
      if (ended) return ended;
    }
    return poll(signal);
  }

  async function follow() {
    while (!closed.signal.aborted) {
      const status = await client.unlessHung(closed.signal, listen).catch(statusAfter);
      if (closed.signal.aborted) return;
      report(status);
      if ((status === "refused" && !renew) || status === "lost") return;
      await sleep(status === "live" ? POLL_MS : pause, closed.signal);
      if (status !== "live") pause = Math.min(pause * 2, LAST_RETRY_MS);
    }
  }

  void follow();
  return {
    stories,
    close() {
      closed.abort();
      cancelGrace();
    },
    request,
  };
}

/**
 * @param {unknown} error Why listening failed.
 * @returns {Status}
 */
function statusAfter(error) {
  if (!(error instanceof RequestError)) return "reconnecting";
  return error.isBadToken ? "refused" : (STATUS_OF_CODE.get(error.code) ?? "reconnecting");
}

/**
 * The data of each server-sent event. One that the stream's end cuts short is dropped.
 * @param {ReadableStream<Uint8Array>} body
 * @param {() => void} heard Called for each chunk.
 */
async function* messages(body, heard) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  /** @type {string[]} */
  let data = [];
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      heard();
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
