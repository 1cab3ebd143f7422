// The "Always allow" answers that stand in any conversation, each of which can be withdrawn.

import { RequestError } from "../src/client.js";
import { button, h, paged, say } from "../src/dom.js";
import { coverOf, limitOf } from "../src/grants.js";
import { title } from "../src/plain.js";
import { messageOf } from "../src/words.js";
import { addressOf, bindFilter } from "./address.js";
import { part } from "./page.js";
import { poll, showProblem } from "./poll.js";
import { count, dotted } from "./words.js";

/** @import { Grant } from "../src/wire.js" */
/** @import { Visit } from "./poll.js" */

/** @typedef {Grant & {conversationId: string}} Listed */

/** The server reads each conversation's history for this list, so it is asked seldom. */
const REFRESH_MS = 30_000;

const keyOf = (/** @type {Listed} */ { conversationId, grantId }) => `${grantId} ${conversationId}`;

/** @param {Visit} visit */
export function showGrants(visit) {
  const list = paged(keyOf, row);
  part("grants-list").replaceChildren(list.node);
  say(part("grants-said"));
  /** @type {Map<string, Listed> | undefined} Two grants that cover the same have one id, and are withdrawn together. */
  let grants;
  /** @type {Record<string, string> | undefined} */
  let filter;
  let reading = new AbortController();

  function draw() {
    const words = (filter?.search ?? "").toLowerCase().split(/\s+/);
    const found = [...(grants?.values() ?? [])].filter((grant) => matches(grant, words));
    list.update(found);
    const none = filter?.search || filter?.tenant ? "No grant matches." : "None stands.";
    say(part("grants-count"), !grants ? "Loading…" : found.length ? count(found.length, "grant") : none);
  }

  /** Drops the read that is under way, which may be of another tenant or from before a withdrawal. */
  function readAfresh() {
    reading.abort();
    reading = new AbortController();
    const signal = AbortSignal.any([visit.signal, reading.signal]);
    void poll({ ...visit, signal }, REFRESH_MS, read, (problem) => showProblem("grants", problem));
  }

  /** @param {AbortSignal} signal */
  async function read(signal) {
    /** @type {Map<string, Listed>} */
    const all = new Map();
    /** @type {string | undefined} */
    let after;
    do {
      const reply = await visit.client.request("grant.list", { tenant: filter?.tenant, after }, signal);
      const page = /** @type {{grants: Listed[], next?: string}} */ (reply);
      for (const grant of page.grants) all.set(keyOf(grant), grant);
      after = page.next;
    } while (after);
    grants = all;
    draw();
  }

  /** @param {Listed} grant */
  async function withdraw(grant) {
    const { conversationId, grantId, tool } = grant;
    const what = `“${title(tool)}” in ${conversationId}`;
    try {
      await visit.client.request("grant.withdraw", { conversationId, grantId });
      grants?.delete(keyOf(grant));
      say(part("grants-said"), `Withdrew ${what}.`);
    } catch (error) {
      const outcome = error instanceof RequestError ? "Didn't withdraw" : "May not have withdrawn";
      say(part("grants-said"), `${outcome} ${what}. ${messageOf(error)}`);
    }
    part("grants-said").focus();
    draw();
    readAfresh();
  }

  /**
   * @param {Listed} grant
   * @returns {import("../src/dom.js").View<Listed>}
   */
  function row(grant) {
    const { tool, conversationId, userId, by } = grant;
    const terms = h("span", { class: "hint" });
    const covers = h("span", { class: "hint" });
    const place = h(
      "span",
      {},
      userId && `For ${userId} in `,
      h("a", { href: addressOf(conversationId) }, conversationId),
    );
    const words = h("span", {}, h("strong", {}, title(tool)), place, terms, covers);
    // The next row moves up into this one's place, where the second press of a double click would land.
    const remove = button("Withdraw", "", (event) => event.detail > 1 || withdraw(grant));
    const label = `${title(tool)} in ${conversationId}`;
    return {
      node: h("li", {}, h("div", { class: "entry", role: "group", "aria-label": label }, words, remove)),
      update(grant) {
        say(terms, dotted(by && `Given by ${by}`, limitOf(grant)));
        say(covers, coverOf(grant));
      },
    };
  }

  bindFilter(part("grants-filter"), visit.signal, (typed) => {
    const isSameTenant = filter !== undefined && filter.tenant === typed.tenant;
    filter = typed;
    if (!isSameTenant) {
      grants = undefined;
      readAfresh();
    }
    draw();
  });
}

/**
 * @param {Listed} grant
 * @param {string[]} words In lower case.
 */
function matches({ tool, conversationId, userId, by }, words) {
  const text = [title(tool), tool, conversationId, userId, by].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}
