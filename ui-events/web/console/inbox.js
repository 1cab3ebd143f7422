// The inbox: every question that waits, oldest first, each of which opens to be answered in place.

import { button, h, keyed, say } from "../src/dom.js";
import { addressOf, bindFilter } from "./address.js";
import { part } from "./page.js";
import { poll, showProblem } from "./poll.js";
import { gistOf, jobOf, questionPanel, rolesOf } from "./question.js";
import { count, dotted, ownerOf, when } from "./words.js";

/** @import { Client } from "../src/client.js" */
/** @import { Visit } from "./poll.js" */
/** @import { ListedQuestion, QuestionList } from "../src/protocol.js" */

/** @typedef {{question: ListedQuestion, isWaiting: boolean, isAway: boolean}} Item */

const PAGE = 100;
const REFRESH_MS = 2000;
const COUNT_MS = 5000;

/**
 * Keeps the number beside "Inbox" up to date while another view is shown.
 * @param {Visit} visit
 */
export function countWaiting(visit) {
  /** @param {AbortSignal} signal */
  async function read(signal) {
    showCount(await readPages(visit.client, {}, 1, signal));
  }
  void poll(visit, COUNT_MS, read, (problem) => problem && say(part("waiting")));
}

/** @param {QuestionList} [list] */
function showCount(list) {
  const text = list?.questions.length ? `${list.questions.length}${list.next ? "+" : ""}` : "";
  say(part("waiting"), text);
  return text;
}

/**
 * @param {Client} client
 * @param {object} filter
 * @param {number} pages
 * @param {AbortSignal} signal
 * @returns {Promise<QuestionList>}
 */
async function readPages(client, filter, pages, signal) {
  /** @type {ListedQuestion[]} */
  const questions = [];
  /** @type {string | undefined} */
  let next;
  do {
    const reply = await client.request("permission.list", { ...filter, after: next, limit: PAGE }, signal);
    const page = /** @type {QuestionList} */ (reply);
    questions.push(...page.questions);
    next = page.next;
  } while (next && --pages > 0);
  return { questions, next };
}

/** @param {Visit} visit */
export function showInbox(visit) {
  bindFilter(part("inbox-filter"), visit.signal, (filter, signal) => showList({ ...visit, signal }, filter));
}

/**
 * @param {Visit} visit
 * @param {Record<string, string>} filter
 */
function showList(visit, filter) {
  const isFiltered = Object.keys(filter).length > 0;
  const list = h("ul", { class: "rows", hidden: "" });
  const show = keyed(
    list,
    (/** @type {Item} */ { question }) => question.permissionId,
    ({ question }) => row(question, visit.client),
  );
  /** @type {Map<string, Item>} */
  const items = new Map();
  let pages = 1;
  const more = button("Show more", "more", () => void pages++);
  more.hidden = true;
  part("inbox-list").replaceChildren(list, more);
  say(part("inbox-count"), "Loading…");
  if (isFiltered) part("inbox-options").setAttribute("open", "");

  /** @param {AbortSignal} signal */
  async function read(signal) {
    const found = await readPages(visit.client, filter, pages, signal);
    const waiting = new Set(found.questions.map(({ permissionId }) => permissionId));
    // While one is open, no row is taken away, since that would move its buttons under the pointer.
    const isReading = Boolean(list.querySelector(":scope > li > details[open]"));
    for (const [id, item] of items) {
      item.isWaiting = waiting.has(id);
      if (!item.isWaiting && !isReading) items.delete(id);
    }
    for (const question of found.questions) {
      if (!items.has(question.permissionId))
        items.set(question.permissionId, { question, isWaiting: true, isAway: false });
    }
    more.hidden = !found.next;
    say(part("inbox-count"), summaryOf(found, isFiltered));
    const number = showCount(isFiltered ? undefined : found);
    document.title = `${number && `(${number}) `}Inbox · Sluicegate`;
  }

  void poll(visit, REFRESH_MS, read, (problem) => {
    showProblem("inbox", problem);
    const hadFocus = list.matches(":focus-within");
    show([...items.values()].map((item) => ({ ...item, isAway: Boolean(problem) })));
    if (hadFocus && !list.matches(":focus-within")) part("inbox-title").focus({ preventScroll: true });
  });
}

/**
 * @param {QuestionList} list
 * @param {boolean} isFiltered
 */
function summaryOf({ questions: { length }, next }, isFiltered) {
  if (next) return `The oldest ${count(length, "question")}. More are waiting.`;
  if (length) return `${count(length, "question")} waiting${length > 1 ? ", oldest first" : ""}.`;
  return isFiltered ? "No waiting question matches." : "Nothing is waiting. New questions appear here.";
}

/**
 * @param {ListedQuestion} question
 * @param {Client} client
 * @returns {import("../src/dom.js").View<Item>}
 */
function row(question, client) {
  const { conversationId, at, expiresAt } = question;
  const roles = rolesOf(question);
  const state = h("span", { class: "waiting" });
  // It is never empty, so that the row keeps its height when the question ends.
  say(state, roles.length ? `Waiting for the role ${roles.join(" and ")}` : "Waiting");
  const about = h("span", { class: "hint" }, dotted(ownerOf(question) || conversationId, jobOf(question), when(at)));
  const summary = h("summary", { class: "entry" }, h("span", {}, h("strong", {}, gistOf(question)), about, state));
  const signature = signatureFields(roles, () => panel.ask(question, { afresh: true }));
  const deadline = h("span", {}, expiresAt !== undefined && `No answer by ${when(expiresAt)} counts as a no. `);

  /** @type {import("../src/wire.js").Request} */
  async function request(method, params) {
    // The card asks this to learn who is looking, and the server's token is nobody's.
    if (method === "permission.list") return { questions: [question], viewer: signature.read() };
    const signed = method === "permission.respond" ? signature.read() : {};
    return client.request(method, { ...params, ...signed, conversationId });
  }
  const panel = questionPanel(request, ({ headline }) => {
    say(state, headline);
    node.classList.add("ended");
    signature.node.hidden = deadline.hidden = true;
  });
  const foot = h(
    "p",
    { class: "hint" },
    deadline,
    h("a", { href: addressOf(conversationId) }, "Open its conversation"),
  );
  // Details that share a name open one at a time.
  const details = h(
    "details",
    { name: "question" },
    summary,
    h("div", { class: "opened" }, signature.node, ...panel.nodes, foot),
  );
  details.addEventListener("toggle", () => {
    if (!details.open) return;
    signature.restore();
    panel.ask(question);
    summary.scrollIntoView({ block: "nearest" });
  });
  const node = h("li", {}, details);
  return {
    node,
    update({ isWaiting, isAway }) {
      if (!isWaiting) panel.close();
      panel.setAway(isAway);
    },
  };
}

/**
 * Who answers. The server's token has no name, and may claim any role, so a role is ticked afresh for each question.
 * @param {string[]} roles
 * @param {() => void} onRoles Called when the ticked roles change.
 */
function signatureFields(roles, onRoles) {
  const name = h("input", { autocomplete: "name", maxlength: "100" });
  name.addEventListener("input", () => sessionStorage.setItem("name", name.value));
  const boxes = roles.map((role) => h("input", { type: "checkbox", value: role }));
  for (const box of boxes) box.addEventListener("change", onRoles);
  const claims = boxes.map((box) => h("label", { class: "role" }, box, `I answer as ${box.value}`));
  return {
    node: h("div", { class: "signature" }, h("label", {}, "Your name, for the record (optional)", name), ...claims),
    restore: () => void (name.value = sessionStorage.getItem("name") ?? ""),
    read: () => ({
      by: name.value.trim() || undefined,
      roles: boxes.filter(({ checked }) => checked).map(({ value }) => value),
    }),
  };
}
