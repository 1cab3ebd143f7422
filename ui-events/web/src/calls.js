// A run's calls for a developer, in English: grouped by tool, or one step at a time.

import { button, disclosure, h, keyed, paged, pane, say } from "./dom.js";
import { changesOf } from "./fold.js";
import { groupBy } from "./group-by.js";
import { callOutcome, correctionOf, count, duration, gateQuestion, given, nonzero, outcomes } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Direct, Story } from "./fold.js" */
/** @import { Call } from "./wire.js" */

/** @typedef {[tool: string, calls: Call[]]} Group */

/**
 * @param {Story} story
 * @returns {Required<View<Call[]>>}
 */
export function byTool(story) {
  const groups = paged(
    (/** @type {Group} */ [tool]) => tool,
    ([tool]) => groupRow(tool, story),
  );
  groups.node.className = "box";
  return {
    node: groups.node,
    update: (calls) => groups.update([...groupBy(calls, ({ tool }) => tool)]),
  };
}

/**
 * @param {Story} story
 * @returns {Required<View<Call[]>>}
 */
export function stepByStep(story) {
  const slider = h("input", { type: "range", min: "1", value: "1", "aria-label": "Step" });
  const place = h("p", { class: "place", "aria-live": "polite" });
  const body = h("div", { class: "inside" });
  const show = keyed(body, versionOf(story), (/** @type {Call} */ call) => ({ node: callBody(call, story) }));
  const jump = h("input", { type: "number", min: "1" });
  /** @type {Call[]} */
  let calls = [];
  const move = (/** @type {number} */ by) => () => {
    slider.valueAsNumber += by;
    update();
  };
  function update(now = calls) {
    calls = now;
    slider.max = String(calls.length);
    const call = calls[slider.valueAsNumber - 1];
    if (!call) return;
    say(place, `Step ${call.step} of ${story.calls.at(-1)?.step}: ${call.tool}, ${callOutcome(call, story)}`);
    show([call]);
  }
  slider.addEventListener("input", () => update());
  jump.addEventListener("input", () => {
    if (!jump.value) return;
    slider.valueAsNumber = calls.findIndex(({ step = 0 }) => step >= jump.valueAsNumber) + 1 || calls.length;
    update();
  });
  const controls = h(
    "div",
    { class: "actions" },
    button("Previous", "", move(-1)),
    slider,
    button("Next", "", move(1)),
    h("label", {}, "Go to ", jump),
  );
  return { node: h("div", { class: "box stepper" }, controls, place, body), update };
}

/**
 * @param {string} tool
 * @param {Story} story
 * @returns {View<Group>}
 */
function groupRow(tool, story) {
  const total = h("span", { class: "gist" });
  const trouble = h("span", { class: "outcome", "data-outcome": "declined" });
  const rows = paged(
    (/** @type {Call} */ call) => call.callId,
    (call) => callRow(call, story),
  );
  /** @type {Call[]} */
  let calls = [];
  const { node, refresh } = disclosure([h("code", { class: "path" }, tool), total, trouble], (body) => {
    if (!body.firstChild) body.append(rows.node);
    rows.update(calls);
  });
  node.className = "group";
  return {
    node: h("li", {}, node),
    update(group) {
      calls = group[1];
      say(total, count(calls.length, "call"));
      say(trouble, nonzero({ ...outcomes(calls, story), done: 0, running: 0 }).join(", "));
      refresh();
    },
  };
}

/**
 * @param {Call} call
 * @param {Story} story
 * @returns {View<Call>}
 */
function callRow(call, story) {
  const outcome = h("span", { class: "outcome" });
  const content = h("div");
  const show = keyed(content, versionOf(story), (/** @type {Call} */ it) => ({ node: callBody(it, story) }));
  const summary = [h("span", { class: "step" }, String(call.step)), h("code", { class: "gist" }, call.input), outcome];
  const { node, refresh } = disclosure(summary, (body) => {
    if (!body.firstChild) body.append(content);
    show([call]);
  });
  return {
    node: h("li", {}, node),
    update(now) {
      call = now;
      outcome.dataset.outcome = callOutcome(call, story);
      say(outcome, outcome.dataset.outcome);
      refresh();
    },
  };
}

/**
 * A key that changes when there is something new to say about a call.
 * @param {Story} story
 */
function versionOf(story) {
  return (/** @type {Call} */ { callId, status }) =>
    [callId, status, story.changeSets.find(({ id }) => id === callId)?.undone].join();
}

/**
 * @param {Call} call
 * @param {Story | Direct} story
 */
export function callBody(call, story) {
  const asked = gateQuestion(call.callId, story.questions);
  const set = story.changeSets.find(({ id }) => id === call.callId);
  const files =
    set && changesOf(set).map(({ kind, path, from }) => (from ? `moved ${from} → ${path}` : `${kind} ${path}`));
  const notes = [asked?.decision && given(asked), call.durationMs !== undefined && duration(call.durationMs)];
  const part = (/** @type {string} */ name, /** @type {string | undefined} */ text) =>
    text ? [h("p", { class: "label" }, name), pane(name, text)] : [];
  return h(
    "div",
    { class: "call" },
    call.uncertain && h("p", { class: "caution" }, "This call started and never answered. It may have taken effect."),
    call.deferred && h("p", { class: "caution" }, "It was deferred, so this run didn't make it."),
    call.edited && h("p", { class: "caution" }, `Its input was ${correctionOf(call)}.`),
    call.unasked &&
      !call.deferred &&
      !call.uncertain &&
      h("p", { class: "caution" }, `It got a no without a question (${call.unaskedBecause}).`),
    ...part("Input", call.input),
    ...part(call.status === "success" ? "Output" : "Error", call.output),
    ...part(set?.undone ? "Files, since undone" : "Files", files?.join("\n")),
    h("p", { class: "size" }, notes.filter(Boolean).join(" · ")),
  );
}
