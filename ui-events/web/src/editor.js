// The form in which a person corrects a call.

import { h, say } from "./dom.js";
import { t } from "./wording.js";

/** @import { View } from "./dom.js" */
/** @import { Draft, Row } from "./draft.js" */
/** @import { Field } from "./form.js" */

const MOST_LINES = 8;
const LINE_CHARS = 32;

/**
 * @param {Draft} draft
 * @param {Row} row
 * @returns {Required<View<Row>>}
 */
export function editor(draft, row) {
  const fields = draft.fields(row).map((field) => {
    const node = control(field, row.typed[field.key] ?? field.text);
    node.addEventListener("input", () => {
      const isChecked = node instanceof HTMLInputElement && node.checked;
      draft.correct(row, field.key, field.kind === "boolean" ? String(isChecked) : node.value);
    });
    const hint = [field.hint, field.kind === "lines" && t("One on each line.")].filter(Boolean).join(" ");
    if (hint) node.setAttribute("aria-description", hint);
    const label = h("label", {}, h("span", { class: "name" }, field.label), node);
    return h("div", {}, label, hint && h("p", { class: "size" }, hint));
  });
  const none = fields.length === 0 && h("p", { class: "size" }, t("This can't be corrected here."));
  const problem = h("p", { class: "problem", role: "status" });
  return {
    node: h("div", { class: "editor" }, ...fields, none, problem),
    update: (now) => say(problem, now.problem),
  };
}

/**
 * @param {Field} field
 * @param {string} text
 */
function control({ kind, options }, text) {
  if (kind === "choice") {
    const choices = options.map((value) => h("option", { value }, value));
    return Object.assign(h("select", {}, ...choices), { value: text });
  }
  if (kind === "boolean") return Object.assign(h("input", { type: "checkbox" }), { checked: text === "true" });
  if (kind === "number" || kind === "integer") {
    return Object.assign(h("input", { type: "text", inputmode: "decimal", autocomplete: "off" }), { value: text });
  }
  const rows = Math.min(MOST_LINES, text.split("\n").length + Math.floor(text.length / LINE_CHARS));
  return Object.assign(h("textarea", { rows: String(rows) }), { value: text });
}
