// A plan as a list to tick, with one line for each group of rows. Lines with a warning come first.

import { button, disclosure, fill, h, paged, say } from "./dom.js";
import { isCorrected } from "./draft.js";
import { editor } from "./editor.js";
import { amountField, labelOf, leaves, shown, valueAt } from "./form.js";
import { groupBy } from "./group-by.js";
import { differences, field, fields, sourced, withStandIns } from "./input.js";
import { clip, money, title, UNKNOWN, unknowns } from "./plain.js";
import { compare, withNamedStandIns } from "./rows.js";
import { count, t } from "./wording.js";
import { inert } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Draft, Line, Row } from "./draft.js" */
/** @import { Own, Shared } from "./rows.js" */
/** @import { Question } from "./wire.js" */

/**
 * @typedef {object} Context
 * @property {Draft} draft
 * @property {(row: Row) => unknown} schemaOf
 * @property {(row: Row, line: Line) => string[]} detailsOf What a row holds that is shown nowhere else.
 */

const SEARCH_FROM = 10;
const DETAIL_CHARS = 160;
const GAP = "\u{fffc}";

/**
 * @param {Question} question
 * @param {Draft} draft Its rows have come.
 * @param {HTMLElement} first Gets the lines with a warning, and what the rows share.
 * @param {HTMLElement} rest Gets the others.
 */
export function checklist({ inputSchemas }, draft, first, rest) {
  const { lines } = draft.getState();
  const { samples, own } = comparison(lines, inputSchemas);
  /** @type {Context} */
  const context = {
    draft,
    schemaOf: ({ call }) => inputSchemas?.[call.tool],
    detailsOf: (row, line) => details(row, line, own.get(row.row) ?? [], context.schemaOf(row)),
  };
  const list = () => {
    const view = paged(
      (/** @type {Line} */ { key }) => String(key),
      (line) => lineView(line, context),
    );
    view.node.className = "box checklist";
    return view;
  };
  const apart = list();
  const usual = list();

  const search = h("input", { type: "search", placeholder: t("Search"), "aria-label": t("Search the plan") });
  const found = h("p", { class: "size", role: "status" });
  const sought = () => search.value.trim().toLowerCase();
  const matching = () => draft.getState().lines.filter((line) => !sought() || textOf(line, context).includes(sought()));
  /** @param {"run" | "out"} choice */
  const chooseAll = (choice) => () => {
    // An unusual line is ticked only by itself.
    const chosen = matching().filter(({ rows }) => choice === "out" || !rows.some(({ call }) => call.unusual));
    draft.choose(
      chosen.flatMap(({ rows }) => rows),
      choice,
    );
  };
  const bulk = [button(t("Tick all"), "quiet", chooseAll("run")), button(t("Untick all"), "quiet", chooseAll("out"))];
  const tools = h("div", { class: "caption" }, search, ...bulk);
  search.hidden = lines.length < SEARCH_FROM;
  tools.hidden = lines.length < 2;
  search.addEventListener("input", update);

  const warned = lines.filter((line) => line.isApart);
  const lead = t("Look at this first|Look at these {n} first", { n: warned.length });
  fill(first, [
    warned.length > 0 && h("div", { class: "apart" }, h("p", { class: "label" }, lead), apart.node),
    ...samples,
  ]);
  fill(rest, [tools, found, usual.node]);

  function update() {
    const matches = matching();
    const others = matches.filter((line) => !line.isApart);
    // A search never hides a warning.
    apart.update(draft.getState().lines.filter((line) => line.isApart));
    usual.update(others);
    usual.node.hidden = others.length === 0;
    const values = { n: matches.length, all: lines.length };
    say(found, sought() && t("Found {n} of {all}. The others keep their ticks.", values));
  }
  return { update };
}

/**
 * What each tool's rows share, to be shown once, and what each row holds besides.
 * @param {Line[]} lines
 * @param {Question["inputSchemas"]} schemas
 */
function comparison(lines, schemas) {
  const all = lines.flatMap(({ rows }) => rows.map(({ planned }) => ({ ...planned, input: inputOf(planned, rows) })));
  /** @type {Map<number, Own[]>} */
  const own = new Map();
  const samples = [...groupBy(all, ({ tool }) => tool)].map(([tool, rows]) => {
    const compared = compare(rows.map(({ input }) => input));
    const amount = amountField(rows)?.pointer;
    const isNews = (/** @type {Own | Shared} */ { pointer }) => pointer !== amount;
    for (const [index, { row }] of rows.entries()) own.set(row, compared.own[index]?.filter(isNews) ?? []);
    const shared = compared.shared.filter(isNews).flatMap((it) => sharedField(it, schemas?.[tool]));
    const lead = h("p", { class: "label" }, t("As planned, each “{title}” has", { title: title(tool) }));
    return shared.length > 0 && h("div", { class: "shared" }, lead, h("dl", { class: "fields" }, ...shared));
  });
  return { samples, own };
}

/**
 * @param {Row["call"]} call
 * @param {Row[]} group
 */
function inputOf({ input }, group) {
  const rows = group.map(({ planned }) => planned);
  return withNamedStandIns(input, rows);
}

/**
 * @param {Shared} shared
 * @param {unknown} schema
 */
function sharedField({ pointer, parts }, schema) {
  const gap = () => h("span", { class: "gap", role: "img", "aria-label": t("differs from line to line") }, "…");
  const draw = () => parts.flatMap((part, index) => [index > 0 && gap(), ...withStandIns(part)]);
  return field(labelOf(pointer, schema), parts.join(GAP), draw);
}

/**
 * A row's own fields, less those whose every word its line already shows. A corrected field is shown whole.
 * @param {Row} row
 * @param {Line} line
 * @param {Own[]} own
 * @param {unknown} schema
 */
function details(row, line, own, schema) {
  const wordsOf = (/** @type {string} */ text) =>
    text.split(/\s+/).map((it) => it.replace(/^[#$€£“"(]|[.,:;!?”")]$/g, ""));
  const seen = new Set(wordsOf([line.about, ...line.rows.map(summaryOf)].join(" ")));
  const amount = row.call.amount === undefined ? undefined : amountField([row.planned])?.pointer;
  const typed = Object.keys(row.typed)
    .filter((pointer) => pointer !== amount)
    .map((pointer) => ({ pointer, texts: [shown(valueAt(row.call.input, pointer))] }));
  const fresh = own.filter(
    ({ pointer, texts }) => !(pointer in row.typed) && !texts.flatMap(wordsOf).every((it) => seen.has(it)),
  );
  const described = [...fresh, ...typed].map(({ pointer, texts }) => {
    const text = unknowns(texts.join(" … "));
    const more = text.length > DETAIL_CHARS ? ` (${count(text.length, "character")})` : "";
    return `${labelOf(pointer, schema)}: ${clip(text, DETAIL_CHARS)}${more}`;
  });
  // A tool's own summary needn't name where the call goes.
  const unnamed = row.call.destinations.filter(({ text }) => !UNKNOWN.test(text) && !row.summary.includes(text));
  const places = unnamed.filter(({ text }) => !described.some((it) => it.includes(text))).map(({ text }) => text);
  const whom = places.join(", ");
  const all = whom.length > DETAIL_CHARS ? ` (${count(places.length, "destination")})` : "";
  return whom ? [...described, `${t("Goes to")} ${clip(whom, DETAIL_CHARS)}${all}`] : described;
}

/**
 * A row's summary, with its amount if the tool's own words leave that out.
 * @param {Row} row
 */
function summaryOf({ summary, call: { amount, currency } }) {
  const sum = amount === undefined ? "" : money(amount, currency);
  return summary.includes(sum) ? summary : `${summary} · ${sum}`;
}

/**
 * All that a line shows, closed or open, for a search.
 * @param {Line} line
 * @param {Context} context
 */
function textOf(line, { schemaOf }) {
  const texts = line.rows.flatMap((row) => [
    summaryOf(row),
    ...row.warnings,
    ...row.call.destinations.map(({ text }) => text),
    ...leaves(inputOf(row.call, line.rows)).map(
      ([at, value]) => `${labelOf(at, schemaOf(row))}: ${unknowns(shown(value))}`,
    ),
  ]);
  return [line.about, ...texts].join("\n").toLowerCase();
}

/** @param {{fate: Line["fate"]}} it */
function fateOf({ fate }) {
  if (fate === "out") return t("Left out");
  if (fate === "deferred") return t("Deferred");
  return fate === "ask" ? t("Will ask again") : "";
}

/**
 * A tick that shows what a yes would do, whatever was pressed.
 * @param {HTMLInputElement} tick
 * @param {Line["fate"]} fate
 */
function mark(tick, fate) {
  tick.checked = fate === "run" || fate === "ask";
  tick.indeterminate = fate === "mixed" || fate === "deferred";
}

/**
 * @param {Line} line
 * @param {Context} context
 * @returns {View<Line>}
 */
function lineView(line, context) {
  const { draft } = context;
  const name = [line.about, ...line.rows.map(({ summary }) => summary)].filter(Boolean).join(", ");
  const tick = h("input", { type: "checkbox", "aria-label": name });
  tick.addEventListener("change", () => draft.toggle(line.rows));
  const brief = h("span", { class: "brief" });
  const defer = button("", "", () => draft.choose(line.rows, isDeferred() ? "run" : "deferred"));
  const isDeferred = () => line.rows.every(({ choice }) => choice === "deferred");
  /** @type {Required<View<Line>>[]} */
  let opened = [];
  const { node: body, refresh } = disclosure([brief], (inside) => {
    if (opened.length === 0) {
      opened = line.rows.map((_, index) => rowView(line, index, context));
      fill(inside, [...opened.map(({ node }) => node), h("div", { class: "actions" }, defer)]);
    }
    for (const view of opened) view.update(line);
    say(defer, isDeferred() ? t("Don't defer") : t("Defer: decide later"));
  });
  const node = h("li", {}, h("label", { class: "tick" }, tick), body);
  let drawn = "";
  return {
    node,
    update(now) {
      line = now;
      mark(tick, line.fate);
      const version = JSON.stringify(line.rows.map(({ choice, fate, typed }) => [choice, fate, typed]));
      if (version === drawn) return;
      drawn = version;
      node.dataset.fate = line.fate;
      const badge = (/** @type {string | false} */ text) => text && h("span", { class: "badge" }, text);
      const rows = line.rows.flatMap((row) => [
        h(
          "span",
          { class: "deed" },
          summaryOf(row),
          " ",
          badge(line.fate === "mixed" && fateOf(row)),
          badge(isCorrected(row) && t("Corrected")),
        ),
        row.summary !== inert(row.planned.summary) &&
          h("span", { class: "size" }, t("It was: {summary}", { summary: row.planned.summary })),
        ...context.detailsOf(row, line).map((text) => h("span", { class: "size" }, text)),
      ]);
      const warnings = [...new Set(line.rows.flatMap((row) => row.warnings))];
      const isHeldBack = line.fate === "out" && line.rows.some(({ call }) => call.unusual);
      const isTied = line.rows.every(({ choice }) => choice === "run") && line.fate === "out";
      fill(brief, [
        (line.about || fateOf(line)) &&
          h("span", {}, h("bdi", { class: "about" }, line.about), " ", badge(fateOf(line))),
        ...rows,
        ...warnings.map((text) => h("span", { class: "caution" }, text)),
        isHeldBack && h("span", { class: "size" }, t("It isn't in the total. Tick it to add it.")),
        isTied && h("span", { class: "caution" }, t("It needs something else that is left out.")),
      ]);
      refresh();
    },
  };
}

/**
 * One row of an opened line: all that it holds, its own tick, and its form.
 * @param {Line} line
 * @param {number} index
 * @param {Context} context
 * @returns {Required<View<Line>>}
 */
function rowView(line, index, { draft, schemaOf }) {
  let row = /** @type {Row} */ (line.rows[index]);
  const name = title(row.call.tool);
  const tick = line.rows.length > 1 && h("input", { type: "checkbox" });
  if (tick) tick.addEventListener("change", () => draft.toggle([row]));
  const content = h("div", { class: "call" });
  const form = editor(draft, row);
  const effect = h(
    "p",
    { class: "size" },
    t("If the old value may be in another action, you'll be asked about that one."),
  );
  const correct = button(t("Edit"), "", () => {
    showForm(true);
    /** @type {HTMLElement | null} */ (form.node.querySelector("input, textarea, select"))?.focus();
  });
  /** @param {boolean} isShown */
  function showForm(isShown) {
    form.node.hidden = !isShown;
    content.hidden = isShown;
    correct.hidden = isShown;
  }
  showForm(isCorrected(row));
  const number = h("span", { class: "size" }, t("row {row}", { row: row.row }));
  const head = h("div", { class: "caption" }, h(tick ? "label" : "p", { class: "ask" }, tick, name), number, correct);
  return {
    node: h("div", { class: "call", role: "group", "aria-label": name }, head, content, form.node, effect),
    update(now) {
      row = now.rows[index] ?? row;
      if (tick) mark(tick, row.fate);
      const { diff, destinations } = row.call;
      const input = fields(inputOf(row.call, now.rows), schemaOf(row), withStandIns);
      fill(content, [input, diff && differences(diff), ...sourced(destinations)]);
      form.update(row);
      effect.hidden = !isCorrected(row);
    },
  };
}
