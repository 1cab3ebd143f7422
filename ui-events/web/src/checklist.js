// A plan's rows as a list to tick: those that stand apart first, then each tool's with what they share shown once.

import { button, disclosure, fill, h, paged, pane, say } from "./dom.js";
import { beforeCorrections, editor } from "./editor.js";
import { differences, field, fields, reasonList, sourced, withStandIns } from "./input.js";
import { compare, textOf } from "./rows.js";
import { isUnusual } from "./ticks.js";
import { count, namedRoles, ownWords, rolesOf } from "./words.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Own, Shared } from "./rows.js" */
/** @import { Ticks } from "./ticks.js" */
/** @import { PlanRow } from "./wire.js" */

/** @typedef {{row: PlanRow, gist: () => Child[]}} Entry */

const SEARCH_FROM = 30;
const GIST_CHARS = 160;
const GIST_PLACES = 5;
const GAP = "\u{fffc}";

/**
 * @param {PlanRow[]} rows
 * @param {Ticks} ticks
 * @param {() => void} onTick
 */
export function checklist(rows, ticks, onTick) {
  const apart = rows.filter((row) => row.unusual || row.asksAgain).sort((a, b) => +!a.unusual - +!b.unusual);
  const usual = rows.filter((row) => !row.unusual && !row.asksAgain);
  const tools = [...new Set(usual.map(({ tool }) => tool))];
  const sections = [
    apartSection(apart, ticks),
    ...tools.map((tool) => toolSection(usual.filter((row) => row.tool === tool))),
  ].map(({ head, entries, kind }) => {
    const list = paged(
      (/** @type {Entry} */ { row }) => String(row.row),
      (entry) => rowView(entry, ticks, changed),
    );
    return { entries, list, node: h("div", { class: `section ${kind}` }, head, list.node) };
  });

  const search = h("input", { type: "search", placeholder: "Find rows", "aria-label": "Find rows" });
  const found = h("p", { class: "size", role: "status" });
  /** @type {PlanRow[]} */
  let matching = [];
  function refresh() {
    const sought = search.value.trim().toLowerCase();
    const matches = (/** @type {Entry} */ { row }) =>
      !sought || `${row.tool} ${JSON.stringify(row.input)}`.toLowerCase().includes(sought);
    matching = sections.flatMap(({ entries, list, node }) => {
      const shown = entries.filter(matches);
      list.update(shown);
      node.hidden = shown.length === 0;
      return shown.map(({ row }) => row);
    });
    say(found, sought && `Found ${matching.length} of ${rows.length}. The others keep their ticks.`);
  }
  function changed() {
    refresh();
    onTick();
  }
  /** @param {boolean} tick */
  const all = (tick) => () => {
    // An unusual row is ticked only by itself.
    const chosen = matching.filter((row) => !ticks.asksAgain(row) && !(tick && isUnusual(row)));
    ticks.set(chosen, tick);
    changed();
  };
  search.addEventListener("input", refresh);
  search.hidden = rows.length < SEARCH_FROM;
  refresh();

  const box = pane("The plan's rows", ...sections.map(({ node }) => node));
  box.className = "box checklist";
  const bulk = [button("Tick all", "quiet", all(true)), button("Untick all", "quiet", all(false))];
  return [
    h("div", { class: "caption" }, h("p", { class: "label" }, count(rows.length, "row")), search, ...bulk),
    found,
    box,
  ];
}

/**
 * @param {PlanRow[]} rows
 * @param {Ticks} ticks
 */
function apartSection(rows, ticks) {
  const entries = rows.map((row) => ({
    row,
    gist: () => [
      h("code", {}, ...withStandIns(row.summary)),
      row.unusual && note("Unusual", row.unusual),
      row.asksAgain && note(ticks.asksAgain(row) ? "Asks again" : "Check this", row.asksAgain),
      ...placesInBrief(row.destinations),
    ],
  }));
  const lead = rows.some((row) => !ticks.asksAgain(row))
    ? "Look at these first. One that isn't ticked is left out."
    : "These are asked about when their turn comes.";
  return { kind: "apart", entries, head: h("div", { class: "shared" }, h("p", { class: "label" }, lead)) };
}

/**
 * @param {string} kind
 * @param {string} why
 */
function note(kind, why) {
  return h("span", { class: "why" }, h("span", { class: "badge" }, kind), " ", ...withStandIns(why));
}

/** @param {PlanRow[]} rows One tool's. */
function toolSection(rows) {
  const { shared, own } = compare(rows.map(({ input }) => input));
  const places = rows.flatMap(({ destinations }) => destinations);
  const samePlaces = rows.length > 1 && new Set(rows.map((row) => JSON.stringify(row.destinations))).size === 1;
  const sources = new Set(places.map(({ source }) => source));
  const source = rows.length > 1 && !samePlaces && sources.size === 1 && places[0]?.source;

  const entries = rows.map((row, index) => ({
    row,
    gist() {
      const mine = own[index] ?? [];
      const isShown = (/** @type {string} */ text) =>
        text.length <= GIST_CHARS && mine.some(({ texts }) => texts.join() === text);
      const rest = row.destinations.flatMap((it) => (!source ? it : isShown(it.text) ? [] : { text: it.text }));
      const same = mine.length === 0 && h("span", { class: "size" }, "As above");
      const deed = ownWords(row.summary, row.tool);
      return [
        deed && h("span", {}, ...withStandIns(deed)),
        h("span", { class: "own" }, same, ...mine.map(ownField)),
        ...(samePlaces ? [] : placesInBrief(rest)),
      ];
    },
  }));
  const head = h(
    "div",
    { class: "shared" },
    h(
      "p",
      { class: "label" },
      h("code", {}, rows[0]?.tool),
      ` ×${rows.length}`,
      shared.length > 0 && ", each with",
      shared.length > 0 && beforeCorrections(),
    ),
    shared.length > 0 && h("dl", { class: "fields" }, ...shared.flatMap(sharedField)),
    ...(samePlaces ? placesInBrief(rows[0]?.destinations ?? []) : []),
    source && h("p", { class: "places" }, `Source of every destination: ${source}`),
  );
  return { kind: "usual", entries, head };
}

/** @param {Shared} shared */
function sharedField({ name, parts }) {
  const gap = () => h("span", { class: "gap", role: "img", "aria-label": "differs by row" }, "…");
  return field(name, parts.join(GAP), () =>
    parts.flatMap((part, index) => [index > 0 && gap(), ...withStandIns(part)]),
  );
}

/** @param {Own} own */
function ownField({ name, texts }) {
  const text = texts.map(textOf).join(" … ");
  const rest = text.length - GIST_CHARS;
  return h(
    "span",
    {},
    h("span", { class: "name" }, name),
    " ",
    h("code", {}, ...withStandIns(text.slice(0, GIST_CHARS))),
    rest > 0 && h("span", { class: "caution" }, ` and ${count(rest, "more character")}`),
  );
}

/** @param {PlanRow["destinations"]} destinations */
function placesInBrief(destinations) {
  const rest = destinations.length - GIST_PLACES;
  const more = rest > 0 && h("span", { class: "caution" }, `and ${count(rest, "more destination")}`);
  return [...sourced(destinations.slice(0, GIST_PLACES)), more];
}

/**
 * @param {Entry} entry
 * @param {Ticks} ticks
 * @param {() => void} changed
 * @returns {View<Entry>}
 */
function rowView({ row, gist }, ticks, changed) {
  const tick = h("input", { type: "checkbox", "aria-label": `Row ${row.row}: ${row.summary}` });
  tick.addEventListener("change", () => {
    ticks.set([row], tick.checked);
    changed();
  });
  const defer = h("input", { type: "checkbox" });
  defer.addEventListener("change", () => {
    ticks.setDeferred(row, defer.checked);
    changed();
  });
  // A search draws rows anew, so the form is kept with the ticks.
  function form() {
    const found = ticks.editors.get(row.row) ?? editor(row.input, changed);
    ticks.editors.set(row.row, found);
    return found.node;
  }
  const roles = namedRoles(rolesOf(row.reasons));
  const money = row.amount !== undefined && row.currency && h("span", {}, `${row.amount} ${row.currency}`);
  const tied = h("span", { class: "caution", hidden: "" });
  const was = h("span", { class: "caution" }, "Before your correction");
  const corrections = h("span", { class: "own" });
  const role = roles && h("span", { class: "caution" }, `Needs ${roles}`);
  const brief = h("span", { class: "brief" }, was, money, ...gist(), corrections, role, tied);
  const summary = [h("span", { class: "step" }, String(row.row)), brief];
  const { node } = disclosure(summary, (body) =>
    fill(body, [
      fields(row.input, withStandIns),
      row.diff && differences(row.diff),
      ...sourced(row.destinations),
      reasonList(row.reasons),
      !ticks.asksAgain(row) && form(),
      h("label", { class: "defer" }, defer, "Defer this row, to be asked about later"),
    ]),
  );
  return {
    node: h("li", {}, ticks.asksAgain(row) ? h("span", { class: "tick" }) : h("label", { class: "tick" }, tick), node),
    update() {
      const [used] = ticks.leftOutWith(row);
      tick.checked = !ticks.leftOut.has(row.row);
      tick.disabled = used !== undefined;
      const leader = ticks.deferred.get(row.row);
      tick.indeterminate = leader !== undefined;
      defer.checked = leader !== undefined;
      defer.disabled = tick.disabled || (defer.checked && leader !== row.row);
      const deferral = leader === undefined ? "" : leader === row.row ? "Deferred." : `Deferred with row ${leader}.`;
      say(tied, used === undefined ? deferral : `Left out with row ${used}, whose answer it uses.`);

      const changes = ticks.editors.get(row.row)?.changes() ?? [];
      const typed = changes.map(([name, text]) => ownField({ name, texts: [text] }));
      fill(corrections, [h("span", { class: "caution" }, "Corrected to"), ...typed]);
      was.hidden = corrections.hidden = changes.length === 0;
    },
  };
}
