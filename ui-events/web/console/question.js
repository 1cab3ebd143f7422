// One question outside its run's story, as the inbox and a link's page show it: first to answer, and then how it ended.

import { FORBIDDEN, RequestError } from "../src/client.js";
import { fill, h } from "../src/dom.js";
import { planCard } from "../src/plan.js";
import { questionCard } from "../src/question.js";
import { styles } from "../src/styles.js";
import { decided, OVER, TOO_LATE } from "./outcome.js";

/** @import { ListedQuestion, Responded, Respond } from "../src/protocol.js" */
/** @import { Question, Request } from "../src/wire.js" */
/** @import { Outcome } from "./outcome.js" */

const sheet = new CSSStyleSheet();
sheet.replaceSync(styles);

/**
 * Whether the server refuses the token, or this use of it.
 * @param {unknown} error
 */
export function isRefusal(error) {
  return error instanceof RequestError && (error.isBadToken || error.code === FORBIDDEN);
}

/**
 * @param {Request} request Calls a method in the question's conversation.
 * @param {(outcome: Outcome) => void} onEnd
 */
export function questionPanel(request, onEnd) {
  const asked = h("div", { class: "asked" });
  const root = asked.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [sheet];
  const card = h("div", { class: "card" });
  const ending = h("div", { class: "panel decided", role: "status", tabindex: "-1", hidden: "" });
  let isOver = false;

  /** @param {Outcome} outcome */
  function end(outcome) {
    const hadFocus = asked.matches(":focus-within");
    isOver = true;
    asked.remove();
    fill(ending, [h("strong", {}, outcome.headline), ...outcome.lines.map((line) => h("p", {}, line))]);
    ending.hidden = false;
    onEnd(outcome);
    if (hadFocus) ending.focus();
  }

  /**
   * @param {ListedQuestion} question
   * @param {Respond} answer
   */
  async function respond(question, answer) {
    const reply = await request("permission.respond", answer).catch((error) => {
      if (!(error instanceof RequestError && error.isBadToken)) throw error;
      // A link's token ends with its question.
      return { applied: false };
    });
    const { applied } = /** @type {Responded} */ (reply);
    end(applied ? decided(question, answer, /** @type {Responded} */ (reply)) : TOO_LATE);
    return reply;
  }

  return {
    nodes: [asked, ending],
    /**
     * Draws the question, unless it is drawn already.
     * @param {ListedQuestion} question
     * @param {{afresh?: boolean}} [options] `afresh` draws it again. The tab keeps its ticks and corrections.
     */
    ask(question, { afresh = false } = {}) {
      if (isOver || (card.parentNode && !afresh)) return;
      /** @type {Request} */
      const answering = (method, params) =>
        method === "permission.respond" ? respond(question, /** @type {Respond} */ (params)) : request(method, params);
      const answerer = { request: answering, tell() {} };
      const isPlan = question.choices.includes("allow-plan");
      card.replaceChildren((isPlan ? planCard(question, answerer) : questionCard(question, answerer, false)).node);
      root.replaceChildren(card);
    },
    /**
     * Says that it no longer waits, unless the answer that was given here already does.
     * @param {Outcome} [outcome]
     */
    close(outcome = OVER) {
      if (!isOver) end(outcome);
    },
    /** @param {boolean} isAway While the server isn't answering, there are no buttons. */
    setAway(isAway) {
      card.classList.toggle("away", isAway);
    },
  };
}

/**
 * What a question is about, in one line.
 * @param {Question} question
 */
export function gistOf({ plan, summary }) {
  return plan && plan.rows > 1 ? plan.summary : summary;
}

/**
 * Every role that a yes to all of it needs.
 * @param {Question} question
 */
export function rolesOf({ plan, reasons }) {
  return [...new Set([...reasons.flatMap(({ role }) => role ?? []), ...(plan?.roles ?? [])])];
}

/**
 * The job that asks, in the words of its script.
 * @param {Question} question
 */
export function jobOf({ script }) {
  return script ? `${script.deferredFrom ? "Deferred from an earlier run" : "Job"}: “${script.title}”` : "";
}
