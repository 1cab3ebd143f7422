// A run's changes, each in its tool's words and with its own Undo.

import { h, paged, pane, say } from "./dom.js";
import { changesOf } from "./fold.js";
import { parseExact } from "./json.js";
import { title, words } from "./plain.js";
import { undoControls } from "./undo.js";
import { t } from "./wording.js";
import { correctionOf, undoFailure } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { ChangeSet, Made, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

/** @typedef {{call: Made, sets: ChangeSet[]}} Change */

const DETAIL_CHARS = 120;
const LONG_CHARS = 60;
const SEARCH_FROM = 30;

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
  const box = pane(t("Each change"), list.node);
  box.className = "box activity";
  const search = h("input", { type: "search", "aria-label": t("Find a change"), placeholder: t("Find a change") });
  const found = h("span", { class: "size", role: "status" });
  const finder = h("div", { class: "actions caption", hidden: "" }, search, found);
  search.addEventListener("input", update);
  /** @type {WeakMap<Made, string>} */
  const texts = new WeakMap();

  /**
   * What a search looks through: the row's own words, and the recorded input.
   * @param {Change} change
   */
  function textOf(change) {
    const { call } = change;
    const text = texts.get(call) ?? [...describe(change, story), call.input].join(" ").toLowerCase();
    texts.set(call, text);
    return text;
  }

  function update() {
    const setsOf = Map.groupBy(story.changeSets, ({ id }) => id);
    const all = story.calls.map((call) => ({ call, sets: setsOf.get(call.callId) ?? [] }));
    const changes = all.filter(({ call, sets }) => call.status !== "running" && (sets.length > 0 || isChange(call)));
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const shown = changes.filter((change) => terms.every((term) => textOf(change).includes(term)));
    list.update(shown);
    box.hidden = shown.length === 0;
    finder.hidden = changes.length < SEARCH_FROM;
    say(found, terms.length ? t("{n} of {all}", { n: shown.length, all: changes.length }) : "");
    return changes.length;
  }
  return { node: h("div", {}, finder, box), update };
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
function changeRow(change, story, request) {
  const { call } = change;
  const [deed, detail] = describe(change, story);
  const state = h("span", { class: "outcome" });
  const problem = h("p", { class: "caution", role: "status" });
  const row = h(
    "div",
    { class: "row change-row", role: "group", "aria-label": `${deed} ${detail}`.trim(), tabindex: "-1" },
    h("div", { class: "deed" }, deed, " ", detail && h("span", { class: "size" }, detail), problem),
    state,
  );
  const undo = request && undoControls({ callId: call.callId }, request, () => row.focus());
  row.append(h("div", { class: "actions" }, ...(undo?.buttons ?? [])));
  return {
    node: h("li", {}, row, undo?.panel),
    update({ call, sets }) {
      const undone = call.undone || sets.some((set) => set.undone);
      const final = !call.undoable && sets.length === 0 && t("no Undo");
      say(
        state,
        [correctionOf(call), call.uncertain && t("uncertain"), undone && t("undone"), final]
          .filter(Boolean)
          .join(" · "),
      );
      say(problem, undoFailure(call));
      undo?.update({ changeSets: sets, calls: [call] }, story.run.state === "running");
    },
  };
}

/**
 * What was done, and to which record if those words don't say.
 * @param {Change} change
 * @param {Story} story
 * @returns {[deed: string, detail: string]}
 */
function describe({ call, sets }, story) {
  // A label says that it was done, which isn't known of an uncertain call.
  const label = call.status === "success" && story.run.tally.find(({ tool }) => tool === call.tool)?.label?.one;
  if (sets.length) return [label || title(call.tool), brief(pathsOf(sets))];
  return call.summary ? [call.summary, ""] : [label || title(call.tool), brief(valuesOf(parseExact(call.input)))];
}

/** @param {ChangeSet[]} sets */
function pathsOf(sets) {
  return sets.flatMap(changesOf).map(({ path, from }) => (from ? `${from} → ${path}` : path));
}

/**
 * An input's values, each after its field's name. Long ones come last, since a short one is likelier to name the record.
 * @param {unknown} input
 */
function valuesOf(input) {
  /** @type {(value: unknown, name: string) => string[]} */
  const leaves = (value, name) => {
    if (value === null || value === "") return [];
    if (Array.isArray(value)) return value.flatMap((item, index) => leaves(item, index ? "" : name));
    if (typeof value !== "object" || value instanceof Number) return [`${name} ${value}`.trim()];
    return Object.entries(value).flatMap(([key, item]) => leaves(item, words(key)));
  };
  return leaves(input, "").sort((a, b) => Number(a.length > LONG_CHARS) - Number(b.length > LONG_CHARS));
}

/** @param {string[]} parts */
function brief(parts) {
  const characters = [...parts.join(", ").replace(/\s+/g, " ")];
  return characters.slice(0, DETAIL_CHARS).join("") + (characters.length > DETAIL_CHARS ? "…" : "");
}
