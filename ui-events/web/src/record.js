// What an opened story shows: its changes and questions, and for a developer the script, its calls and its result.

import { activity } from "./activity.js";
import { byTool, stepByStep } from "./calls.js";
import { button, folded, h, keyed, paged, pane, say } from "./dom.js";
import { highlight } from "./highlight.js";
import { title } from "./plain.js";
import { questionRow } from "./question.js";
import { listed, t } from "./wording.js";
import { callOutcome, count, outcomes } from "./words.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Asked, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

const COPIED_MS = 2000;

/**
 * @param {Story} story
 * @param {Request | undefined} request
 * @returns {Required<View<void>>}
 */
export function record(story, request) {
  const script = attempts(story);
  const calls = callsSection(story);
  const changed = activity(story, request);
  const changes = section(t("Activity"), [], changed.node);
  const asked = paged((/** @type {Asked} */ { request }) => request.permissionId, questionRow);
  asked.node.className = "box";
  const questions = section(t("Questions"), [], asked.node);
  const sources = h("p", { class: "size" });
  const text = pane("What went back to the model");
  const result = section("What went back to the model", [], text);
  const error = h("p", { class: "error" });
  const inner = folded(t("Details for developers"), error, script.node, calls.node, result);
  inner.classList.add("developers");
  inner.addEventListener("toggle", () => calls.update());
  return {
    node: h("div", { class: "record" }, changes, questions, sources, inner),
    update() {
      script.update();
      if (inner.open) calls.update();
      say(error, story.run.error);
      const read = listed(story.sources.map(({ kind, label }) => (kind === "app" ? `“${title(label)}”` : label)));
      const isKept = story.sources.every(({ quarantined }) => quarantined);
      const kept = isKept ? ` ${t("It was kept from the assistant.")}` : "";
      say(sources, read && t("Read text that a stranger may have written: {sources}.", { sources: read }) + kept);
      changes.hidden = changed.update() === 0;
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

/**
 * The script, or both texts once it has been repaired, which can happen while the story is open.
 * @param {Story} story
 */
function attempts(story) {
  const node = h("div", { class: "attempts" });
  /** @type {ReturnType<typeof scriptSection>[]} */
  let shown = [];
  return {
    node,
    update() {
      const { script, line, repair } = story.run;
      if (shown.length !== (repair ? 2 : 1)) {
        shown = repair
          ? [scriptSection("First attempt", repair.script), scriptSection("Repaired script", script)]
          : [scriptSection("Script", script)];
        node.replaceChildren(...shown.map((view) => view.node));
      }
      if (repair) shown[0]?.update(repair.line, `${repair.error}\nIt had made ${count(repair.calls, "call")}.`);
      shown.at(-1)?.update(line, repair?.secondError);
    },
  };
}

/** @param {string} name */
function scriptSection(name, source = "") {
  const lines = highlight(source.replaceAll("\r\n", "\n").trimEnd()).map((tokens) => {
    const spans = tokens.map(({ kind, text }) => (kind ? h("span", { class: kind }, text) : text));
    return h("div", { class: "line" }, h("span", {}, ...spans));
  });
  const code = pane(`${name}: its text`, ...lines);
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
  const problem = h("p", { class: "error" });
  const node = section(name, [copy], code, problem);
  node.hidden = !source;
  return {
    node,
    update(line = 0, error = "") {
      say(problem, error);
      const failed = lines[line - 1];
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
  let only = "";
  const filters = h("div", { class: "filters", role: "group", "aria-label": "Show only" });
  const showFilters = keyed(filters, (/** @type {[string, number]} */ [outcome]) => outcome, filter);
  const node = section("Calls", toggles, filters, ...ways.map(({ view }) => view.node));

  /**
   * @param {[string, number]} entry
   * @returns {View<[string, number]>}
   */
  function filter([outcome]) {
    const toggle = button("", "quiet", () => {
      only = only === outcome ? "" : outcome;
      choose(chosen);
    });
    return {
      node: toggle,
      update([, number]) {
        say(toggle, `${number} ${outcome}`);
        toggle.setAttribute("aria-pressed", String(only === outcome));
      },
    };
  }

  /** @param {number} index */
  function choose(index) {
    chosen = index;
    node.hidden = story.calls.length === 0;
    for (const [at, { view, toggle }] of ways.entries()) {
      toggle.setAttribute("aria-pressed", String(at === chosen));
      view.node.hidden = at !== chosen;
    }
    const counts = Object.entries(outcomes(story.calls, story));
    if (counts.length < 2 || !counts.some(([outcome]) => outcome === only)) only = "";
    showFilters(counts.length > 1 ? counts : []);
    ways[chosen]?.view.update(only ? story.calls.filter((call) => callOutcome(call, story) === only) : story.calls);
  }
  return { node, update: () => choose(chosen) };
}
