// The server's other conversations. Those that a console started are opened to run scripts in, and the rest are followed.

import { h, paged, say } from "../src/dom.js";
import { count, messageOf } from "../src/words.js";
import { part, randomName } from "./page.js";

/** @import { Connection } from "../src/connect.js" */

/** @typedef {{conversationId: string, userId?: string, usedAt: number, questions: number}} Listed */

const PAGE = 1000;
const MOST_TITLES = 100;
const OWN = /^console(-[0-9a-f]{12})?$/;

/** The conversation that this tab runs scripts in, which it keeps whatever other tabs turn to. */
export function ownConversation() {
  const id = sessionStorage.getItem("conversation") ?? localStorage.getItem("conversation") ?? "console";
  sessionStorage.setItem("conversation", id);
  return id;
}

export function startConversation() {
  turnTo(`console-${randomName()}`);
}

/**
 * A person's token may not list conversations, so the list stays hidden until it has been read once.
 * @param {string} shown The conversation that this tab shows.
 * @param {Connection} connection
 * @returns {() => Promise<void>} Reads the list again.
 */
export function listConversations(shown, { stories, request }) {
  const list = paged((/** @type {Listed} */ it) => it.conversationId, row);
  part("conversations").append(list.node);
  let latest = 0;
  async function refresh() {
    const mine = ++latest;
    try {
      const others = (await readAll(request)).filter(({ conversationId }) => conversationId !== shown);
      if (mine !== latest) return;
      list.update(others.sort((a, b) => Math.sign(b.questions) - Math.sign(a.questions) || b.usedAt - a.usedAt));
      say(part("elsewhere"), waits(others.reduce((sum, { questions }) => sum + questions, 0)));
      say(part("unlisted"));
      part("earlier").hidden = others.length === 0;
    } catch (error) {
      if (mine === latest) say(part("unlisted"), messageOf(error));
    }
  }
  part("earlier").addEventListener("toggle", refresh);
  addEventListener("focus", refresh);
  const unsubscribe = stories.subscribe(({ run }) => {
    unsubscribe();
    if (!OWN.test(shown)) return;
    localStorage.setItem("titles", JSON.stringify([...titles().set(shown, run.title)].slice(-MOST_TITLES)));
  });
  return refresh;
}

/** @param {Connection["request"]} request */
async function readAll(request) {
  /** @type {Listed[]} */
  const all = [];
  /** @type {string | undefined} */
  let after;
  do {
    const reply = await request("conversation.list", { after, limit: PAGE });
    const page = /** @type {{conversations: Listed[], next?: string}} */ (reply);
    all.push(...page.conversations);
    after = page.next;
  } while (after);
  return all;
}

/**
 * The first run's title, for each of the console's conversations that this browser has shown.
 * @returns {Map<string, string>}
 */
function titles() {
  return new Map(JSON.parse(localStorage.getItem("titles") ?? "[]"));
}

/** @param {number} questions */
function waits(questions) {
  return questions ? `${count(questions, "question")} waiting` : "";
}

/**
 * @param {Listed} conversation
 * @returns {import("../src/dom.js").View<Listed>}
 */
function row({ conversationId: id }) {
  const [details, waiting] = [h("span", { class: "hint" }), h("span", { class: "waiting" })];
  const name = h("span", {}, titles().get(id), " ", h("code", {}, id));
  const open = h("button", { type: "button" }, name, waiting, details);
  open.addEventListener("click", () => turnTo(id));
  return {
    node: h("li", {}, open),
    update({ userId, usedAt, questions }) {
      const when = new Date(usedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
      say(details, [userId, when].filter(Boolean).join(" · "));
      say(waiting, waits(questions));
    },
  };
}

/**
 * A run from the form would change a backend's settings, so its conversation is only followed.
 * @param {string} id
 */
function turnTo(id) {
  const isOwn = OWN.test(id);
  if (isOwn) for (const storage of [sessionStorage, localStorage]) storage.setItem("conversation", id);
  history.replaceState(null, "", isOwn ? location.pathname : `#${new URLSearchParams({ conversation: id })}`);
  location.reload();
}
