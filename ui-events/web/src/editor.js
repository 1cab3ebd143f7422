// The form in which a person corrects a call's input.

import { disclosure, fill, h } from "./dom.js";
import { mayBeRounded, parseExact } from "./json.js";

/**
 * @typedef {object} Editor
 * @property {HTMLElement} node
 * @property {() => [name: string, text: string][]} changes The fields that differ, as they were typed.
 * @property {() => unknown} input The whole input. It throws if a field doesn't hold a value of its type.
 */

const MOST_LINES = 8;

/**
 * @param {unknown} input
 * @param {() => void} onChange
 * @returns {Editor}
 */
export function editor(input, onChange) {
  const named = input && typeof input === "object" && !Array.isArray(input) ? Object.entries(input) : [];
  const fields = (named.length ? named : Object.entries({ input })).map(([name, value]) => control(name, value));
  const { node } = disclosure(["Correct it"], () => {});
  node.className = "limits editor";
  node.addEventListener("input", onChange);
  // The whole input is sent back, so a rounded id would be sent as if the person had changed it.
  const refusal = "This can't be corrected here, because it holds a number that is too large to keep exactly.";
  fill(
    /** @type {Element} */ (node.lastElementChild),
    mayBeRounded(input) ? [h("p", { class: "size" }, refusal)] : fields.map(({ label }) => label),
  );
  return {
    node,
    changes: () => fields.filter(({ isChanged }) => isChanged()).map(({ name, text }) => [name, text()]),
    input: () =>
      named.length ? Object.fromEntries(fields.map(({ name, read }) => [name, read()])) : fields[0]?.read(),
  };
}

/** A note, shown only once something is corrected, for words that were made from the old input. */
export function beforeCorrections() {
  return h("span", { class: "before caution" }, " (before your corrections)");
}

/**
 * One field, which keeps its JSON type.
 * @param {string} name
 * @param {unknown} value
 */
function control(name, value) {
  const kind = kindOf(value);
  const shown = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const box = h("input", { type: kind === "boolean" ? "checkbox" : "text", autocomplete: "off" });
  const rows = Math.min(MOST_LINES, shown.split("\n").length + Math.floor(shown.length / 60));
  const node = kind === "boolean" || kind === "number" ? box : h("textarea", { rows: String(rows) });
  node.value = shown;
  box.checked = value === true;
  const text = () => (kind === "boolean" ? String(box.checked) : node.value);
  // Not `shown`: a text box changes line endings.
  const first = text();
  const isChanged = () => text() !== first;

  function read() {
    if (!isChanged()) return value;
    if (kind === "string") return text();
    const typed = parsed(text());
    if (kind === "number" && kindOf(typed) !== "number") throw new Error(`${name} must be a number, such as 12.5.`);
    if (typed === undefined) throw new Error(`${name} must be valid JSON.`);
    if (mayBeRounded(typed)) throw new Error(`${name} has a number that is too large to send exactly.`);
    return typed;
  }
  const label = h("label", {}, h("span", { class: "name" }, name, kind === "object" && " (JSON)"), node);
  return { name, label, text, isChanged, read };
}

/** @param {unknown} value */
function kindOf(value) {
  return value instanceof Number ? "number" : typeof value;
}

/** @param {string} text */
function parsed(text) {
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}
