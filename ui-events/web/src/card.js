// One story: its line, its progress, its open questions and, when opened, its record.

import { button, h, keyed, say } from "./dom.js";
import { ending } from "./ending.js";
import { countChanges, waiting } from "./fold.js";
import { headLine, openQuestions, stateWord, touch } from "./parts.js";
import { title as toolTitle } from "./plain.js";
import { record } from "./record.js";
import { undoControls } from "./undo.js";
import { en, t } from "./wording.js";
import {
  allFacts,
  amount,
  checkOf,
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
  planProgress,
  refusal,
  settingsOf,
  timeLeft,
} from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Status, Story } from "./fold.js" */
/** @import { Tally } from "./protocol.js" */
/** @import { Request } from "./wire.js" */

const COUNTERS = 8;
const WAITS = new Map([
  ["backend", en("Waiting for the app that runs its tools")],
  ["rateLimit", en("A service asked for a pause")],
  ["host", en("Waiting for the server to take it up again")],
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
  const stop = button(t("Stop"), "", halt);
  const undo = request && undoControls({ runId }, request, leave);
  const head = h("div", { class: "head" }, toggle, h("div", { class: "actions" }, stop, ...(undo?.buttons ?? [])));

  const aside = h("p", { class: "aside size" });
  const away = h("p", { class: "aside caution" });
  const progress = hairline();
  const end = ending(story, request);
  const counters = h("ul", { class: "counters", "aria-label": t("Calls by tool") });
  const showCounters = keyed(
    counters,
    (/** @type {Tally} */ { tool }) => tool,
    (tally) => counter(tally, story),
  );
  const questions = openQuestions(story, request, leave);
  // Notes and counters change too often to be read aloud. Only a question, the ending and a lost touch are.
  const spoken = h("p", { class: "spoken", role: "status" });
  const parts = [head, aside, away, progress.node, counters, problem, end.node, questions.node, undo?.panel, spoken];
  const node = h("div", { class: "card", role: "group", "aria-label": t("Script") }, ...parts);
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
    const troubled = !running && hadTrouble(story) && !refusal(story);

    setAway(status !== "live");
    node.dataset.state = stale ? "unknown" : stateOf(story);
    mark.setAttribute("aria-label", stateWord(node.dataset.state));
    say(verdict, troubled ? allFacts(story).join(" · ") : "");
    say(title, headline(story));
    const line = stale ? [] : running ? liveLine(story) : endLine(story);
    say(subtitle, line.filter(Boolean).join(" · "));
    const source = origin
      ? t("Deferred from “{title}”", { title: origin.run.title })
      : t("Deferred from an earlier job");
    const from = run.deferredFrom && source;
    const edited = story.calls.filter((call) => call.edited).length;
    say(
      aside,
      [from, edited > 0 && t("{n} call corrected|{n} calls corrected", { n: edited }), checkOf(run), settingsOf(run)]
        .filter(Boolean)
        .join(" · "),
    );
    say(away, running || changes + undone > 0 ? t(OUT_OF_TOUCH.get(status)) : "");
    stop.hidden = !running || !request;
    if (!running) say(problem);
    end.update();
    progress.update(story);
    // By name, since counters that swap places as they grow are hard to read.
    const counted = refusal(story) ? run.tally.filter(({ calls, declined = 0 }) => calls > declined) : run.tally;
    showCounters(counted.slice(0, COUNTERS).sort((a, b) => a.tool.localeCompare(b.tool)));
    counters.dataset.more = counted.length > COUNTERS ? t("and {n} more", { n: counted.length - COUNTERS }) : "";
    // What has been read so far would only push the question down.
    counters.hidden ||= asking.length > 0;
    questions.update(asking);
    undo?.update(story, running);

    wasRunning ||= running;
    const asks = asking[0] && t("A question: {gist}", { gist: gistOf(asking[0]) });
    const last =
      wasRunning && !running && [t("Finished"), headline(story), verdict.textContent].filter(Boolean).join(". ");
    say(spoken, stale ? t("No news from the server") : asks || last || "");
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
  if (refusal(story)) return "stopped";
  return state === "done" && hadTrouble(story) ? "partial" : state;
}

/** @param {Story} story */
function liveLine(story) {
  const { note, progress, repair } = story.run;
  const pause = pauseOf(story);
  const left = planProgress(story)?.left;
  const isGoing = waiting(story).length === 0;
  return [
    pause,
    repair && t("Second attempt"),
    progress ? amount(progress) : isGoing && left && t("{n} to go", { n: left }),
    isGoing && timeLeft(story),
    note,
    !pause && !progress && !note && !left && t("Running"),
  ];
}

/** @param {Story} story */
function pauseOf(story) {
  const { lookingAhead, waiting: waitsFor, retryAt } = story.run;
  if (waiting(story).length > 0) return t("Waiting for you");
  if (waitsFor === "rateLimit" && retryAt) {
    return t("A service asked for a pause. Going on at {time}", { time: new Date(retryAt).toLocaleTimeString() });
  }
  return t(WAITS.get(waitsFor ?? "")) || (lookingAhead && t("Looking ahead, to ask once for the whole job"));
}

/** @param {Story} story */
function endLine(story) {
  const { title, state, durationMs } = story.run;
  const { undone } = countChanges(story);
  // The verdict or the list of what wasn't done says it better.
  const isCounted = story.calls.some(({ status }) => status !== "success") || hadTrouble(story);
  return [
    state === "done" && !refusal(story) && headline(story) !== title && title,
    ...(isCounted ? [] : facts(story)),
    durationMs !== undefined && duration(durationMs),
    undone > 0 && t("{n} change undone|{n} changes undone", { n: undone }),
  ];
}

/** @returns {Required<View<Story>>} */
function hairline() {
  const bar = h("div");
  const node = h("div", { class: "hairline", role: "progressbar", "aria-label": t("Progress") }, bar);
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
  const name = h("span");
  const number = h("b");
  const trouble = h("span", { class: "outcome", "data-outcome": "declined" });
  return {
    node: h("li", {}, name, number, trouble),
    update({ calls, running = 0, failed = 0, declined = 0 }) {
      const own = story.calls.filter((call) => call.tool === tool);
      const done = calls - running - failed - declined;
      // A label is in the past tense, which is false of a tool that has done nothing.
      const words = done > 0 ? labelled(label, done) : undefined;
      say(name, words ?? toolTitle(tool));
      say(number, words || done === 0 ? "" : `×${done}`);
      say(trouble, nonzero({ ...outcomes(own, story), done: 0, running: 0 }).join(", "));
    },
  };
}
