// A call's input, destinations and diff, as the person reads them.

import { h, pane } from "./dom.js";
import { textOf, UNKNOWN } from "./rows.js";
import { count } from "./words.js";

/** @import { Child } from "./dom.js" */

/** @typedef {(text: string) => Child[]} Draw */

/**
 * A plan's text, with each stand-in and gap set apart from the words around it.
 * @type {Draw}
 */
export function withStandIns(text) {
  return text.split(UNKNOWN).map((part, index) => {
    if (index % 2 === 0) return part;
    const [, row, pointer] = /^⟦row (\d+): ([^]*)⟧$/.exec(part) ?? [];
    const words = row ? `${pointer ? `${pointer} of ` : ""}row ${row}'s answer` : part.slice(1, -1);
    return h("span", { class: "stand-in" }, words);
  });
}

/**
 * @param {unknown} input
 * @param {Draw} [draw]
 */
export function fields(input, draw) {
  const named = input && typeof input === "object" && !Array.isArray(input) ? Object.entries(input) : [];
  const all = named.length ? named : Object.entries({ input });
  return h("dl", { class: "fields" }, ...all.flatMap(([name, value]) => field(name, textOf(value), draw)));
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
  const shown = text.length > 300 || lines > 6 ? [pane(`All of ${name}`, ...draw(text)), size] : draw(text);
  return [h("dt", {}, name), h("dd", {}, ...shown)];
}

/** @param {{text: string}[]} reasons */
export function reasonList(reasons) {
  const items = reasons.map(({ text }) => h("li", {}, text));
  return items.length > 0 && h("ul", { class: "reasons" }, ...items);
}

/**
 * Each destination, and where it came from.
 * @param {{text: string, source?: string}[]} destinations
 */
export function sourced(destinations) {
  return destinations.map(({ text, source }) =>
    h("span", { class: "places" }, "Goes to ", h("code", {}, ...withStandIns(text)), source && ` Source: ${source}`),
  );
}

/**
 * A unified diff. A header that starts it is left out, since the file is named beside it.
 * @param {string} diff
 */
export function differences(diff) {
  const header = /^--- .*\n\+\+\+ .*\n/gm;
  const lines = (diff.match(header)?.length === 1 ? diff.replace(/^--- .*\n\+\+\+ .*\n/, "") : diff).split("\n");
  const kind = (/** @type {string} */ text) => (text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "");
  const node = pane("Differences");
  for (const text of lines) node.append(h("div", { class: kind(text) }, text));
  return node;
}
