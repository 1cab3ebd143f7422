// What an opened story shows: the script, its calls, its questions, and what went back to the model.

import { byTool, stepByStep } from "./calls.js";
import { button, h, paged, pane, say } from "./dom.js";
import { highlight } from "./highlight.js";
import { questionRow } from "./question.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Asked, Story } from "./fold.js" */

const COPIED_MS = 2000;

/**
 * @param {Story} story
 * @returns {Required<View<void>>}
 */
export function record(story) {
  const script = scriptSection(story);
  const calls = callsSection(story);
  const asked = paged((/** @type {Asked} */ { request }) => request.permissionId, questionRow);
  asked.node.className = "box";
  const questions = section("Questions", [], asked.node);
  const sources = h("p", { class: "size" });
  const text = pane("What went back to the model");
  const result = section("What went back to the model", [], text);
  return {
    node: h("div", { class: "record" }, script.node, calls.node, sources, questions, result),
    update() {
      script.update();
      calls.update();
      const read = story.sources.map(({ label }) => label).join(", ");
      say(sources, read && `Read text that a stranger may have written: ${read}`);
      asked.update(story.questions);
      questions.hidden = story.questions.length === 0;
      say(text, story.run.result);
      result.hidden = text.hidden;
    },
  };
}

/**
 * @param {string} name
 * @param {Child[]} controls
 * @param {Child[]} body
 */
function section(name, controls, ...body) {
  const head = h("div", { class: "caption" }, h("p", { class: "label" }, name), ...controls);
  return h("div", { role: "group", "aria-label": name }, head, ...body);
}

/** @param {Story} story */
function scriptSection(story) {
  const source = story.run.script ?? "";
  const lines = highlight(source.replaceAll("\r\n", "\n").trimEnd()).map((tokens) => {
    const spans = tokens.map(({ kind, text }) => (kind ? h("span", { class: kind }, text) : text));
    return h("div", { class: "line" }, h("span", {}, ...spans));
  });
  const code = pane("The script's text", ...lines);
  code.classList.add("code");
  const copy = button("Copy", "quiet", async () => {
    try {
      await navigator.clipboard.writeText(source);
      say(copy, "Copied");
    } catch {
      // Pages that aren't served over HTTPS or from this machine have no clipboard.
      getSelection()?.selectAllChildren(code);
      say(copy, "Selected; copy it with your keyboard");
    }
    setTimeout(() => say(copy, "Copy"), COPIED_MS);
  });
  copy.setAttribute("aria-live", "polite");
  const node = section("Script", [copy], code);
  node.hidden = !source;
  return {
    node,
    update() {
      const failed = lines[(story.run.line ?? 0) - 1];
      if (!failed || failed.classList.contains("failing")) return;
      failed.classList.add("failing");
      failed.append(h("span", { class: "marker" }, "Failed here"));
      code.scrollTop = failed.offsetTop - code.clientHeight / 2;
    },
  };
}

/** @param {Story} story */
function callsSection(story) {
  const ways = [
    { name: "By tool", view: byTool(story) },
    { name: "Step by step", view: stepByStep(story) },
  ].map((way, index) => ({ ...way, toggle: button(way.name, "quiet", () => choose(index)) }));
  let chosen = 0;
  const toggles = ways.map(({ toggle }) => toggle);
  const node = section("Calls", toggles, ...ways.map(({ view }) => view.node));

  /** @param {number} index */
  function choose(index) {
    chosen = index;
    node.hidden = story.calls.length === 0;
    for (const [at, { view, toggle }] of ways.entries()) {
      toggle.setAttribute("aria-pressed", String(at === chosen));
      view.node.hidden = at !== chosen;
    }
    ways[chosen]?.view.update();
  }
  return { node, update: () => choose(chosen) };
}
