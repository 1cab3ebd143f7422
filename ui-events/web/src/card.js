// One story: its line, its progress, its open questions and, when opened, its record.

import { button, h, keyed, say } from "./dom.js";
import { countChanges, waiting } from "./fold.js";
import { questionCard } from "./question.js";
import { record } from "./record.js";
import { undoControls } from "./undo.js";
import { amount, count, duration, facts, headline, messageOf, mishaps } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Asked, Story } from "./fold.js" */
/** @import { Request, Tally } from "./wire.js" */

const COUNTERS = 8;

/**
 * @param {Story} story
 * @param {Request | undefined} request
 * @param {() => void} toggleOpen
 * @returns {Required<View<boolean>>} Its update takes whether the record is open.
 */
export function card(story, request, toggleOpen) {
  const { runId } = story.run;
  const mark = h("span", { class: "mark", role: "img" });
  const title = h("span", { class: "title" });
  const subtitle = h("span", { class: "subtitle" });
  const words = h("span", { class: "words" }, title, subtitle);
  const toggle = h("button", { type: "button", class: "toggle" }, mark, words, h("span", { class: "chevron" }));
  toggle.addEventListener("click", toggleOpen);

  const problem = h("p", { class: "problem", role: "alert", hidden: "" });
  const halt = () => request?.("run.stop", { runId }).catch((error) => say(problem, messageOf(error)));
  const stop = button("Stop", "", halt);
  const undo = request && undoControls(runId, request, () => toggle.focus());
  const head = h("div", { class: "head" }, toggle, h("div", { class: "actions" }, stop, ...(undo?.buttons ?? [])));

  const progress = hairline();
  const error = h("p", { class: "error" });
  const counters = h("ul", { class: "counters", "aria-label": "Calls by tool" });
  const showCounters = keyed(counters, (/** @type {Tally} */ { tool }) => tool, counter);
  const questions = h("div");
  const showQuestions = keyed(
    questions,
    (/** @type {Asked} */ asked) => asked.request.permissionId,
    (asked) => questionCard(asked.request, request),
  );
  // Notes and counters change too often to be read aloud. Only a question and the ending are.
  const spoken = h("p", { class: "spoken", role: "status" });
  const parts = [head, progress.node, counters, error, problem, questions, undo?.panel, spoken];
  const node = h("div", { class: "card", role: "group", "aria-label": "Script" }, ...parts);
  /** @type {ReturnType<typeof record> | undefined} */
  let opened;
  let wasRunning = false;

  /** @param {boolean} open */
  function update(open) {
    const { run } = story;
    const running = run.state === "running";
    const asking = waiting(story);
    const focused = node.querySelector(":focus");

    node.dataset.state = asking.length ? "waiting" : run.state;
    mark.setAttribute("aria-label", node.dataset.state);
    say(title, headline(story));
    say(subtitle, (running ? liveLine(story) : endLine(story)).filter(Boolean).join(" · "));
    stop.hidden = !running || !request;
    if (!running) say(problem);
    const second = run.repair?.secondError;
    const errors = second ? `${run.error}\n\nSecond attempt: ${second}` : run.error;
    say(error, run.state === "failed" ? errors : "");
    progress.update(story);
    // By name, since counters that swap places as they grow are hard to read.
    showCounters(running ? run.tally.slice(0, COUNTERS).sort((a, b) => a.tool.localeCompare(b.tool)) : []);
    counters.dataset.more = run.tally.length > COUNTERS ? `and ${count(run.tally.length - COUNTERS, "more tool")}` : "";
    showQuestions(asking);
    undo?.update(story);

    wasRunning ||= running;
    const question = asking[0] && `Step ${asking[0].request.script?.step} asks: ${asking[0].request.summary}`;
    say(spoken, question ?? (wasRunning && !running ? `Finished. ${headline(story)}` : ""));
    spoken.hidden = false;

    toggle.setAttribute("aria-expanded", String(open));
    if (open && !opened) node.append((opened = record(story)).node);
    if (opened) opened.node.hidden = !open;
    if (open) opened?.update();

    // An answered question, or Stop, takes the focus with it when it goes.
    if (focused && !node.querySelector(":focus:not([hidden])")) toggle.focus({ preventScroll: true });
  }
  return { node, update };
}

/** @param {Story} story */
function liveLine(story) {
  const { note, progress, repair } = story.run;
  const asks = waiting(story).length > 0;
  const quiet = !asks && !progress && !note;
  return [
    asks && "Waiting for you",
    repair && "Second attempt",
    progress && amount(progress),
    note,
    quiet && "Running",
  ];
}

/** @param {Story} story */
function endLine(story) {
  const { title, state, durationMs } = story.run;
  const { undone } = countChanges(story);
  return [
    state === "done" && headline(story) !== title && title,
    ...facts(story),
    durationMs !== undefined && duration(durationMs),
    undone > 0 && `${count(undone, "change")} undone`,
  ];
}

/** @returns {Required<View<Story>>} */
function hairline() {
  const bar = h("div");
  const node = h("div", { class: "hairline", role: "progressbar", "aria-label": "Progress" }, bar);
  return {
    node,
    update({ run: { state, progress } }) {
      node.hidden = state !== "running";
      const percent = progress?.total ? Math.min(100, Math.max(0, (100 * progress.done) / progress.total)) : undefined;
      if (percent === undefined) node.removeAttribute("aria-valuenow");
      else node.setAttribute("aria-valuenow", percent.toFixed(0));
      bar.style.width = percent === undefined ? "" : `${percent}%`;
    },
  };
}

/**
 * @param {Tally} tally
 * @returns {View<Tally>}
 */
function counter({ tool }) {
  const calls = h("b");
  const trouble = h("span", { class: "outcome", "data-outcome": "declined" });
  return {
    node: h("li", {}, h("code", {}, tool), calls, trouble),
    update(tally) {
      say(calls, `×${tally.calls}`);
      say(trouble, mishaps(tally));
    },
  };
}
