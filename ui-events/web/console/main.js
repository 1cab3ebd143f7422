// The console. `#token=T` runs scripts in a conversation of its own; `#token=T&conversation=ID` follows that one.

import { h, keyed, onceAFrame, say } from "../src/dom.js";
import { waiting } from "../src/fold.js";
import { connect } from "../src/index.js";
import { startComposer } from "./composer.js";
import { part, randomName } from "./page.js";

/** @import { Connection, Story } from "../src/index.js" */

const RUNS_A_PAGE = 30;
const STATUS = {
  live: "Live",
  reconnecting: "Reconnecting…",
  missing: "No such conversation yet",
  refused: "",
  lost: "",
};

const link = new URLSearchParams(location.hash.slice(1));
const followed = link.get("conversation");
const token = takeToken();

// Another link, pasted into this tab, differs only in its fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());
part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token");
  sessionStorage.setItem("token", String(typed).trim());
  location.reload();
});
if (token) start(token);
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
  say(part("refused"), why);
}

/** @param {string} token */
function start(token) {
  const conversationId = followed ?? localStorage.getItem("conversation") ?? "console";
  const connection = connect({
    url: new URL(".", location.href),
    conversationId,
    token,
    onStatus(status) {
      part("status").textContent = status === "missing" && !followed ? "" : STATUS[status];
      part("status").dataset.status = status;
      if (status === "refused") signIn("That token is wrong, has expired, or is for another conversation.");
      if (status === "lost") location.reload();
      // If this fails, so will Run, which says why.
      if (status === "missing" && !followed) connection.request("conversation.open", {}).catch(() => {});
    },
  });
  say(part("name"), conversationId);
  part("history").hidden = false;
  showRuns(connection);
  if (followed) return;

  part("compose").hidden = part("fresh").hidden = false;
  startComposer(connection);
  part("fresh").addEventListener("click", () => {
    localStorage.setItem("conversation", `console-${randomName()}`);
    location.reload();
  });
}

/** @param {Connection} connection */
function showRuns(connection) {
  let limit = RUNS_A_PAGE;
  const show = keyed(
    part("runs"),
    (/** @type {Story} */ { run }) => run.runId,
    ({ run }) => {
      const node = h(/** @type {"div"} */ ("script-story"), { "run-id": run.runId });
      return { node: Object.assign(node, { source: connection }) };
    },
  );
  const redraw = onceAFrame(() => {
    const all = connection.stories.all().reverse();
    const shown = all.filter(({ run }, index) => index < limit || run.state === "running");
    show(shown);
    part("empty").hidden = all.length > 0;
    part("older").hidden = shown.length === all.length;
  });
  /** @type {Set<Story>} */
  const asking = new Set();
  connection.stories.subscribe((story) => {
    // Not left to the next frame: a tab in the background gets none, and that is when the title matters.
    if (waiting(story).length) asking.add(story);
    else asking.delete(story);
    const title = asking.size ? "Waiting for you · Sluicegate" : "Sluicegate";
    if (document.title !== title) document.title = title;
    redraw();
  });
  part("older").addEventListener("click", () => {
    limit += RUNS_A_PAGE;
    redraw();
  });
}
