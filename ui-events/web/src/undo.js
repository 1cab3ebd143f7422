// Undo and Redo. Each shows what it would do before it does it.

import { button, disclosure, fill, h, paged, pane, say } from "./dom.js";
import { countChanges } from "./fold.js";
import { count, messageOf } from "./words.js";

/** @import { Story } from "./fold.js" */
/** @import { Request, UndoResult } from "./wire.js" */

/** @typedef {"undo" | "redo"} Direction */

const VERBS = { undo: "Undo", redo: "Redo" };
const ACTIONS = new Map([
  ["restore", "Restore"],
  ["remove", "Remove"],
  ["recreate", "Bring back"],
  ["move", "Move"],
]);

/**
 * @param {string} runId
 * @param {Request} request
 * @param {() => void} leave Gives the focus somewhere to go when the panel closes.
 */
export function undoControls(runId, request, leave) {
  const panel = h("div", { class: "preview", role: "group", "aria-label": "Preview", tabindex: "-1", hidden: "" });
  const undo = button("", "", () => preview("undo", false));
  const redo = button("", "", () => preview("redo", false));

  /** @param {import("./dom.js").Child[]} children */
  function show(...children) {
    fill(panel, children);
    panel.hidden = false;
    panel.focus();
  }

  function close() {
    leave();
    panel.hidden = true;
    panel.replaceChildren();
  }

  const closing = () => h("div", { class: "actions" }, button("Close", "", close));

  /**
   * @param {{direction: Direction, force: boolean, preview?: boolean}} params
   * @param {(result: UndoResult) => void} then
   */
  function send(params, then) {
    return request("run.undo", { runId, ...params }).then(
      (result) => then(/** @type {UndoResult} */ (result)),
      (error) => show(h("p", { class: "problem", role: "alert" }, messageOf(error)), closing()),
    );
  }

  /**
   * @param {Direction} direction
   * @param {boolean} force
   * @returns {Promise<void>}
   */
  function preview(direction, force) {
    const verb = VERBS[direction];
    // A file can change between the preview and the press, so what was left alone is told again.
    const confirm = () =>
      send({ direction, force }, ({ skipped }) => (skipped.length ? show(...leftAlone(skipped), closing()) : close()));
    return send({ direction, force, preview: true }, ({ restored, skipped, irreversible }) => {
      const lead = restored.length ? `${verb} will change ${count(restored.length, "path")}` : "Nothing would change";
      show(
        h("p", { class: "ask" }, lead),
        restored.length > 0 && list(restored, restoredRow),
        ...leftAlone(skipped),
        direction === "undo" && irreversible.length > 0 && h("p", { class: "caution" }, beyondUndo(irreversible)),
        h(
          "div",
          { class: "actions" },
          restored.length > 0 && button(verb, "primary", confirm),
          skipped.length > 0 && !force && button("Include files changed since", "", () => preview(direction, true)),
          button("Cancel", "", close),
        ),
      );
    });
  }

  panel.addEventListener("keydown", (event) => event.key === "Escape" && close());
  return {
    buttons: [undo, redo],
    panel,
    /** @param {Story} story */
    update(story) {
      const { changes, undone } = story.run.state === "running" ? { changes: 0, undone: 0 } : countChanges(story);
      say(undo, changes > 1 ? `Undo all ${changes} changes` : changes ? "Undo 1 change" : "");
      say(redo, undone ? `Redo ${count(undone, "change")}` : "");
    },
  };
}

/**
 * @template {{path: string}} T
 * @param {T[]} files
 * @param {(file: T) => HTMLElement} row
 */
function list(files, row) {
  const view = paged(
    (/** @type {[number, T]} */ [index]) => String(index),
    ([, file]) => ({ node: h("li", {}, row(file)) }),
  );
  view.update([...files.entries()]);
  const box = pane("Files", view.node);
  box.className = "box files";
  return box;
}

/** @param {UndoResult["restored"][number]} file */
function restoredRow({ path, action, from, diff }) {
  const verb = h("span", { class: "verb" }, ACTIONS.get(action) ?? action);
  const summary = [verb, h("code", { class: "path" }, from ? `${from} → ${path}` : path)];
  if (!diff) return h("div", { class: "row" }, ...summary);
  const line = (/** @type {string} */ text) =>
    h("div", { class: text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "" }, text);
  // The row names the file already, so the diff's own header is left out.
  const hunks = () => diff.replace(/^--- .*\n\+\+\+ .*\n/, "").split("\n");
  return disclosure(summary, (body) => fill(body, [pane("Differences", ...hunks().map(line))])).node;
}

/** @param {UndoResult["skipped"]} skipped */
function leftAlone(skipped) {
  if (skipped.length === 0) return [];
  return [
    h("p", { class: "caution" }, `${count(skipped.length, "file")} left alone`),
    list(skipped, ({ path, reason }) => h("div", { class: "row" }, h("code", { class: "path" }, path), reason)),
  ];
}

/** @param {UndoResult["irreversible"]} calls */
function beyondUndo(calls) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { tool, uncertain } of calls) {
    const name = uncertain ? `${tool} (uncertain)` : tool;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return `Undo can't take back ${[...counts].map(([tool, number]) => `${tool} ×${number}`).join(", ")}.`;
}
