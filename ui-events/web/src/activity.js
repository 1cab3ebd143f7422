// A run's changes, each in its tool's words and with its own Undo.

import { h, paged, pane, say } from "./dom.js";
import { changesOf } from "./fold.js";
import { parseExact } from "./json.js";
import { textOf } from "./rows.js";
import { undoControls } from "./undo.js";
import { correctionOf, undoFailure } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { ChangeSet, Made, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

/** @typedef {{call: Made, sets: ChangeSet[]}} Change */

const DETAIL_CHARS = 120;

/**
 * @param {Story} story
 * @param {Request | undefined} request
 * @returns {{node: HTMLElement, update: () => number}} `update` gives the number of changes.
 */
export function activity(story, request) {
  const list = paged(
    (/** @type {Change} */ { call }) => call.callId,
    (change) => changeRow(change, story, request),
  );
  const node = pane("Each change", list.node);
  node.className = "box activity";
  function update() {
    const setsOf = Map.groupBy(story.changeSets, ({ id }) => id);
    const all = story.calls.map((call) => ({ call, sets: setsOf.get(call.callId) ?? [] }));
    const changes = all.filter(({ call, sets }) => call.status !== "running" && (sets.length > 0 || isChange(call)));
    list.update(changes);
    return changes.length;
  }
  return { node, update };
}

/** @param {Made} call */
function isChange({ effect = "read", status, uncertain, undoable }) {
  return effect !== "read" && (status === "success" || uncertain || undoable);
}

/**
 * @param {Change} change
 * @param {Story} story
 * @param {Request | undefined} request
 * @returns {View<Change>}
 */
function changeRow({ call, sets }, story, request) {
  // A label says that it was done, which isn't known of an uncertain call.
  const label = call.status === "success" && story.run.tally.find(({ tool }) => tool === call.tool)?.label?.one;
  const words = call.summary ?? (label || call.tool);
  const detail = call.summary ? "" : brief(sets.length ? pathsOf(sets) : valuesOf(call.input));
  const state = h("span", { class: "outcome" });
  const problem = h("p", { class: "caution", role: "status" });
  const row = h(
    "div",
    { class: "row change-row", role: "group", "aria-label": `${words} ${detail}`.trim(), tabindex: "-1" },
    h("span", { class: "step" }, String(call.step)),
    h("div", { class: "deed" }, words, " ", detail && h("code", {}, detail), problem),
    state,
  );
  const undo = request && undoControls({ callId: call.callId }, request, () => row.focus());
  row.append(h("div", { class: "actions" }, ...(undo?.buttons ?? [])));
  return {
    node: h("li", {}, row, undo?.panel),
    update({ call, sets }) {
      const undone = call.undone || sets.some((set) => set.undone);
      const final = !call.undoable && sets.length === 0 && "no Undo";
      say(
        state,
        [correctionOf(call), call.uncertain && "uncertain", undone && "undone", final].filter(Boolean).join(" · "),
      );
      say(problem, undoFailure(call));
      undo?.update({ changeSets: sets, calls: [call] }, story.run.state === "running");
    },
  };
}

/** @param {ChangeSet[]} sets */
function pathsOf(sets) {
  return sets.flatMap(changesOf).map(({ path, from }) => (from ? `${from} → ${path}` : path));
}

/** @param {string} input JSON. */
function valuesOf(input) {
  const value = parseExact(input);
  const isObject = value && typeof value === "object" && !Array.isArray(value);
  return isObject ? Object.entries(value).map(([name, it]) => `${name} ${textOf(it)}`) : [textOf(value)];
}

/** @param {string[]} parts */
function brief(parts) {
  const characters = [...parts.join(", ").replace(/\s+/g, " ")];
  return characters.slice(0, DETAIL_CHARS).join("") + (characters.length > DETAIL_CHARS ? "…" : "");
}
