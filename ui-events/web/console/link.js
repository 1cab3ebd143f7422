// The page of a link to one question. Its token gets no events, and stops working once the question is over.

import { fill, h, say } from "../src/dom.js";
import { part } from "./page.js";
import { poll, showStatus } from "./poll.js";
import { isRefusal, jobOf, questionPanel } from "./question.js";
import { when } from "./words.js";

/** @import { Visit } from "./poll.js" */
/** @import { ListedQuestion, QuestionList, Viewer } from "../src/protocol.js" */

const CHECK_MS = 3000;
// The server forgets a link's token with its question, so it can't say which of these happened.
const OVER = {
  headline: "This question is over",
  lines: [
    "It has been answered or withdrawn, or this link has run out. There is nothing to answer here.",
    "If you were expecting to answer it, ask whoever sent you the link.",
  ],
};
const INCOMPLETE = {
  headline: "This link is incomplete",
  lines: ["Open it again from the message that you were sent. An address copied from this page doesn't work."],
};

/**
 * @param {Visit} visit
 * @param {string} conversationId
 * @param {string} permissionId
 * @param {boolean} hasToken
 */
export function showLink(visit, conversationId, permissionId, hasToken) {
  const ended = new AbortController();
  const request = (/** @type {string} */ method, /** @type {object} */ params) =>
    visit.client.request(method, { ...params, conversationId });
  const panel = questionPanel(request, () => {
    ended.abort();
    if (visit.signal.aborted) return;
    part("link-title").classList.add("unseen");
    part("link-about").hidden = part("link-problem").hidden = true;
    document.title = "Sluicegate";
    showStatus();
  });
  part("link-title").classList.remove("unseen");
  part("link-about").hidden = part("link-problem").hidden = true;
  part("question").replaceChildren(...panel.nodes);
  if (!hasToken) return panel.close(INCOMPLETE);

  /** @param {AbortSignal} signal */
  async function read(signal) {
    const reply = await visit.client
      .request("permission.list", { conversationId, permissionId }, signal)
      .catch((error) => (isRefusal(error) ? { questions: [] } : Promise.reject(error)));
    const { questions, viewer } = /** @type {QuestionList} */ (reply);
    if (!questions[0]) return panel.close(OVER);
    if (part("link-about").hidden) describe(questions[0], viewer);
    panel.ask(questions[0]);
    document.title = "Waiting for you · Sluicegate";
  }

  void poll({ ...visit, signal: AbortSignal.any([visit.signal, ended.signal]) }, CHECK_MS, read, (problem) => {
    say(part("link-problem"), problem);
    showStatus(problem ? "reconnecting" : "live");
    panel.setAway(Boolean(problem));
  });
}

/**
 * Says who asks, who answers, and by when.
 * @param {ListedQuestion} question
 * @param {Viewer | undefined} viewer
 */
function describe(question, viewer) {
  const { userId, at, expiresAt } = question;
  const who = [viewer?.by, viewer?.roles.join(" and ")].filter(Boolean).join(", ");
  const lines = [
    jobOf(question),
    `Asked ${userId ? `by ${userId}'s assistant ` : ""}on ${when(at)}.`,
    who && `You answer as ${who}.`,
    expiresAt && `No answer by ${when(expiresAt)} counts as a no.`,
  ];
  fill(
    part("link-about"),
    lines.map((line) => (line ? h("p", {}, line) : undefined)),
  );
  part("link-about").hidden = false;
}
