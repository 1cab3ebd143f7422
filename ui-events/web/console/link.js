// The page of a link to one question. Its token gets no events, and stops working once the question is over.

import { fill, h, say } from "../src/dom.js";
import { parseExact } from "../src/json.js";
import { planCard } from "../src/plan.js";
import { questionCard } from "../src/question.js";
import { styles } from "../src/styles.js";
import { gistOf, given, messageOf, namedRoles } from "../src/words.js";
import { part } from "./page.js";

/** @import { Question, Request, Resolved } from "../src/wire.js" */

const CHECK_MS = 5000;
const NOT_ALLOWED = -32003;
const OVER = "This question is over, or its link is no longer valid. There is nothing to answer here.";
const TOO_LATE = "Your answer changed nothing: this question is over, or its link is no longer valid.";

/**
 * @param {string} token
 * @param {string} conversationId
 * @param {string} permissionId
 */
export function showQuestion(token, conversationId, permissionId) {
  const root = part("question").attachShadow({ mode: "open" });
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);
  root.adoptedStyleSheets = [sheet];
  /** @type {Question | undefined} */
  let shown;
  let isOver = false;

  /**
   * @param {string} method
   * @param {object} params
   */
  async function post(method, params) {
    const response = await fetch("rpc", {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, conversationId } }),
    }).catch((cause) => {
      throw new Error("The server can't be reached. Try again in a moment.", { cause });
    });
    const reply = await response
      .text()
      .then(parseExact)
      .catch(() => undefined);
    if (reply && "result" in reply) return reply.result;
    const message = reply?.error?.message ?? `The server answered with status ${response.status}.`;
    const isRefused = response.status === 401 || reply?.error?.code === NOT_ALLOWED;
    throw Object.assign(new Error(message), { isRefused });
  }

  /** @returns {Promise<Question | undefined>} The question, while it waits. */
  function find() {
    return post("permission.list", { permissionId }).then(
      ({ questions }) => questions[0],
      (error) => (error.isRefused ? undefined : Promise.reject(error)),
    );
  }

  /** @type {Request} */
  async function request(method, params) {
    if (method !== "permission.respond") return post(method, params);
    const reply = await post(method, params).catch(async (error) => {
      // A missing role is refused with the same code as a link that has ended.
      if (!error.isRefused || (await find())) throw error;
    });
    end(reply?.applied && shown ? decided(shown, /** @type {Resolved} */ (params)) : [TOO_LATE]);
    return reply;
  }

  /** @param {(string | false | undefined)[]} lines */
  function end([first, ...rest]) {
    isOver = true;
    root.replaceChildren();
    say(part("unreachable"));
    fill(part("decided"), [h("strong", {}, first), ...rest.map((line) => line && h("p", {}, line))]);
    part("decided").hidden = false;
    part("decided").focus();
    document.title = "Sluicegate";
  }

  /** @param {Question} question */
  function draw(question) {
    shown = question;
    const answerer = { request, tell() {} };
    const isPlan = question.choices.includes("allow-plan");
    const { node } = isPlan ? planCard(question, answerer) : questionCard(question, answerer, false);
    const { script } = question;
    const from = script?.deferredFrom && h("span", { class: "subtitle" }, "Deferred from an earlier run");
    root.replaceChildren(h("div", { class: "card" }, script && h("p", { class: "job" }, script.title, from), node));
    document.title = "Waiting for you · Sluicegate";
  }

  async function check() {
    try {
      const question = await find();
      if (isOver) return;
      say(part("unreachable"));
      if (!question) return end([OVER]);
      if (!shown) draw(question);
    } catch (error) {
      if (isOver) return;
      say(part("unreachable"), messageOf(error));
    }
    setTimeout(check, CHECK_MS);
  }

  part("link").hidden = false;
  void check();
}

/**
 * The answer in words. The host doesn't tell a link which rows it deferred, or will ask about again.
 * @param {Question} question
 * @param {Resolved} answer
 */
function decided(question, answer) {
  const isPlan = answer.decision === "allow-plan";
  // Another answer is about the first call alone, unless it is a no.
  const request = isPlan || answer.decision === "deny" ? question : { ...question, plan: undefined };
  const asked = { request, isMidCall: false, ...answer };
  const unusual = question.plan?.unusual?.filter(
    (row) => !answer.include?.includes(row) && !answer.defer?.includes(row),
  );
  const roles = namedRoles(question.plan?.roles ?? []);
  return [
    `${given(asked)}.`,
    `The question was: ${gistOf(asked)}`,
    answer.message && `Your reason: ${answer.message}`,
    isPlan && Boolean(unusual?.length) && `Unusual rows that you didn't tick: ${unusual?.join(", ")}.`,
    Boolean(answer.except?.length) && "Rows that use an unticked row were left out with it.",
    Boolean(answer.defer?.length) && "Rows that go with a deferred row were deferred too.",
    isPlan && roles && `Some rows need ${roles}. If this link lacks that, they were deferred.`,
    Boolean(answer.edits?.length) && "Rows that may hold an old value will be asked about again.",
  ];
}
