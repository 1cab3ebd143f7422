// Undo and Redo. Each shows what it would do before it does it.

import { button, disclosure, fill, h, paged, pane, say } from "./dom.js";
import { countChanges } from "./fold.js";
import { differences } from "./input.js";
import { count, messageOf } from "./words.js";

/** @import { ChangeSet } from "./fold.js" */
/** @import { Request, UndoResult } from "./wire.js" */

/** @typedef {"undo" | "redo"} Direction */

const VERBS = { undo: "Undo", redo: "Redo" };
const INCLUDE = "Include files changed since";
const ACTIONS = new Map([
  ["restore", "Restore"],
  ["remove", "Remove"],
  ["recreate", "Bring back"],
  ["move", "Move"],
]);

/**
 * @param {{runId: string} | {callId: string}} target
 * @param {Request} request
 * @param {() => void} leave Gives the focus somewhere to go when the panel closes.
 */
export function undoControls(target, request, leave) {
  const panel = h("div", { class: "preview", role: "group", "aria-label": "Preview", tabindex: "-1", hidden: "" });
  const undo = button("", "", () => preview("undo"));
  const redo = button("", "", () => preview("redo"));
  /** Which changes are undone. A preview is true only of the state that it was asked for in. */
  let state = "";
  /** @type {string | undefined} */
  let previewed;

  /** @param {import("./dom.js").Child[]} children */
  function show(...children) {
    fill(panel, children);
    panel.hidden = false;
    panel.focus();
  }

  function close() {
    previewed = undefined;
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
    return request("run.undo", { ...target, ...params }).then(
      (result) => then(/** @type {UndoResult} */ (result)),
      (error) => show(h("p", { class: "caution", role: "alert" }, messageOf(error)), closing()),
    );
  }

  /**
   * @param {Direction} direction
   * @param {Set<string>} [edited] Paths that were changed since, to be included.
   * @returns {Promise<void>}
   */
  function preview(direction, edited) {
    const [force, asked] = [edited !== undefined, state];
    const verb = VERBS[direction];
    // A file can change between the preview and the press, so what was left alone is told again.
    const confirm = () => {
      previewed = undefined;
      return send({ direction, force }, ({ skipped }) =>
        skipped.length ? show(...leftAlone(skipped), closing()) : close(),
      );
    };
    return send({ direction, force, preview: true }, ({ restored, skipped, irreversible }) => {
      previewed = asked;
      const include = () => preview(direction, new Set(skipped.map(({ path }) => path)));
      const lead = restored.length ? `${verb} will change ${count(restored.length, "path")}` : "Nothing would change";
      show(
        h("p", { class: "ask" }, lead),
        restored.length > 0 && list(restored, (file) => restoredRow(file, edited)),
        ...leftAlone(skipped),
        direction === "undo" && irreversible.length > 0 && h("p", { class: "caution" }, beyondUndo(irreversible)),
        h(
          "div",
          { class: "actions" },
          restored.length > 0 && button(verb, "primary", confirm),
          skipped.length > 0 && !force && button(INCLUDE, "", include),
          button("Cancel", "", close),
        ),
      );
      withdrawIfStale();
    });
  }

  function withdrawIfStale() {
    if (previewed === undefined || previewed === state) return;
    previewed = undefined;
    const focused = panel.matches(":focus-within");
    const why = "These changes were undone or redone elsewhere, so the preview no longer holds.";
    fill(panel, [h("p", { class: "caution", role: "alert" }, why), closing()]);
    if (focused) panel.focus();
  }

  panel.addEventListener("keydown", (event) => event.key === "Escape" && close());
  return {
    buttons: [undo, redo],
    panel,
    /**
     * @param {ChangeSet[]} changeSets
     * @param {boolean} running
     */
    update(changeSets, running) {
      const { changes, undone } = countChanges({ changeSets: running ? [] : changeSets });
      const whole = "runId" in target;
      const all = changes > 1 ? `Undo all ${changes} changes` : "Undo 1 change";
      say(undo, changes ? (whole ? all : "Undo this") : "");
      say(redo, undone ? (whole ? `Redo ${count(undone, "change")}` : "Redo this") : "");
      state = changeSets.map((set) => Number(set.undone)).join("");
      withdrawIfStale();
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

/**
 * @param {UndoResult["restored"][number]} file
 * @param {Set<string> | undefined} edited
 */
function restoredRow({ path, action, from, diff }, edited) {
  const verb = h("span", { class: "verb" }, ACTIONS.get(action) ?? action);
  const warning = action === "move" ? "Changed since" : "Changed since. Those edits go, and a copy is kept.";
  const summary = [
    verb,
    h("code", { class: "path" }, from ? `${from} → ${path}` : path),
    (edited?.has(path) || edited?.has(from ?? path)) && h("span", { class: "caution" }, warning),
  ];
  if (!diff) return h("div", { class: "row" }, ...summary);
  return disclosure(summary, (body) => fill(body, [differences(diff)])).node;
}

/** @param {UndoResult["skipped"]} skipped */
function leftAlone(skipped) {
  if (skipped.length === 0) return [];
  return [
    h("p", { class: "caution" }, `${count(skipped.length, "file")} left alone`),
    list(skipped, ({ path, reason }) =>
      // The host knows the button by its param's name.
      h("div", { class: "row" }, h("code", { class: "path" }, path), reason.replace(/(?<=\. )Force\b/, `“${INCLUDE}”`)),
    ),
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
