// One conversation: its runs, and the form for a new one if a console started it.

import { say } from "../src/dom.js";
import { waiting } from "../src/fold.js";
import { connect } from "../src/index.js";
import { addressOf } from "./address.js";
import { complain, startComposer } from "./composer.js";
import { part, randomName } from "./page.js";
import { showStatus } from "./poll.js";

/** @import { Direct, Stories, Story } from "../src/fold.js" */
/** @import { ScriptConversation } from "../src/index.js" */
/** @import { Visit } from "./poll.js" */

const MOST_TITLES = 100;

/**
 * Whether a console started it. A run from the form would change a backend's settings, so the others have no form.
 * @param {string} id
 */
export function isOwn(id) {
  return /^console(-[0-9a-f]{12})?$/.test(id);
}

/** The conversation that this tab ran scripts in last, which it keeps whatever other tabs turn to. */
export function ownConversation() {
  return sessionStorage.getItem("conversation") ?? localStorage.getItem("conversation") ?? "console";
}

/**
 * The title of its first run, for a console's conversation that this browser has shown.
 * @param {string} id
 */
export function titleOf(id) {
  return titles().get(id);
}

/** @returns {Map<string, string>} */
function titles() {
  return new Map(JSON.parse(localStorage.getItem("titles") ?? "[]"));
}

/**
 * @param {Visit} visit
 * @param {string} token
 * @param {string} conversationId
 * @param {boolean} hasForm
 */
export function showConversation({ client, signal, refused }, token, conversationId, hasForm) {
  let wasAway = false;
  const connection = connect({
    url: client.base,
    conversationId,
    token,
    onStatus(status) {
      showStatus(status === "missing" && hasForm ? "" : status);
      // An error from while the server was away no longer holds.
      if (wasAway && status !== "reconnecting") complain();
      wasAway = status === "reconnecting";
      if (status === "refused") refused();
      if (status === "lost") location.reload();
      // If this fails, so will Run, which says why.
      if (status === "missing" && hasForm) connection.request("conversation.open", {}).catch(() => {});
    },
  });
  const runs = /** @type {ScriptConversation} */ (part("runs"));
  runs.source = connection;
  signal.addEventListener("abort", () => {
    connection.close();
    runs.source = undefined;
  });
  say(part("name"), conversationId);
  titleWhileAsking(connection.stories);
  part("compose").hidden = part("fresh").hidden = !hasForm;
  if (!hasForm) return;

  for (const storage of [sessionStorage, localStorage]) storage.setItem("conversation", conversationId);
  const unsubscribe = connection.stories.subscribe(({ run }) => {
    unsubscribe();
    localStorage.setItem("titles", JSON.stringify([...titles().set(conversationId, run.title)].slice(-MOST_TITLES)));
  });
  startComposer(connection, signal);
  part("fresh").addEventListener("click", () => location.assign(addressOf(`console-${randomName()}`)), { signal });
}

/** @param {Stories} stories */
function titleWhileAsking(stories) {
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
