// A run's changes to files, each with its own Undo.

import { h, paged, say } from "./dom.js";
import { undoControls } from "./undo.js";

/** @import { View } from "./dom.js" */
/** @import { ChangeSet, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

/**
 * @param {Story} story
 * @param {Request | undefined} request
 * @returns {Required<View<void>>}
 */
export function changeList(story, request) {
  const list = paged(
    (/** @type {ChangeSet} */ { id }) => id,
    ({ id, label }) => {
      const words = h("span", { class: "deed" }, label);
      const state = h("span", { class: "outcome" });
      const row = h(
        "div",
        { class: "row change-row", role: "group", "aria-label": label, tabindex: "-1" },
        words,
        state,
      );
      const undo = request && undoControls({ callId: id }, request, () => row.focus());
      row.append(h("div", { class: "actions" }, ...(undo?.buttons ?? [])));
      return {
        node: h("li", {}, row, undo?.panel),
        update(set) {
          say(state, set.undone ? "undone" : "");
          undo?.update([set], story.run.state === "running");
        },
      };
    },
  );
  list.node.className = "box";
  return { node: list.node, update: () => list.update(story.changeSets) };
}
