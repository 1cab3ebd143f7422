import { button, disclosure, h, keyed, say } from "./dom.js";
import { SourcedElement } from "./sourced.js";
import { messageOf } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Stories } from "./fold.js" */
/** @import { Grant, Request } from "./wire.js" */

/** No event says that a grant has changed, so an open list is read again after any event, at most this often. */
const REFRESH_MS = 500;
const COVERS = new Map([
  ["mode", "ordinary calls"],
  ["pattern", "calls that add up to something large"],
  ["hold", "the calls outside the hold that were shown"],
  ["risk", "the risky commands that were shown"],
  ["plan", "calls that differ from a plan"],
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
  const none = h("p", { class: "size", hidden: "" }, "None stands. “Allow for this run” and “Always allow” give one.");
  const problem = h("p", { class: "problem", role: "alert", hidden: "" });
  const { node, refresh } = disclosure(["Lasting grants"], () => void keepFresh());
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
    const [terms, covers] = [h("span"), h("p", { class: "size" })];
    const withdraw = button("Withdraw", "", async () => {
      const outcome = await request("grant.withdraw", { grantId }).then(
        () => `Withdrew a grant for ${tool}.`,
        messageOf,
      );
      await load();
      say(said, outcome);
    });
    const words = h("div", { class: "deed" }, h("code", {}, tool), " ", terms, covers);
    const line = h(
      "div",
      { class: "row change-row", role: "group", "aria-label": tool },
      words,
      h("div", { class: "actions" }, withdraw),
    );
    return {
      node: h("li", {}, line),
      update(grant) {
        say(terms, termsOf(grant, stories));
        say(covers, `Covers ${grant.reasons.map((kind) => covered(kind, grant)).join("; ")}.`);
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
function termsOf({ runId, ahead, left, per }, stories) {
  const run = runId && `for the run “${stories.get(runId)?.run.title ?? runId}”`;
  const limit = left === undefined ? "no limit" : `${left} left${per ? " in this turn" : ""}`;
  return `${run ?? (ahead ? "given ahead by the app" : "for this conversation")} · ${limit}`;
}

/**
 * @param {string} kind
 * @param {Grant} grant
 */
function covered(kind, { ahead, anyDestination }) {
  if (kind !== "taint") return COVERS.get(kind) ?? kind;
  const where = ahead ? "no destination" : anyDestination ? "any destination" : "the destinations that were shown";
  return `calls after reading a stranger's words, to ${where}`;
}
