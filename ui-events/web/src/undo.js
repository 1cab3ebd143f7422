// Undo and Redo. Each shows what it would do before it does it.

import { button, disclosure, fill, h, paged, pane, say } from "./dom.js";
import { countChanges } from "./fold.js";
import { differences } from "./input.js";
import { count, messageOf } from "./words.js";

/** @import { ChangeSet, Made } from "./fold.js" */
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
    // A file can change after the preview, and a tool can fail, so what wasn't done is told afterwards.
    const confirm = () => {
      previewed = undefined;
      return send({ direction, force }, ({ skipped, calls = [] }) => {
        const failed = calls.filter(({ error, uncertain }) => error !== undefined || uncertain);
        if (skipped.length + failed.length === 0) return close();
        const lead = `${verb} failed for ${count(failed.length, "call")}. You can try again.`;
        show(...troubled(lead, failed), ...leftAlone(skipped), closing());
      });
    };
    return send({ direction, force, preview: true }, ({ restored, skipped, irreversible, calls: all = [] }) => {
      const [calls, blocked] = [all.filter(({ error }) => !error), all.filter(({ error }) => error)];
      previewed = asked;
      const include = () => preview(direction, new Set(skipped.map(({ path }) => path)));
      const deeds = [
        calls.length > 0 && `${direction === "undo" ? "take back" : "repeat"} ${count(calls.length, "call")}`,
        restored.length > 0 && `change ${count(restored.length, "path")}`,
      ].filter(Boolean);
      show(
        h("p", { class: "ask" }, deeds.length ? `${verb} will ${deeds.join(" and ")}` : "Nothing would change"),
        calls.length > 0 && list("Calls", calls, callRow),
        restored.length > 0 && list("Files", restored, (file) => restoredRow(file, edited)),
        ...troubled(`${verb} can't reach ${count(blocked.length, "call")} now`, blocked),
        ...leftAlone(skipped),
        direction === "undo" && irreversible.length > 0 && h("p", { class: "caution" }, beyondUndo(irreversible)),
        h(
          "div",
          { class: "actions" },
          deeds.length > 0 && button(verb, "primary", confirm),
          skipped.length > 0 && !force && button("Include files changed since", "", include),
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
     * @param {{changeSets: ChangeSet[], calls: Made[]}} made
     * @param {boolean} running
     */
    update(made, running) {
      const { changes, undone } = running ? { changes: 0, undone: 0 } : countChanges(made);
      const whole = "runId" in target;
      const all = changes > 1 ? `Undo all ${changes} changes` : "Undo 1 change";
      say(undo, changes ? (whole ? all : "Undo this") : "");
      say(redo, undone ? (whole ? `Redo ${count(undone, "change")}` : "Redo this") : "");
      state = [...made.changeSets, ...made.calls.filter((call) => call.undoable)].map((it) => +!it.undone).join("");
      withdrawIfStale();
    },
  };
}

/**
 * @template T
 * @param {string} name
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} row
 */
function list(name, items, row) {
  const view = paged(
    (/** @type {[number, T]} */ [index]) => String(index),
    ([, item]) => ({ node: h("li", {}, row(item)) }),
  );
  view.update([...items.entries()]);
  const box = pane(name, view.node);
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

/** @param {NonNullable<UndoResult["calls"]>[number]} call */
function callRow({ step, summary, error, uncertain }) {
  const trouble = [error, uncertain && "The last attempt may or may not have worked."].filter(Boolean).join(" ");
  const words = h("div", { class: "deed" }, summary, trouble && h("p", { class: "caution" }, trouble));
  return h("div", { class: "row change-row" }, step !== undefined && h("span", { class: "step" }, String(step)), words);
}

/**
 * @param {string} lead
 * @param {NonNullable<UndoResult["calls"]>} calls
 */
function troubled(lead, calls) {
  if (calls.length === 0) return [];
  return [h("p", { class: "caution", role: "alert" }, lead), list("Calls left as they are", calls, callRow)];
}

/** @param {UndoResult["skipped"]} skipped */
function leftAlone(skipped) {
  if (skipped.length === 0) return [];
  return [
    h("p", { class: "caution" }, `${count(skipped.length, "file")} left alone`),
    list("Files left alone", skipped, ({ path, reason }) =>
      h("div", { class: "row" }, h("code", { class: "path" }, path), reason),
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
