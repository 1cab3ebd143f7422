// A direct call: one that the model made outside any script.

import { callBody } from "./calls.js";
import { fill, folded, h, say } from "./dom.js";
import { waiting } from "./fold.js";
import { headLine, openQuestions, stateWord, touch } from "./parts.js";
import { title as toolTitle } from "./plain.js";
import { questionRow } from "./question.js";
import { undoControls } from "./undo.js";
import { t } from "./wording.js";
import { callOutcome, correctionOf, gistOf, outcomeWord, undoFailure } from "./words.js";

/** @import { Direct } from "./fold.js" */
/** @import { Request } from "./wire.js" */

const STATES = new Map([
  ["running", "running"],
  ["done", "done"],
  ["failed", "failed"],
  ["stopped", "stopped"],
]);

/**
 * @param {Direct} direct
 * @param {Request | undefined} request
 */
export function directCard(direct, request) {
  let open = false;
  let wasAway = false;
  const { mark, title, subtitle, toggle } = headLine(() => {
    open = !open;
    update(wasAway);
  });
  const leave = () => toggle.focus({ preventScroll: true });
  const undo = request && undoControls({ callId: direct.callId }, request, leave);
  const questions = openQuestions(direct, request, leave);
  const spoken = h("p", { class: "spoken", role: "status" });
  const record = h("div", { class: "record" });
  const head = h("div", { class: "head" }, toggle, h("div", { class: "actions" }, ...(undo?.buttons ?? [])));
  const problem = h("p", { class: "aside caution" });
  const parts = [head, problem, questions.node, undo?.panel, record, spoken];
  const node = h("div", { class: "card direct", role: "group", "aria-label": t("Call") }, ...parts);
  const setAway = touch(node, leave);

  /** @param {boolean} away */
  function update(away) {
    const { call, changeSets } = direct;
    const [asking, first] = [waiting(direct), direct.questions[0]?.request];
    const outcome = call ? callOutcome(call, direct) : "running";
    const undone = call?.undone || changeSets[0]?.undone;
    const focused = node.querySelector(":focus");
    const stale = away && outcome === "running";

    setAway((wasAway = away));
    node.dataset.state = stale ? "unknown" : asking.length ? "waiting" : (STATES.get(outcome) ?? "partial");
    mark.setAttribute("aria-label", stateWord(node.dataset.state));
    // The question's summary is of the input before any correction.
    const asked = direct.questions.some(({ input }) => input !== undefined) ? undefined : first?.summary;
    say(title, call?.summary ?? changeSets[0]?.label ?? asked ?? toolTitle(call?.tool ?? first?.toolName ?? ""));
    const state = stale ? t("Out of touch") : asking.length ? t("Waiting for you") : outcomeWord(outcome);
    say(
      subtitle,
      [t("Direct call"), state, call && correctionOf(call), undone && t("undone")].filter(Boolean).join(" · "),
    );
    questions.update(asking);
    say(problem, call && undoFailure(call));
    undo?.update({ changeSets, calls: call ? [call] : [] }, outcome === "running");
    say(spoken, asking[0] && t("A question: {gist}", { gist: gistOf(asking[0]) }));
    spoken.hidden = false;

    toggle.setAttribute("aria-expanded", String(open));
    record.hidden = !open;
    const version = [outcome, asking.length, undone].join();
    if (open && record.dataset.drawn !== version) {
      record.dataset.drawn = version;
      const rows = direct.questions.map((asked) => {
        const row = questionRow(asked);
        row.update?.(asked);
        return row.node;
      });
      fill(record, [
        rows.length > 0 && h("ul", { class: "box rows" }, ...rows),
        call && folded(t("Details for developers"), callBody(call, direct)),
      ]);
    }
    if (focused && !node.querySelector(":focus:not([hidden])")) leave();
  }
  return { node, update };
}
