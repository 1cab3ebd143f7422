// Requests to a Sluicegate server over HTTP, and noticing when it has hung.

import { afterAwake, sleep } from "./awake.js";
import { parseExact } from "./json.js";

/** The pause between pings. With the next, it bounds how long a hung server looks live. */
const PING_EVERY_MS = 2500;
/** How long the server may take to answer a ping. */
const PING_WITHIN_MS = 5000;
const UNAUTHORIZED = 401;

/** The JSON-RPC code for a method that the token may not call, or a role that it lacks. */
export const FORBIDDEN = -32003;

/** The server's refusal of a request. Its message can be shown to the person. */
export class RequestError extends Error {
  /**
   * @param {number} status The HTTP status.
   * @param {{code?: number, message?: string}} [error] The JSON-RPC error, if there was one.
   */
  constructor(status, error) {
    const isBadToken = status === UNAUTHORIZED;
    const message = isBadToken ? "The token is wrong or has expired. Get a new one." : error?.message;
    super(message ?? `The server answered with status ${status}.`);
    this.isBadToken = isBadToken;
    this.code = error?.code;
  }
}

/** @typedef {ReturnType<typeof createClient>} Client */

/**
 * @param {object} options
 * @param {string | URL} options.url The server.
 * @param {string | (() => string | Promise<string>)} [options.token] A function is asked before each request.
 * @param {() => string | Promise<string>} [options.renew] Asked when there is no token, or the server refuses it.
 */
export function createClient({ url, token, renew }) {
  const base = String(url).replace(/\/$/, "");
  /** @type {Promise<string> | undefined} */
  let renewing;

  /**
   * Sends a request, and once more with a new token if its own is refused.
   * @param {string} path
   * @param {RequestInit} init
   */
  async function send(path, init) {
    const attempt = async () => {
      const authorization = `Bearer ${typeof token === "function" ? await token() : token}`;
      return fetch(base + path, { ...init, headers: { ...init.headers, authorization } }).catch((cause) => {
        throw init.signal?.aborted
          ? cause
          : new Error("The server can't be reached. Try again in a moment.", { cause });
      });
    };
    const used = token;
    const response = used || !renew ? await attempt() : undefined;
    if (response && (response.status !== UNAUTHORIZED || !renew)) return response;
    await response?.body?.cancel();
    if (renew && token === used)
      token = await (renewing ??= Promise.resolve(renew()).finally(() => (renewing = undefined)));
    return attempt();
  }

  /**
   * Calls a method. Rejects with a `RequestError` if the server refuses it.
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   * @returns {Promise<unknown>}
   */
  async function request(method, params, signal) {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const headers = { "content-type": "application/json" };
    const response = await send("/rpc", { method: "POST", headers, body, signal });
    const reply = await response
      .text()
      .then(parseExact)
      .catch(() => undefined);
    if (response.ok && reply && "result" in reply) return reply.result;
    throw new RequestError(response.status, reply?.error);
  }

  /**
   * Runs `work`, and aborts its signal if the server leaves a ping unanswered: a hung one keeps its connections open.
   * @template T
   * @param {AbortSignal} closed
   * @param {(signal: AbortSignal) => Promise<T>} work
   */
  async function unlessHung(closed, work) {
    const ended = new AbortController();
    const signal = AbortSignal.any([closed, ended.signal]);
    async function keepPinging() {
      for (;;) {
        await sleep(PING_EVERY_MS, signal);
        if (signal.aborted) return;
        const cancel = afterAwake(PING_WITHIN_MS, () => ended.abort());
        // A refusal is an answer too. `work` meets it by itself.
        await request("ping", {}, signal).catch((error) => error instanceof RequestError || ended.abort());
        cancel();
      }
    }
    void keepPinging();
    try {
      return await work(signal);
    } finally {
      ended.abort();
    }
  }

  return { base, send, request, unlessHung };
}
