import { directCard } from "./direct.js";
import { button, h, keyed, say } from "./dom.js";
import { isOver } from "./fold.js";
import { SourcedElement } from "./sourced.js";
import { t } from "./wording.js";
import { OUT_OF_TOUCH } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Direct, Stories, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

const PAGE = 30;

/** `<script-conversation>`: its runs and direct calls in order, or with `newest-first` the other way round. */
export class ScriptConversation extends SourcedElement {
  static observedAttributes = ["newest-first"];

  #limit = PAGE;
  /** @type {Set<Story | Direct>} */
  #drawn = new Set();
  /** @type {{stories?: Stories, request?: Request, update: () => void} | undefined} */
  #shown;

  /** @protected */
  draw() {
    const { request } = this;
    const stories = this.source?.stories;
    if (!this.#shown || this.#shown.stories !== stories || this.#shown.request !== request) {
      this.#shown = { stories, request, update: this.#build(stories) };
    }
    this.#shown.update();
  }

  /** @param {Stories | undefined} stories */
  #build(stories) {
    const list = h("div", { class: "entries" });
    const show = keyed(
      list,
      (/** @type {Story | Direct} */ entry) => ("run" in entry ? entry.run.runId : entry.callId),
      (entry) => this.#view(entry),
    );
    const away = h("p", { class: "caution", role: "status" });
    const empty = h("slot");
    const older = button(t("Show older"), "", () => {
      this.#limit += PAGE;
      this.draw();
    });
    const grants = h("script-grants");
    grants.source = stories && { stories, request: this.request };
    const node = h("div", { class: "entries" }, away, older, list, grants, empty);
    this.root.replaceChildren(node);
    this.#drawn = new Set();

    return () => {
      const all = stories?.entries() ?? [];
      // One that was drawn while it went on stays, so that its ending can be seen.
      const open = (/** @type {Story | Direct} */ entry) => !isOver(entry) && this.#drawn.add(entry);
      const shown = all.filter((it, index) => open(it) || index >= all.length - this.#limit || this.#drawn.has(it));
      const newestFirst = this.hasAttribute("newest-first");
      show(newestFirst ? shown.reverse() : shown);
      const [first, last] = newestFirst ? [grants, older] : [older, grants];
      if (first.nextSibling !== list) list.before(first);
      if (list.nextSibling !== last) list.after(last);
      older.hidden = shown.length === all.length;
      empty.hidden = all.length > 0;
      grants.hidden = !this.request || stories?.status !== "live";
      const status = stories?.status ?? "live";
      say(away, status === "missing" && all.length === 0 ? "" : t(OUT_OF_TOUCH.get(status)));
    };
  }

  /**
   * @param {Story | Direct} entry
   * @returns {View<Story | Direct>}
   */
  #view(entry) {
    if (!("run" in entry)) {
      const { node, update } = directCard(entry, this.request);
      return { node, update: () => update(this.source?.stories.status !== "live") };
    }
    const node = h("script-story", { "run-id": entry.run.runId });
    node.source = this.source && { stories: this.source.stories, request: this.request };
    return { node };
  }
}
