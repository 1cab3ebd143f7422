// Every sentence passes through here, so that a team can replace it. ../wording.json lists them all.

/** @import { Phrase } from "./protocol.js" */

/** @typedef {Record<string, string | number | undefined>} Values */
/**
 * Replacements, by a host phrase's code or by the English of one of the components' own. In a template, `{name}` is a
 * value, and `|` parts the form for `n` = 1 from the form for other numbers.
 * @typedef {Record<string, string | ((values: Values) => string)>} Wording
 */

/** @type {Map<string, Wording[string]>} */
let replacements = new Map();

/**
 * Replaces the page's wording. Call it before anything is drawn.
 * @param {Wording} wording
 */
export function setWording(wording) {
  replacements = new Map(Object.entries(wording));
}

/**
 * One of the components' own strings, in the page's wording.
 * @param {string} english
 * @param {Values} [values]
 */
export function t(english = "", values = {}) {
  return filled(replacements.get(english) ?? english, values);
}

/**
 * Marks a string for wording.json where it is defined, if `t` gets it only later.
 * @param {string} english
 */
export function en(english) {
  return english;
}

/**
 * One of the host's phrases or reasons, in the page's wording.
 * @param {Partial<Phrase> & {text: string, details?: Phrase[]}} phrase
 * @returns {string}
 */
export function worded({ code = "", values = {}, text, details = [] }) {
  const rest = details.map((detail) => ` ${detail.text}`).join("");
  const own = rest && text.endsWith(rest) ? text.slice(0, -rest.length) : text;
  const named = Object.entries(values);
  const template = replacements.get(code);
  const first = template
    ? filled(template, Object.fromEntries(named.map(([name, value]) => [name, valueOf(value)])))
    : own;
  return [first, ...details.map(worded)].join(" ");
}

/**
 * "a, b and c".
 * @param {string[]} items
 */
export function listed(items) {
  if (items.length < 2) return items.join("");
  return t("{first} and {last}", { first: items.slice(0, -1).join(", "), last: items.at(-1) });
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return t(`{n} ${noun}|{n} ${noun}s`, { n: number });
}

/**
 * @param {unknown} value
 * @returns {string | number}
 */
function valueOf(value) {
  if (Array.isArray(value)) return listed(value.map((item) => String(valueOf(item))));
  if (value && typeof value === "object") return worded(/** @type {Phrase} */ (value));
  return typeof value === "number" ? value : String(value);
}

/**
 * A value is never read as a template.
 * @param {Wording[string]} template
 * @param {Values} values
 */
function filled(template, values) {
  if (typeof template === "function") return template(values);
  const [one = "", many = one] = template.split("|");
  return (values.n === 1 ? one : many).replace(/\{(\w+)\}/g, (whole, name) => String(values[name] ?? whole));
}
