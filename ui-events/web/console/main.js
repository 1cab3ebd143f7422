// The console: signing in, and showing the view that the address names.

import { createClient, FORBIDDEN, RequestError } from "../src/client.js";
import { say } from "../src/dom.js";
import { addressOf, readAddress } from "./address.js";
import { isOwn, ownConversation, showConversation } from "./conversation.js";
import { showConversations } from "./conversations.js";
import { showGrants } from "./grants.js";
import { countWaiting, showInbox } from "./inbox.js";
import { showLink } from "./link.js";
import { part } from "./page.js";
import { poll, showStatus } from "./poll.js";
import { dropToken, heldToken, keepToken, signOut, takeTokenFromAddress, watchForSignOut } from "./session.js";

/** @import { Visit } from "./poll.js" */

/** The views across conversations, which need the server's token. */
const VIEWS = new Map([
  ["inbox", showInbox],
  ["conversations", showConversations],
  ["grants", showGrants],
]);
const REFUSED = "That token is wrong, has expired, or is for another conversation.";
const NEEDS_CONVERSATION = "That token is for one conversation. Give it again, with that conversation's id.";

let shown = new AbortController();
/** @type {Map<string, boolean>} Whether each token that was tried is the server's. */
const isServers = new Map();

watchForSignOut();
addEventListener("hashchange", () => route().then(focusHeading));
part("sign-out").addEventListener("click", signOut);
part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const typed = new FormData(form);
  form.reset();
  keepToken(String(typed.get("token")).trim());
  const conversation = String(typed.get("conversation")).trim();
  if (conversation) history.replaceState(null, "", addressOf(conversation));
  else if (readAddress().has("conversation")) history.replaceState(null, "", location.pathname);
  void route().then(focusHeading);
});
void route();

async function route() {
  takeTokenFromAddress();
  const address = readAddress();
  const conversation = address.get("conversation");
  const question = address.get("question");
  const token = heldToken(question) ?? heldToken();
  const client = createClient({ url: new URL(".", location.href), token: token ?? "" });
  const visit = { client, signal: clear(), refused: () => signIn(REFUSED) };
  part("sign-out").hidden = !heldToken();

  if (conversation && question) {
    part("views").hidden = true;
    part("link").hidden = false;
    return showLink(visit, conversation, question, Boolean(token));
  }
  if (!token) return signIn("");
  if (!isServers.has(token)) await identify(visit, token);
  if (visit.signal.aborted) return;
  const isOperator = isServers.get(token) === true;
  part("views").hidden = !isOperator;
  if (!isOperator && !conversation) return signIn(NEEDS_CONVERSATION);

  const view = (!conversation && address.get("view")) || "";
  const show = VIEWS.get(view);
  if (isOperator && view !== "inbox") countWaiting(visit);
  if (show) {
    reveal(view, view);
    return show(visit);
  }
  const id = conversation ?? ownConversation();
  const hasForm = isOperator && isOwn(id);
  // Back has to return to this conversation, whichever the tab has turned to since.
  if (!conversation) history.replaceState(null, "", addressOf(id));
  reveal("history", hasForm ? "script" : "conversations");
  showConversation(visit, token, id, hasForm);
}

/** Ends the view that is shown, and gives the next one's signal. */
function clear() {
  shown.abort();
  shown = new AbortController();
  for (const view of document.querySelectorAll("main > [id]")) view.setAttribute("hidden", "");
  for (const link of part("views").children) link.removeAttribute("aria-current");
  document.title = "Sluicegate";
  showStatus();
  return shown.signal;
}

/**
 * @param {string} section
 * @param {string} tab
 */
function reveal(section, tab) {
  part(section).hidden = false;
  part(`to-${tab}`).setAttribute("aria-current", "page");
}

/** Tells a screen reader that the page has changed, as loading a new one would. */
function focusHeading() {
  const heading = document.querySelector("main > :not([hidden]) h2[tabindex]");
  if (heading instanceof HTMLElement) heading.focus({ preventScroll: true });
}

/**
 * Finds out whether a token is the server's or a person's, trying until the server answers.
 * @param {Visit} visit
 * @param {string} token
 */
function identify(visit, token) {
  const known = new AbortController();
  /** @param {AbortSignal} signal */
  async function read(signal) {
    try {
      await visit.client.request("conversation.list", { limit: 1 }, signal);
      isServers.set(token, true);
    } catch (error) {
      if (!(error instanceof RequestError && error.code === FORBIDDEN && !error.isBadToken)) throw error;
      isServers.set(token, false);
    }
    known.abort();
  }
  const signal = AbortSignal.any([visit.signal, known.signal]);
  return poll({ ...visit, signal }, 0, read, () => showStatus("reconnecting"));
}

/** @param {string} why */
function signIn(why) {
  clear();
  dropToken();
  part("views").hidden = part("sign-out").hidden = true;
  part("sign-in").hidden = false;
  part("followed").setAttribute("value", readAddress().get("conversation") ?? "");
  say(part("refused"), why);
}
