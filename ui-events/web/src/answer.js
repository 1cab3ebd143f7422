// The controls that answer a question.

import { button, disclosure, h, say } from "./dom.js";
import { DECISIONS, isRetry, messageOf, MID_CALL_DECISIONS } from "./words.js";

/** @import { Question, Request } from "./wire.js" */

/**
 * @typedef {object} Answerer
 * @property {Request} request
 * @property {(text?: string) => void} tell Says something that outlasts the question's card.
 */

// The next question appears where the last one was, so a click that was meant for that one must not answer it.
const UNREAD_MS = 400;
const MESSAGE_CHARS = 2000;
const RETRY_OFFERS = new Map([
  ["allow", "Run it again"],
  ["deny", "Don't run it again"],
]);

/**
 * @param {Question} question
 * @param {Answerer} answerer
 * @param {boolean} [isMidCall] The tool itself asks, while it runs.
 */
export function answering(question, { request, tell }, isMidCall) {
  const { permissionId, choices, reasons } = question;
  const problem = h("p", { class: "problem", role: "alert", hidden: "" });

  const limit = h("input", { type: "number", min: "1", step: "1", placeholder: "no limit" });
  const anywhere = h("input", { type: "checkbox" });
  const limits = fold("Limits for a lasting yes", h("label", {}, "At most", limit, "recipients, items or calls"));
  if (choices.includes("allow-run") && reasons.some(({ kind }) => kind === "taint")) {
    limits.lastElementChild?.append(h("label", {}, anywhere, "For this run, allow destinations not shown here too"));
  }
  limits.hidden = !choices.some(isLasting);

  const message = h("input", { type: "text", maxlength: String(MESSAGE_CHARS), autocomplete: "off" });
  const reason = fold("Give a reason with a no", h("label", {}, "Reason", message));
  // A tool is told only yes or no.
  reason.hidden = Boolean(isMidCall);
  message.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing && !event.repeat) void answer("deny");
  });

  /**
   * @param {string} decision
   * @param {() => object} [more] What it throws is shown, and nothing is sent.
   */
  async function answer(decision, more) {
    if (isLasting(decision) && !limit.checkValidity()) {
      limits.open = true;
      return say(problem, "The limit must be a whole number, 1 or more.");
    }
    say(problem);
    tell();
    try {
      const reply = await request("permission.respond", {
        permissionId,
        decision,
        ...(isLasting(decision) && limit.value && { limit: limit.valueAsNumber }),
        ...(decision === "allow-run" && anywhere.checked && { anyDestination: true }),
        ...(decision === "deny" && message.value.trim() && { message: message.value.trim() }),
        ...more?.(),
      });
      if (/** @type {{applied?: boolean} | undefined} */ (reply)?.applied === false) {
        tell("Your answer changed nothing: that question had already been answered, or had ended.");
      }
    } catch (error) {
      say(problem, messageOf(error));
    }
  }

  /**
   * @param {string} decision
   * @param {string} kind
   * @param {() => object} [more] Further params.
   */
  function answerButton(decision, kind, more) {
    const usual = (isMidCall ? MID_CALL_DECISIONS : DECISIONS).get(decision)?.offer ?? "";
    const offer = (isRetry(question) && RETRY_OFFERS.get(decision)) || usual;
    const node = button(offer, `${decision} ${kind}`, (event) => event.detail > 1 || answer(decision, more));
    unread(node);
    return node;
  }

  return {
    problem,
    limits,
    reason,
    button: answerButton,
    /**
     * A button for each of these decisions that the question offers.
     * @param {string[]} decisions
     * @param {string} [primary]
     * @param {() => object} [withAllow] Further params for `allow`.
     */
    offered: (decisions, primary, withAllow) =>
      decisions
        .filter((it) => choices.includes(it))
        .map((it) => answerButton(it, it === primary ? "primary" : "", it === "allow" ? withAllow : undefined)),
  };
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

/**
 * @param {string} name
 * @param {HTMLElement} control
 */
function fold(name, control) {
  const { node } = disclosure([name], () => {});
  node.className = "limits";
  node.lastElementChild?.append(control);
  return node;
}
