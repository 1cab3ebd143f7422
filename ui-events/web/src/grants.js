import { button, disclosure, h, keyed, say } from "./dom.js";
import { title } from "./plain.js";
import { SourcedElement } from "./sourced.js";
import { en, t } from "./wording.js";
import { messageOf } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Stories } from "./fold.js" */
/** @import { Grant, Request } from "./wire.js" */

/** No event says that a grant has changed, so an open list is read again after any event, at most this often. */
const REFRESH_MS = 500;
const COVERS = new Map([
  ["mode", en("everyday use, without asking")],
  ["pattern", en("large batches")],
  ["hold", en("what was shown of its use outside the assistant's task")],
  ["risk", en("the risky commands that were shown")],
  ["plan", en("use that differs from an approved plan")],
]);

/** `<script-grants>`: the conversation's lasting yeses, each of which can be withdrawn. */
export class ScriptGrants extends SourcedElement {
  /** @type {{stories?: Stories, request?: Request, update?: () => void} | undefined} */
  #shown;

  /** @protected */
  draw() {
    const [stories, request] = [this.source?.stories, this.request];
    if (!this.#shown || this.#shown.stories !== stories || this.#shown.request !== request) {
      const view = stories && request && grantList(stories, request);
      this.root.replaceChildren(...(view ? [view.node] : []));
      this.#shown = { stories, request, update: view?.update };
    }
    this.#shown.update?.();
  }
}

/**
 * It asks the server only while it is open.
 * @param {Stories} stories
 * @param {Request} request
 */
function grantList(stories, request) {
  const list = h("ul", { class: "box rows" });
  const show = keyed(list, (/** @type {Grant} */ { grantId }) => grantId, row);
  const said = h("p", { class: "size", role: "status" });
  const none = h(
    "p",
    { class: "size", hidden: "" },
    t("None stands. “Allow for this run” and “Always allow” give one."),
  );
  const problem = h("p", { class: "problem", role: "alert", hidden: "" });
  const { node, refresh } = disclosure([t("Saved permissions")], () => void keepFresh());
  node.className = "card grants";
  node.lastElementChild?.append(list, said, none, problem);
  list.hidden = said.hidden = true;
  let [busy, stale, latest] = [false, false, 0];

  async function load() {
    const mine = ++latest;
    try {
      const { grants } = /** @type {{grants: Grant[]}} */ (await request("grant.list", {}));
      if (mine !== latest) return;
      const focused = list.querySelector(":focus");
      // Two grants that cover the same have one id, and are withdrawn together.
      show([...new Map(grants.map((grant) => [grant.grantId, grant])).values()]);
      if (focused && !focused.isConnected) node.querySelector("summary")?.focus();
      none.hidden = grants.length > 0;
      say(problem);
    } catch (error) {
      if (mine === latest) say(problem, messageOf(error));
    }
  }

  async function keepFresh() {
    stale = true;
    if (busy) return;
    for (busy = true; stale && node.open && stories.status === "live";) {
      stale = false;
      await load();
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
    busy = false;
  }

  /**
   * @param {Grant} grant
   * @returns {View<Grant>}
   */
  function row({ grantId, tool }) {
    const name = title(tool);
    const terms = h("span");
    const covers = h("p", { class: "size" });
    const withdraw = button(t("Withdraw"), "", async () => {
      const outcome = await request("grant.withdraw", { grantId }).then(
        () => t("Withdrew “{name}”.", { name }),
        messageOf,
      );
      await load();
      say(said, outcome);
    });
    const words = h("div", { class: "deed" }, h("strong", {}, name), " ", terms, covers);
    const line = h(
      "div",
      { class: "row change-row", role: "group", "aria-label": name },
      words,
      h("div", { class: "actions" }, withdraw),
    );
    return {
      node: h("li", {}, line),
      update(grant) {
        say(terms, termsOf(grant, stories));
        say(covers, coverOf(grant));
      },
    };
  }

  node.addEventListener("toggle", () => say(said));
  return {
    node,
    update() {
      node.hidden = stories.status !== "live";
      refresh();
    },
  };
}

/**
 * @param {Grant} grant
 * @param {Stories} stories
 */
function termsOf(grant, stories) {
  const job = grant.runId && stories.get(grant.runId)?.run.title;
  const run = grant.runId && (job ? t("for the job “{job}”", { job }) : t("for one job"));
  return `${run ?? (grant.ahead ? t("given ahead by the app") : t("for this conversation"))} · ${limitOf(grant)}`;
}

/**
 * What is left of a grant's limit.
 * @param {Grant} grant
 */
export function limitOf({ left, per }) {
  if (left === undefined) return t("no limit");
  return per ? t("{n} left in this turn", { n: left }) : t("{n} left", { n: left });
}

/**
 * The questions that a grant answers.
 * @param {Grant} grant
 */
export function coverOf(grant) {
  const covered = grant.reasons.map((kind) =>
    kind === "taint" ? afterReading(grant) : t(COVERS.get(kind) ?? en("other questions")),
  );
  return t("Covers {uses}.", { uses: [...new Set(covered)].join("; ") });
}

/** @param {Grant} grant */
function afterReading({ ahead, anyDestination }) {
  if (ahead) return t("use after reading a stranger's words, if it sends nothing anywhere");
  if (anyDestination) return t("use after reading a stranger's words, to any destination");
  return t("use after reading a stranger's words, to the destinations that were shown");
}
