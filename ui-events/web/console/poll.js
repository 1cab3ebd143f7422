// Keeping a list up to date. The server sends events only for one conversation at a time, so lists are read again.

import { sleep } from "../src/awake.js";
import { RequestError } from "../src/client.js";
import { say } from "../src/dom.js";
import { part } from "./page.js";

/** @import { Client } from "../src/client.js" */

/**
 * What each view of the console is given.
 * @typedef {object} Visit
 * @property {Client} client
 * @property {AbortSignal} signal Aborts when the page turns to something else.
 * @property {() => void} refused Called when the server no longer takes the token.
 */

const RETRY_MS = 1000;
const OUT_OF_TOUCH = "The server isn't answering, so this may be out of date. Trying again.";
const STATUS = new Map([
  ["live", "Live"],
  ["reconnecting", "Reconnecting…"],
  ["missing", "Not started"],
]);

/**
 * Calls `read` again and again until the visit is over.
 * @param {Visit} visit
 * @param {number} everyMs
 * @param {(signal: AbortSignal) => Promise<void>} read
 * @param {(problem?: string) => void} report Told after each read what went wrong, if anything did.
 */
export async function poll({ client, signal, refused }, everyMs, read, report) {
  /** @param {AbortSignal} alive */
  async function keepReading(alive) {
    for (;;) {
      await read(alive);
      alive.throwIfAborted();
      report();
      await sleep(everyMs, alive);
    }
  }
  while (!signal.aborted) {
    const error = await client.unlessHung(signal, keepReading).catch((error) => error);
    if (signal.aborted) return;
    if (error instanceof RequestError && error.isBadToken) return refused();
    report(error instanceof RequestError && error.code !== undefined ? error.message : OUT_OF_TOUCH);
    await sleep(RETRY_MS, signal);
  }
}

/**
 * Shows in the header whether the page is in touch with the server.
 * @param {string} [status]
 */
export function showStatus(status = "") {
  const text = STATUS.get(status) ?? "";
  if (part("status").textContent !== text) part("status").textContent = text;
  part("status").dataset.status = status;
}

/**
 * Shows the outcome of a view's last read, in the view and in the header.
 * @param {string} view
 * @param {string} [problem]
 */
export function showProblem(view, problem) {
  say(part(`${view}-problem`), problem);
  showStatus(problem ? "reconnecting" : "live");
}
