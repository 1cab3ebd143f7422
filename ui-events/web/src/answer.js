// The controls that answer a question.

import { button, folded, h, say } from "./dom.js";
import { t } from "./wording.js";

/** @import { Draft } from "./draft.js" */
/** @import { Question, Request } from "./wire.js" */

/**
 * @typedef {object} Answerer
 * @property {Request} request
 * @property {(text?: string) => void} tell Says something that outlasts the question's card.
 */

// The next question appears where the last one was, so a click that was meant for that one must not answer it.
const UNREAD_MS = 400;
const MESSAGE_CHARS = 2000;

/**
 * @param {Question} question
 * @param {Draft} draft
 * @param {Answerer["tell"]} tell
 */
export function answering({ choices, reasons }, draft, tell) {
  const problem = h("p", { class: "problem", role: "alert", hidden: "" });
  draft.subscribe(() => {
    const state = draft.getState();
    say(problem, state.problem);
    if (state.phase === "late")
      tell(t("Your answer changed nothing: that question had already been answered, or had ended."));
  });

  const limit = h("input", { type: "number", min: "1", step: "1", placeholder: t("no limit") });
  const anywhere = h("input", { type: "checkbox" });
  const limits = folded(
    t("Limits for a lasting yes"),
    h("label", {}, t("At most"), limit, t("recipients, items or calls")),
    choices.includes("allow-run") &&
      reasons.some(({ kind }) => kind === "taint") &&
      h("label", {}, anywhere, t("For this run, allow destinations not shown here too")),
  );
  limits.hidden = !choices.some(isLasting);

  const message = h("input", { type: "text", maxlength: String(MESSAGE_CHARS), autocomplete: "off" });
  message.value = draft.getState().message;
  message.addEventListener("input", () => draft.setMessage(message.value));
  const purpose = draft.getState().isPlan ? t("Say why you deny it, or leave some out") : t("Give a reason with a no");
  const reason = folded(purpose, h("label", {}, t("Reason"), message));
  reason.open = Boolean(message.value);

  /** @param {string} decision */
  function answer(decision) {
    tell();
    if (!isLasting(decision)) return draft.respond(decision);
    if (!limit.checkValidity()) {
      limits.open = true;
      return say(problem, t("The limit must be a whole number, 1 or more."));
    }
    return draft.respond(decision, {
      ...(limit.value && { limit: limit.valueAsNumber }),
      ...(decision === "allow-run" && anywhere.checked && { anyDestination: true }),
    });
  }

  /**
   * @param {string} decision
   * @param {string} label
   */
  function answerButton(decision, label, kind = "") {
    const node = button(label, `${decision} ${kind}`, (event) => event.detail > 1 || answer(decision));
    unread(node);
    return node;
  }

  const lasting = [
    choices.includes("allow-run") && answerButton("allow-run", t("Allow for this run")),
    choices.includes("allow-always") && answerButton("allow-always", t("Always allow")),
  ];
  return { problem, limits, reason, lasting, button: answerButton };
}

/** @type {WeakMap<HTMLElement, ReturnType<typeof setTimeout>>} */
const timers = new WeakMap();

/**
 * Has a button that has only just appeared ignore presses for a moment.
 * @param {HTMLElement} node
 */
export function unread(node) {
  node.setAttribute("aria-disabled", "true");
  clearTimeout(timers.get(node));
  timers.set(
    node,
    setTimeout(() => node.removeAttribute("aria-disabled"), UNREAD_MS),
  );
}

/** @param {string} decision */
function isLasting(decision) {
  return decision === "allow-run" || decision === "allow-always";
}
