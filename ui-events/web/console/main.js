// The console. `#token=T` runs scripts in a conversation of its own; `#token=T&conversation=ID` follows that one.
// With `&question=ID` too, it shows only that question.

import { say } from "../src/dom.js";
import { waiting } from "../src/fold.js";
import { connect } from "../src/index.js";
import { complain, startComposer } from "./composer.js";
import { listConversations, ownConversation, startConversation } from "./conversations.js";
import { showQuestion } from "./link.js";
import { part } from "./page.js";

/** @import { Direct, Story } from "../src/fold.js" */
/** @import { Connection, ScriptConversation } from "../src/index.js" */

const STATUS = {
  live: "Live",
  reconnecting: "Reconnecting…",
  missing: "No such conversation yet",
  refused: "",
  lost: "",
};

const link = new URLSearchParams(location.hash.slice(1));
const followed = link.get("conversation");
const question = link.get("question");
const token = takeToken();

// Another link, pasted into this tab, differs only in its fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());
part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = new FormData(/** @type {HTMLFormElement} */ (event.target));
  sessionStorage.setItem("token", String(typed.get("token")).trim());
  const conversation = String(typed.get("conversation")).trim();
  history.replaceState(null, "", conversation ? `#${new URLSearchParams({ conversation })}` : location.pathname);
  location.reload();
});
if (followed && question) showQuestion(token ?? "", followed, question);
else if (token) start(token);
else signIn("");

/** Moves the token out of the address bar, where it could be seen or shared, to where only this tab can read it. */
function takeToken() {
  // Not through `link`, which would read a token's "+" as a space.
  const given = /[#&]token=([^&]+)/.exec(location.hash)?.[1];
  if (given) {
    sessionStorage.setItem("token", new URLSearchParams(`t=${given.replaceAll("+", "%2B")}`).get("t") ?? "");
    link.delete("token");
    history.replaceState(null, "", followed ? `#${link}` : location.pathname);
  }
  return sessionStorage.getItem("token");
}

/** @param {string} why */
function signIn(why) {
  sessionStorage.removeItem("token");
  part("compose").hidden = part("history").hidden = part("name").hidden = true;
  part("sign-in").hidden = false;
  part("followed").setAttribute("value", followed ?? "");
  say(part("refused"), why);
}

/** @param {string} token */
function start(token) {
  const conversationId = followed ?? ownConversation();
  const connection = connect({
    url: new URL(".", location.href),
    conversationId,
    token,
    onStatus(status) {
      part("status").textContent = status === "missing" && !followed ? "" : STATUS[status];
      part("status").dataset.status = status;
      if (status === "live") complain();
      if (status === "live") void refreshList();
      if (status === "refused") signIn("That token is wrong, has expired, or is for another conversation.");
      if (status === "lost") location.reload();
      // If this fails, so will Run, which says why.
      if (status === "missing" && !followed) connection.request("conversation.open", {}).catch(() => {});
    },
  });
  say(part("name"), conversationId);
  part("history").hidden = false;
  showRuns(connection);
  const refreshList = listConversations(conversationId, connection);
  if (followed) return;

  part("compose").hidden = part("fresh").hidden = false;
  startComposer(connection);
  part("fresh").addEventListener("click", startConversation);
}

/** @param {Connection} connection */
function showRuns(connection) {
  const { stories } = connection;
  const element = /** @type {ScriptConversation} */ (part("runs"));
  element.source = connection;

  /** @type {Set<Story | Direct>} */
  const asking = new Set();
  // Not left to the next frame: a tab in the background gets none, and that is when the title matters.
  stories.watch((entry) => {
    if (entry && waiting(entry).length) asking.add(entry);
    else if (entry) asking.delete(entry);
    const title = asking.size && stories.status === "live" ? "Waiting for you · Sluicegate" : "Sluicegate";
    if (document.title !== title) document.title = title;
  });
}
