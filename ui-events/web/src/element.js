import { card } from "./card.js";
import { SourcedElement } from "./sourced.js";

/** @import { Direct, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

/** `<script-story run-id="…">`: one run. The attribute `open` shows its record. */
export class ScriptStory extends SourcedElement {
  static observedAttributes = ["run-id", "open"];

  /** @type {{story: Story, request?: Request, view: ReturnType<typeof card>} | undefined} */
  #shown;

  /**
   * @protected
   * @param {Story | Direct} entry
   */
  shows(entry) {
    return "run" in entry && entry.run.runId === this.getAttribute("run-id");
  }

  /** @protected */
  draw() {
    const { source, request } = this;
    const story = source?.stories.get(this.getAttribute("run-id") ?? "");
    if (!source || !story) {
      this.#shown = undefined;
      return this.root.replaceChildren();
    }
    if (this.#shown?.story !== story || this.#shown.request !== request) {
      const origin = source.stories.get(story.run.deferredFrom ?? "");
      this.#shown = { story, request, view: card(story, request, () => this.toggleAttribute("open"), origin) };
      this.root.replaceChildren(this.#shown.view.node);
    }
    this.#shown.view.update({ open: this.hasAttribute("open"), status: source.stories.status });
  }
}
