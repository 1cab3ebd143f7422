// A call's input, destinations and diff, as the person reads them.

import { h, pane } from "./dom.js";
import { labelOf, leaves, shown } from "./form.js";
import { UNKNOWN, unknown } from "./plain.js";
import { count, t, worded } from "./wording.js";

/** @import { Child } from "./dom.js" */
/** @import { PlanDestination } from "./protocol.js" */

/** @typedef {(text: string) => Child[]} Draw */

/**
 * A plan's text, with each part that isn't known yet in words and set apart.
 * @type {Draw}
 */
export function withStandIns(text) {
  return text.split(UNKNOWN).map((part, index) => (index % 2 ? h("span", { class: "stand-in" }, unknown(part)) : part));
}

/**
 * @param {unknown} input
 * @param {unknown} schema
 * @param {Draw} [draw]
 */
export function fields(input, schema, draw) {
  const all = leaves(input).flatMap(([pointer, value]) => field(labelOf(pointer, schema), shown(value), draw));
  return h("dl", { class: "fields" }, ...all);
}

/**
 * A long field scrolls by itself and gives its length, so it can't push another, or its own end, out of mind.
 * @param {string} name
 * @param {string} text
 * @param {Draw} [draw]
 */
export function field(name, text, draw = (it) => [it]) {
  const lines = text.split("\n").length;
  const size = h("p", { class: "size" }, `${count(lines, "line")}, ${count(text.length, "character")}`);
  const isLong = text.length > 300 || lines > 6;
  const content = isLong ? [pane(t("All of {name}", { name }), ...draw(text)), size] : draw(text);
  return [h("dt", {}, name), h("dd", {}, ...content)];
}

/** @param {string[]} reasons */
export function reasonList(reasons) {
  return reasons.length > 0 && h("ul", { class: "reasons" }, ...reasons.map((text) => h("li", {}, text)));
}

/**
 * Each destination, and where it came from.
 * @param {PlanDestination[]} destinations
 */
export function sourced(destinations) {
  return destinations.map(({ text, origin }) => {
    const from = origin && ` ${t("This comes from {origin}.", { origin: worded(origin) })}`;
    return h("span", { class: "places" }, t("Goes to"), " ", h("bdi", {}, ...withStandIns(text)), from);
  });
}

/**
 * A unified diff. A header that starts it is left out, since the file is named beside it.
 * @param {string} diff
 */
export function differences(diff) {
  const header = /^--- .*\n\+\+\+ .*\n/gm;
  const lines = (diff.match(header)?.length === 1 ? diff.replace(/^--- .*\n\+\+\+ .*\n/, "") : diff).split("\n");
  const kind = (/** @type {string} */ text) => (text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "");
  const node = pane(t("Differences"));
  for (const text of lines) node.append(h("div", { class: kind(text) }, text));
  return node;
}
