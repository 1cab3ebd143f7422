// The server's conversations, and searching them.

import { h, paged, say } from "../src/dom.js";
import { addressOf, bindFilter } from "./address.js";
import { titleOf } from "./conversation.js";
import { part } from "./page.js";
import { poll, showProblem } from "./poll.js";
import { count, dotted, ownerOf, when } from "./words.js";

/** @import { ConversationList, ListedConversation } from "../src/protocol.js" */
/** @import { Visit } from "./poll.js" */

const MOST = 1000;
const REFRESH_MS = 10_000;

/** @param {Visit} visit */
export function showConversations(visit) {
  const list = paged((/** @type {ListedConversation} */ it) => it.conversationId, row);
  list.update([]);
  part("conversations-list").replaceChildren(list.node);
  say(part("conversations-count"), "Loading…");

  bindFilter(part("conversations-filter"), visit.signal, (filter, signal) => {
    /** @param {AbortSignal} signal */
    async function read(signal) {
      const reply = await visit.client.request("conversation.list", { ...filter, limit: MOST }, signal);
      const { conversations, next } = /** @type {ConversationList} */ (reply);
      list.update(conversations.sort((a, b) => Math.sign(b.questions) - Math.sign(a.questions) || b.usedAt - a.usedAt));
      const found = count(conversations.length, "conversation");
      const none = filter.search ? "No conversation matches." : "There are no conversations yet.";
      const all = conversations.length ? found : none;
      say(part("conversations-count"), next ? `The first ${found}, by id. Search to find the others.` : all);
    }
    void poll({ ...visit, signal }, REFRESH_MS, read, (problem) => showProblem("conversations", problem));
  });
}

/**
 * @param {ListedConversation} conversation
 * @returns {import("../src/dom.js").View<ListedConversation>}
 */
function row({ conversationId: id }) {
  const title = titleOf(id);
  const details = h("span", { class: "hint" });
  const waiting = h("span", { class: "waiting" });
  const words = h("span", {}, h("strong", {}, title ?? id), details);
  return {
    node: h("li", {}, h("a", { class: "entry", href: addressOf(id) }, words, waiting)),
    update(conversation) {
      say(details, dotted(title && id, ownerOf(conversation), when(conversation.usedAt)));
      say(waiting, conversation.questions ? `${conversation.questions} waiting` : "");
    },
  };
}
