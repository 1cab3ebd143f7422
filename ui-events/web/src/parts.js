// The parts that a run's card and a direct call's card share.

import { button, h, keyed, say } from "./dom.js";
import { planCard } from "./plan.js";
import { questionCard } from "./question.js";
import { title as toolTitle } from "./plain.js";
import { en, t } from "./wording.js";
import { isNoToCall } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Asked, Direct, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

const STATES = [en("running"), en("waiting"), en("done"), en("partial"), en("failed"), en("stopped"), en("unknown")];

/**
 * What a card's mark shows, for a screen reader.
 * @param {string} state
 */
export function stateWord(state) {
  return t(STATES.find((it) => it === state));
}

/**
 * The line that opens and closes a card.
 * @param {() => void} toggleOpen
 */
export function headLine(toggleOpen) {
  const mark = h("span", { class: "mark", role: "img" });
  const verdict = h("span", { class: "verdict", hidden: "" });
  const title = h("span", { class: "title" });
  const subtitle = h("span", { class: "subtitle" });
  const words = h("span", { class: "words" }, verdict, title, subtitle);
  const toggle = h("button", { type: "button", class: "toggle" }, mark, words, h("span", { class: "chevron" }));
  toggle.addEventListener("click", toggleOpen);
  return { mark, verdict, title, subtitle, toggle };
}

/**
 * The open questions, and what became of the last answer.
 * @param {Story | Direct} story
 * @param {Request | undefined} request
 * @param {() => void} leave Gives the focus somewhere to go.
 * @returns {Required<View<Asked[]>>}
 */
export function openQuestions(story, request, leave) {
  const said = h("p", { class: "caution", role: "alert" });
  const dismiss = button(t("Dismiss"), "quiet", () => (leave(), tell()));
  const notice = h("div", { class: "notice", hidden: "" }, said, dismiss);
  function tell(text = "") {
    notice.hidden = !text;
    say(said, text);
  }
  const answerer = request && { request, tell };
  const list = h("div");
  const update = keyed(
    list,
    (/** @type {Asked} */ asked) => asked.request.permissionId,
    ({ request: question, isMidCall }) => {
      const view =
        answerer && question.choices.includes("allow-plan")
          ? planCard(question, answerer)
          : questionCard(question, answerer, isMidCall);
      const { toolName, script } = question;
      const noes = story.questions.filter((it) => isNoToCall(it) && it.request.toolName === toolName).length;
      const warning = t(
        "“{title}” has had a no once in this job. After a few, the rest get a no without a question.|“{title}” has had a no {n} times in this job. After a few, the rest get a no without a question.",
        { title: toolTitle(toolName), n: noes },
      );
      if (script && noes > 0 && !isMidCall) view.node.firstElementChild?.after(h("p", { class: "size" }, warning));
      return view;
    },
  );
  return { node: h("div", {}, notice, list), update };
}

/**
 * Gives a function that marks a card as out of touch, which hides its buttons, or as in touch again.
 * @param {HTMLElement} card
 * @param {() => void} leave Gives the focus somewhere to go.
 */
export function touch(card, leave) {
  return (/** @type {boolean} */ away) => {
    if (away === card.classList.contains("away")) return;
    if (card.querySelector(".actions :focus")) leave();
    card.classList.toggle("away", away);
    if (!away) for (const problem of card.querySelectorAll("p.problem")) say(/** @type {HTMLElement} */ (problem));
  };
}
