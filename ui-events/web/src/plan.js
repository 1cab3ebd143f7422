// A question that has a plan: one answer for the calls that the run is about to make.

import { answering, unread } from "./answer.js";
import { checklist } from "./checklist.js";
import { button, disclosure, fill, h, say } from "./dom.js";
import { reasonList } from "./input.js";
import { difference, grounds, incomplete } from "./question.js";
import { distinctReasons, loadRows, STAND_IN } from "./rows.js";
import { count, messageOf } from "./words.js";

/** @import { Answerer } from "./answer.js" */
/** @import { View } from "./dom.js" */
/** @import { Asked } from "./fold.js" */
/** @import { PlanRow, Question } from "./wire.js" */

const MOST_REASONS = 4;

/**
 * @param {Question} question
 * @param {Answerer} answerer
 * @returns {View<Asked>}
 */
export function planCard(question, answerer) {
  const { permissionId, plan, toolName } = question;
  const answers = answering(question, answerer);
  /** @type {PlanRow[] | undefined} */
  let rows;
  /** @type {Set<number>} */
  const ticked = new Set();
  const leftOut = () => rows?.filter((row) => !row.unusual && !row.asksAgain && !ticked.has(row.row)) ?? [];

  const title = h(
    "p",
    { class: "ask", id: `ask-${permissionId}` },
    h("span", { class: "badge" }, "Plan"),
    " ",
    plan?.summary,
  );
  const list = h("div", { class: "rows-of-plan" });
  const outcome = h("p", { class: "outlook", role: "status" });
  const approve = answers.button("allow-plan", "primary", () => {
    const include = rows?.filter((row) => row.unusual && ticked.has(row.row)) ?? [];
    return { except: leftOut().map(({ row }) => row), include: include.map(({ row }) => row) };
  });
  const deny = answers.button("deny", "");
  const skip = button("Skip the rows", "quiet skip", () => approve.focus());

  // A lasting yes knows nothing of ticks, so it isn't offered once a row is left out.
  const lasting = [answers.limits, ...answers.offered(["allow-run", "allow-always"])];
  const single = disclosure(["Other answers, for the first call"], () => {}).node;
  single.className = "limits";
  fill(/** @type {Element} */ (single.lastElementChild), [
    h("p", { class: "ask" }, "Allow ", h("code", {}, toolName), "?"),
    ...grounds({ ...question, differs: undefined, plan: undefined }),
    answers.limits,
    h("div", { class: "actions" }, ...answers.offered(["allow"]), ...lasting.slice(1)),
  ]);

  function onTick() {
    const [all, out] = [rows?.length ?? 0, leftOut().length];
    const later = all - out - ticked.size;
    say(approve, ticked.size === all ? `Allow all ${all}` : `Allow ${ticked.size} of ${all}`);
    const parts = [
      out > 0 && `${count(out, "row")} left out will get a no, which may end the script there.`,
      later > 0 && `${count(later, "row")} will ask again.`,
    ];
    say(outcome, parts.filter(Boolean).join(" "));
    for (const node of lasting) node.classList.toggle("withheld", out > 0);
  }

  async function load() {
    const progress = h("p", { class: "size", role: "status" }, `Loading ${count(plan?.rows ?? 0, "row")}…`);
    fill(list, [progress]);
    try {
      rows = await loadRows(question, answerer.request, (done) =>
        say(progress, `Loaded ${done} of ${plan?.rows} rows…`),
      );
      for (const row of rows) if (!row.unusual && !row.asksAgain) ticked.add(row.row);
      fill(list, [...overview(rows), skip, ...checklist(rows, ticked, onTick)]);
      unread(approve);
      onTick();
    } catch (error) {
      const why = `The plan can't be shown, so it can't be allowed as a whole. ${messageOf(error)}`;
      fill(list, [h("p", { class: "caution", role: "alert" }, why), h("div", {}, button("Try again", "", load))]);
      single.open = true;
    }
  }

  // It appears only once every row is there to be seen.
  say(approve);
  void load();
  const foot = h("div", { class: "foot" }, outcome, answers.problem, h("div", { class: "actions" }, approve, deny));
  const parts = [title, incomplete(question), difference(question), list, single, answers.reason, foot];
  return { node: h("div", { class: "question plan", role: "group", "aria-labelledby": title.id }, ...parts) };
}

/**
 * Why the rows ask, and what a stand-in is.
 * @param {PlanRow[]} rows
 */
function overview(rows) {
  const reasons = distinctReasons(rows).map(({ text, row, rows }) => ({
    text: `Row ${row}${rows > 1 ? ` and ${count(rows - 1, "other")}` : ""}: ${text}`,
  }));
  const rest = reasons.slice(MOST_REASONS);
  const more = disclosure([count(rest.length, "more reason")], (body) => fill(body, [reasonList(rest)])).node;
  more.className = "limits";
  const legend =
    "A dashed box stands for part of an earlier row's answer. Only the real value is allowed in its place.";
  return [
    reasonList(reasons.slice(0, MOST_REASONS)),
    rest.length > 0 && more,
    rows.some(({ input }) => STAND_IN.test(JSON.stringify(input))) && h("p", { class: "size" }, legend),
  ];
}
