// What a person who has never seen JSON may be shown.

import assert from "node:assert/strict";

const NOT_FOR_PEOPLE = {
  "a JSON Pointer": /(^|[\s(“"])\/(\*|\w+)(\/[\w*]+)*(?=[\s.,”"⟩)]|$)/,
  "a marked unknown part": /[⟦⟧]/,
  JSON: /[{[]\s*"/,
  "an id with underscores": /\b[a-z]+_[a-z]+\b/,
  "a developer's word": /\bstep \d|\bmode\b|\btaint|\bunasked\b/i,
  "words for the model": /Declined:? (by|at)|Don't try|another way|\bthe (person|user)\b|Error:|await tools/i,
};

/** Fails if what is on screen, or is read out, holds words for a developer or for the model. */
export async function assertPlain(within) {
  const text = `${await within.innerText()}\n${await within.ariaSnapshot()}`;
  for (const [what, pattern] of Object.entries(NOT_FOR_PEOPLE))
    assert.doesNotMatch(text, pattern, `It shows ${what}:\n${text}`);
}

export const lineOf = (page, hasText) => page.locator(".checklist .rows > li", { hasText });
export const tickOf = (page, text) => lineOf(page, text).locator(".tick input");
export const openLine = (page, text) => lineOf(page, text).locator("summary").click();
export const field = (within, name) => within.getByRole("textbox", { name, exact: true });

/** Opens a line, and the form of one of its rows. */
export async function openForm(page, text, tool) {
  await openLine(page, text);
  const row = lineOf(page, text).getByRole("group", { name: tool, exact: true });
  await row.getByRole("button", { name: "Edit", exact: true }).click();
  return row;
}
