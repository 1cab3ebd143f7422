// Undo and Redo. Each shows what it would do before it does it.

import { button, disclosure, fill, h, paged, pane, say } from "./dom.js";
import { changesOf, countChanges } from "./fold.js";
import { differences } from "./input.js";
import { title } from "./plain.js";
import { count, en, listed, t } from "./wording.js";
import { messageOf } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @import { ChangeSet, Made } from "./fold.js" */
/** @import { UndoResult } from "./protocol.js" */
/** @import { Request, Run } from "./wire.js" */

/** @typedef {"undo" | "redo"} Direction */
/** @typedef {{changeSets: ChangeSet[], calls: Made[], run?: Run}} Changes */
/** @typedef {({runId: string} | {callId: string} | {callIds: string[]}) & {direction: Direction, force: boolean}} Params */

const VERBS = { undo: en("Undo"), redo: en("Redo") };
const ACTIONS = new Map([
  ["restore", en("Restore")],
  ["remove", en("Remove")],
  ["recreate", en("Bring back")],
  ["move", en("Move")],
]);

/**
 * @param {{runId: string} | {callId: string}} target
 * @param {Request} request
 * @param {() => void} leave Gives the focus somewhere to go when the panel closes.
 */
export function undoControls(target, request, leave) {
  const panel = h("div", { class: "preview", role: "group", "aria-label": t("Preview"), tabindex: "-1", hidden: "" });
  const undo = button("", "", () => preview({ ...target, direction: "undo", force: false }));
  const redo = button("", "", () => preview({ ...target, direction: "redo", force: false }));
  /** @type {Changes} */
  let made = { changeSets: [], calls: [] };
  /** Which changes are undone. A preview is true only of the state that it was asked for in. */
  let state = "";
  /** @type {string | undefined} */
  let previewed;

  /** @param {Child[]} children */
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

  const closing = () => h("div", { class: "actions" }, button(t("Close"), "", close));
  const alert = (/** @type {string} */ text) => h("p", { class: "caution", role: "alert" }, text);
  const send = async (/** @type {object} */ params) => /** @type {UndoResult} */ (await request("run.undo", params));

  /**
   * @param {Params} params
   * @param {{edited?: Set<string>, notice?: string}} [more] Paths that were changed since, and why it is shown again.
   * @returns {Promise<void>}
   */
  async function preview(params, { edited, notice } = {}) {
    const { direction, force } = params;
    const asked = state;
    const verb = t(VERBS[direction]);
    const result = await send({ ...params, preview: true }).catch((error) => show(alert(messageOf(error)), closing()));
    if (!result) return;
    const { restored, skipped, irreversible, calls: all = [], previewId } = result;
    const isBlocked = (/** @type {typeof all[number]} */ call) => call.error || (call.changedSince && !force);
    const calls = all.filter((call) => !isBlocked(call));
    const blocked = all.filter(isBlocked);
    const n = calls.length;
    const deeds = [
      n > 0 &&
        (direction === "undo"
          ? t("take back {n} call|take back {n} calls", { n })
          : t("repeat {n} call|repeat {n} calls", { n })),
      restored.length > 0 && t("change {n} path|change {n} paths", { n: restored.length }),
    ].filter((deed) => deed !== false);
    const include = () => preview({ ...params, force: true }, { edited: new Set(skipped.map(({ path }) => path)) });
    const canForce = !force && (skipped.length > 0 || blocked.some((call) => call.changedSince));
    const forcing = blocked.some((call) => call.changedSince)
      ? t("Include what was changed since")
      : t("Include files changed since");
    const choose = () => {
      previewed = undefined;
      const next = (/** @type {string[]} */ callIds) => preview({ callIds, direction, force: false });
      show(...chooser(candidates(made, direction), next, close));
    };
    previewed = asked;
    show(
      notice && alert(notice),
      h(
        "p",
        { class: "ask" },
        deeds.length ? t("{verb} will {deeds}", { verb, deeds: listed(deeds) }) : t("Nothing would change"),
      ),
      n > 0 && list(t("Calls"), calls, callRow),
      restored.length > 0 && list(t("Files"), restored, (file) => restoredRow(file, edited)),
      ...troubled(t("{verb} can't reach {calls} now", { verb, calls: count(blocked.length, "call") }), blocked),
      ...leftAlone(skipped),
      direction === "undo" && irreversible.length > 0 && h("p", { class: "caution" }, beyondUndo(irreversible)),
      h(
        "div",
        { class: "actions" },
        deeds.length > 0 && button(verb, "primary", () => carryOut(params, previewId, edited)),
        canForce && button(forcing, "", include),
        "runId" in params && candidates(made, direction).length > 1 && button(t("Choose which"), "", choose),
        button(t("Cancel"), "", close),
      ),
    );
    withdrawIfStale();
  }

  /**
   * A tool can fail, and the person can stop it, so what wasn't done is told afterwards.
   * @param {Params} params
   * @param {string | undefined} previewId
   * @param {Set<string> | undefined} edited
   */
  async function carryOut(params, previewId, edited) {
    previewed = undefined;
    const verb = t(VERBS[params.direction]);
    const runId = made.run?.runId;
    const status = h("p", { role: "status" }, t("{verb} is under way…", { verb }));
    const stop = () => request("run.stop", { runId }).catch((error) => say(status, messageOf(error)));
    show(status, runId && h("div", { class: "actions" }, button(t("Stop"), "", stop)));
    // The host refuses if anything has changed since the preview, so the person gets a new one.
    const result = await send({ ...params, previewId }).catch((error) =>
      preview(params, { edited, notice: messageOf(error) }),
    );
    if (!result) return;
    const { skipped, calls = [], stopped } = result;
    const failed = calls.filter(({ error, uncertain }) => error !== undefined || uncertain);
    if (skipped.length + failed.length === 0 && !stopped) return close();
    const lead = t("{verb} failed for {calls}. You can try again.", { verb, calls: count(failed.length, "call") });
    const halted = stopped && alert(t("{verb} was stopped. The rest is as it was.", { verb }));
    show(halted, ...troubled(lead, failed), ...leftAlone(skipped), closing());
  }

  function withdrawIfStale() {
    if (previewed === undefined || previewed === state) return;
    previewed = undefined;
    const focused = panel.matches(":focus-within");
    fill(panel, [
      alert(t("These changes were undone or redone elsewhere, so the preview no longer holds.")),
      closing(),
    ]);
    if (focused) panel.focus();
  }

  panel.addEventListener("keydown", (event) => event.key === "Escape" && previewed !== undefined && close());
  return {
    buttons: [undo, redo],
    panel,
    /**
     * @param {Changes} now
     * @param {boolean} running
     */
    update(now, running) {
      made = now;
      const { changes, undone } = running ? { changes: 0, undone: 0 } : countChanges(made);
      const n = undone - made.calls.filter((call) => call.undone && call.noRedo).length;
      const isWhole = "runId" in target;
      say(undo, changes > 0 ? (isWhole ? undoLabel(made, changes) : t("Undo this")) : "");
      say(redo, n > 0 ? (isWhole ? t("Redo {n} change|Redo {n} changes", { n }) : t("Redo this")) : "");
      state = [...made.changeSets, ...made.calls.filter((call) => call.undoable)].map((it) => +!it.undone).join("");
      withdrawIfStale();
    },
  };
}

/**
 * It says "all" only if that is true, and gives no number unless the page has every call of the run.
 * @param {Changes} made
 * @param {number} n
 */
function undoLabel({ run, calls, changeSets }, n) {
  if (calls.length < (run?.calls ?? 0)) return t("Undo changes");
  const withFiles = new Set(changeSets.map(({ id }) => id));
  const isChange = (/** @type {Made} */ call) => call.status === "success" && call.effect !== "read";
  const final = calls.filter((call) => isChange(call) && !call.undoable && !withFiles.has(call.callId)).length;
  return final > 0
    ? t("Undo {n} of {all} changes", { n, all: n + final })
    : t("Undo 1 change|Undo all {n} changes", { n });
}

/**
 * The calls that a direction has anything to do for.
 * @param {Changes} made
 * @param {Direction} direction
 */
function candidates({ calls, changeSets }, direction) {
  const sets = new Map(changeSets.map((set) => [set.id, set]));
  return calls.flatMap((call) => {
    const set = sets.get(call.callId);
    const isOpen =
      (set || (call.undoable && !call.noRedo)) && Boolean(set?.undone ?? call.undone) === (direction === "redo");
    const paths = set && changesOf(set).map(({ path }) => path);
    const text = call.summary ?? `${title(call.tool)} ${paths?.join(", ") ?? ""}`;
    return isOpen ? [{ callId: call.callId, text: `${call.step}. ${text}` }] : [];
  });
}

/**
 * A list to search and tick.
 * @param {ReturnType<typeof candidates>} changes
 * @param {(callIds: string[]) => unknown} next
 * @param {() => void} cancel
 */
function chooser(changes, next, cancel) {
  /** @type {Set<string>} */
  const chosen = new Set();
  const search = h("input", { type: "search", placeholder: t("Search"), "aria-label": t("Search the changes") });
  const matching = () => changes.filter(({ text }) => text.toLowerCase().includes(search.value.trim().toLowerCase()));
  const go = button("", "primary", () => next([...chosen]));
  const rows = paged(
    (/** @type {typeof changes[number]} */ { callId }) => callId,
    ({ callId, text }) => {
      const tick = h("input", { type: "checkbox" });
      tick.addEventListener("change", () => {
        if (!chosen.delete(callId)) chosen.add(callId);
        update();
      });
      const node = h("li", {}, h("label", { class: "row change-row" }, tick, h("span", { class: "deed" }, text)));
      return { node, update: () => void (tick.checked = chosen.has(callId)) };
    },
  );
  rows.node.className = "box files";
  const all = button(t("Tick all"), "quiet", () => {
    for (const { callId } of matching()) chosen.add(callId);
    update();
  });
  function update() {
    rows.update(matching());
    say(go, chosen.size > 0 ? t("Go on with {n}", { n: chosen.size }) : "");
  }
  search.addEventListener("input", update);
  update();
  return [
    h("div", { class: "caption" }, search, all),
    rows.node,
    h("div", { class: "actions" }, go, button(t("Cancel"), "", cancel)),
  ];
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
  const verb = h("span", { class: "verb" }, t(ACTIONS.get(action) ?? action));
  const warning = action === "move" ? t("Changed since") : t("Changed since. Those edits go, and a copy is kept.");
  const summary = [
    verb,
    h("code", { class: "path" }, from ? `${from} → ${path}` : path),
    (edited?.has(path) || edited?.has(from ?? path)) && h("span", { class: "caution" }, warning),
  ];
  if (!diff) return h("div", { class: "row" }, ...summary);
  return disclosure(summary, (body) => fill(body, [differences(diff)])).node;
}

/** @param {NonNullable<UndoResult["calls"]>[number]} call */
function callRow({ step, summary, error, uncertain, changedSince }) {
  const later = changedSince && !error && t("This was changed again later, and that change would be lost.");
  const trouble = [error, later, uncertain && t("The last attempt may or may not have worked.")]
    .filter(Boolean)
    .join(" ");
  const words = h("div", { class: "deed" }, summary, trouble && h("p", { class: "caution" }, trouble));
  return h("div", { class: "row change-row" }, step !== undefined && h("span", { class: "step" }, String(step)), words);
}

/**
 * @param {string} lead
 * @param {NonNullable<UndoResult["calls"]>} calls
 */
function troubled(lead, calls) {
  if (calls.length === 0) return [];
  return [h("p", { class: "caution", role: "alert" }, lead), list(t("Calls left as they are"), calls, callRow)];
}

/** @param {UndoResult["skipped"]} skipped */
function leftAlone(skipped) {
  if (skipped.length === 0) return [];
  return [
    h("p", { class: "caution" }, t("{n} file left alone|{n} files left alone", { n: skipped.length })),
    list(t("Files left alone"), skipped, ({ path, reason }) =>
      h("div", { class: "row" }, h("code", { class: "path" }, path), reason),
    ),
  ];
}

/** @param {UndoResult["irreversible"]} calls */
function beyondUndo(calls) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { tool, uncertain } of calls) {
    const name = uncertain ? `${title(tool)} (${t("uncertain")})` : title(tool);
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const named = [...counts].map(([name, number]) => `${name} ×${number}`).join(", ");
  return t("Undo can't take back {calls}.", { calls: named });
}
