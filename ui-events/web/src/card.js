// One story: its line, its progress, its open questions and, when opened, its record.

import { button, h, keyed, say } from "./dom.js";
import { countChanges, waiting } from "./fold.js";
import { headLine, openQuestions, touch } from "./parts.js";
import { record } from "./record.js";
import { undoControls } from "./undo.js";
import {
  allFacts,
  amount,
  checkOf,
  count,
  duration,
  facts,
  gistOf,
  hadTrouble,
  headline,
  labelled,
  messageOf,
  nonzero,
  OUT_OF_TOUCH,
  outcomes,
  settingsOf,
  UNASKED,
} from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Status, Story } from "./fold.js" */
/** @import { Request, Tally } from "./wire.js" */

const COUNTERS = 8;
const WAITS = new Map([
  ["backend", "Waiting for the app that runs its tools"],
  ["host", "Waiting for the server to take it up again"],
]);

/**
 * @param {Story} story
 * @param {Request | undefined} request
 * @param {() => void} toggleOpen
 * @param {Story} [origin] The run that it was deferred from.
 * @returns {Required<View<{open: boolean, status: Status}>>}
 */
export function card(story, request, toggleOpen, origin) {
  const { runId } = story.run;
  const { mark, verdict, title, subtitle, toggle } = headLine(toggleOpen);
  const leave = () => toggle.focus({ preventScroll: true });

  const problem = h("p", { class: "problem", role: "alert", hidden: "" });
  const halt = () => {
    say(problem);
    return request?.("run.stop", { runId }).catch((error) => say(problem, messageOf(error)));
  };
  const stop = button("Stop", "", halt);
  const undo = request && undoControls({ runId }, request, leave);
  const head = h("div", { class: "head" }, toggle, h("div", { class: "actions" }, stop, ...(undo?.buttons ?? [])));

  const aside = h("p", { class: "aside size" });
  const away = h("p", { class: "aside caution" });
  const unasked = h("p", { class: "aside caution" });
  const progress = hairline();
  const error = h("p", { class: "error" });
  const counters = h("ul", { class: "counters", "aria-label": "Calls by tool" });
  const showCounters = keyed(
    counters,
    (/** @type {Tally} */ { tool }) => tool,
    (tally) => counter(tally, story),
  );
  const questions = openQuestions(story, request, leave);
  // Notes and counters change too often to be read aloud. Only a question, the ending and a lost touch are.
  const spoken = h("p", { class: "spoken", role: "status" });
  const parts = [
    head,
    aside,
    away,
    unasked,
    progress.node,
    counters,
    error,
    problem,
    questions.node,
    undo?.panel,
    spoken,
  ];
  const node = h("div", { class: "card", role: "group", "aria-label": "Script" }, ...parts);
  const setAway = touch(node, leave);
  /** @type {ReturnType<typeof record> | undefined} */
  let opened;
  let wasRunning = false;

  /** @param {{open: boolean, status: Status}} shown */
  function update({ open, status }) {
    const { run } = story;
    const running = run.state === "running";
    const asking = waiting(story);
    const focused = node.querySelector(":focus");
    const stale = running && status !== "live";
    const { changes, undone } = countChanges(story);
    const troubled = !running && hadTrouble(story);

    setAway(status !== "live");
    node.dataset.state = stale ? "unknown" : stateOf(story);
    mark.setAttribute("aria-label", node.dataset.state);
    say(verdict, troubled ? allFacts(story).join(" · ") : "");
    say(title, headline(story));
    const line = stale ? [] : running ? liveLine(story) : endLine(story);
    say(subtitle, line.filter(Boolean).join(" · "));
    const from = run.deferredFrom && `Deferred from ${origin ? `“${origin.run.title}”` : `run ${run.deferredFrom}`}`;
    const edited = story.calls.filter((call) => call.edited).length;
    say(
      aside,
      [from, edited > 0 && `${count(edited, "call")} corrected`, checkOf(run), settingsOf(run)]
        .filter(Boolean)
        .join(" · "),
    );
    say(away, running || changes + undone > 0 ? OUT_OF_TOUCH.get(status) : "");
    say(unasked, unaskedLine(story));
    stop.hidden = !running || !request;
    if (!running) say(problem);
    const second = run.repair?.secondError;
    const errors = second ? `${run.error}\n\nSecond attempt: ${second}` : run.error;
    say(error, run.state === "failed" ? errors : "");
    progress.update(story);
    // By name, since counters that swap places as they grow are hard to read.
    showCounters(run.tally.slice(0, COUNTERS).sort((a, b) => a.tool.localeCompare(b.tool)));
    counters.dataset.more = run.tally.length > COUNTERS ? `and ${count(run.tally.length - COUNTERS, "more tool")}` : "";
    questions.update(asking);
    undo?.update(story, running);

    wasRunning ||= running;
    const asks = asking[0] && `Step ${asking[0].request.script?.step} asks: ${gistOf(asking[0])}`;
    const ending =
      wasRunning && !running && ["Finished", headline(story), verdict.textContent].filter(Boolean).join(". ");
    say(spoken, stale ? "No news from the server" : asks || ending || "");
    spoken.hidden = false;

    toggle.setAttribute("aria-expanded", String(open));
    if (open && !opened) node.append((opened = record(story, request)).node);
    if (opened) opened.node.hidden = !open;
    if (open) opened?.update();

    // An answered question, or Stop, takes the focus with it when it goes.
    if (focused && !node.querySelector(":focus:not([hidden])")) leave();
  }
  return { node, update };
}

/** @param {Story} story */
function stateOf(story) {
  const { state, waiting: waitsFor } = story.run;
  if (state === "running") return waiting(story).length || WAITS.has(waitsFor ?? "") ? "waiting" : state;
  return state === "done" && hadTrouble(story) ? "partial" : state;
}

/** @param {Story} story */
function liveLine(story) {
  const { note, progress, repair, lookingAhead, waiting: waitsFor } = story.run;
  const pause = waiting(story).length
    ? "Waiting for you"
    : (WAITS.get(waitsFor ?? "") ?? (lookingAhead && "Looking ahead, to ask once for the whole job"));
  return [
    pause,
    repair && "Second attempt",
    progress && amount(progress),
    note,
    !pause && !progress && !note && "Running",
  ];
}

/** @param {Story} story */
function endLine(story) {
  const { title, state, durationMs } = story.run;
  const { undone } = countChanges(story);
  return [
    state === "done" && headline(story) !== title && title,
    ...(hadTrouble(story) ? [] : facts(story)),
    durationMs !== undefined && duration(durationMs),
    undone > 0 && `${count(undone, "change")} undone`,
  ];
}

/**
 * Why calls were declined with no question, and how many were deferred.
 * @param {Story} story
 */
function unaskedLine({ run, calls }) {
  const byReason = Map.groupBy(
    calls.filter((call) => call.unasked && !call.deferred),
    (call) => UNASKED.get(call.unaskedBecause ?? ""),
  );
  const sentences = [...byReason].map(
    ([why, { length }]) => `${count(length, "call")} got a no without a question${why ? `, ${why}` : ""}.`,
  );
  const deferred = calls.filter((call) => call.deferred).length;
  const fate = run.state === "running" || run.deferredTo ? " to a separate run" : ", but no later run was made";
  if (deferred > 0) sentences.push(`${count(deferred, "call")} deferred${fate}.`);
  return sentences.join(" ");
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
 * @param {Story} story
 * @returns {View<Tally>}
 */
function counter({ tool, label }, story) {
  const name = label ? h("span", { title: tool }) : h("code", {}, tool);
  const number = h("b");
  const trouble = h("span", { class: "outcome", "data-outcome": "declined" });
  return {
    node: h("li", {}, name, number, trouble),
    update({ calls, running = 0, failed = 0, declined = 0 }) {
      const own = story.calls.filter((call) => call.tool === tool);
      say(name, labelled(label, calls - running - failed - declined) ?? tool);
      say(number, label ? "" : `×${calls}`);
      say(trouble, nonzero({ ...outcomes(own, story), done: 0, running: 0 }).join(", "));
    },
  };
}
