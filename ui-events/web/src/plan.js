// A question that has a plan: one answer for the calls that the run is about to make.

import { answering, unread } from "./answer.js";
import { checklist } from "./checklist.js";
import { button, disclosure, fill, h, say } from "./dom.js";
import { beforeCorrections } from "./editor.js";
import { reasonList } from "./input.js";
import { difference, grounds, incomplete } from "./question.js";
import { distinctReasons, loadRows, UNKNOWN } from "./rows.js";
import { Ticks } from "./ticks.js";
import { count, messageOf, namedRoles, rolesOf } from "./words.js";

/** @import { Answerer } from "./answer.js" */
/** @import { View } from "./dom.js" */
/** @import { Asked } from "./fold.js" */
/** @import { PlanRow, Question } from "./wire.js" */

const MOST_REASONS = 4;
const OTHER_ANSWERS =
  "After Allow once, later changes that can't be taken back will ask. A lasting yes leaves out this tool's unusual rows.";

/**
 * @param {Question} question
 * @param {Answerer} answerer
 * @returns {View<Asked>}
 */
export function planCard(question, answerer) {
  const { permissionId, plan, toolName } = question;
  const answers = answering(question, answerer);
  /** @type {PlanRow[]} */
  let rows = [];
  const ticks = new Ticks(permissionId);

  const title = h(
    "p",
    { class: "ask", id: `ask-${permissionId}` },
    h("span", { class: "badge" }, "Plan"),
    " ",
    plan?.summary,
    beforeCorrections(),
  );
  const list = h("div", { class: "rows-of-plan" });
  const outcome = h("p", { class: "outlook", role: "status" });
  const approve = answers.button("allow-plan", "primary", () => ({ ...ticks.answer(), edits: editsOf(ticks) }));
  const deny = answers.button("deny", "");
  const skip = button("Skip the rows", "quiet skip", () => approve.focus());

  const others = h(
    "div",
    { class: "call" },
    h("p", { class: "size" }, OTHER_ANSWERS),
    answers.limits,
    h("div", { class: "actions" }, ...answers.offered(["allow", "allow-run", "allow-always"])),
  );
  const withheld = h(
    "p",
    { class: "size" },
    "These could run a row that is unticked, deferred or corrected, so they aren't offered.",
  );
  const single = disclosure(["Other answers, for the first call"], () => {}).node;
  single.className = "limits";
  fill(/** @type {Element} */ (single.lastElementChild), [
    h("p", { class: "ask" }, "Allow ", h("code", {}, toolName), "?"),
    ...grounds({ ...question, differs: undefined, plan: undefined }),
    others,
    withheld,
  ]);

  /** Only `allow-plan` tells the host of the ticks. */
  function offerOthers() {
    const isUnsafe = ticks.hasExceptions || ticks.corrected().length > 0 || ticks.leftOut.has(plan?.asked ?? 1);
    others.classList.toggle("withheld", isUnsafe);
    withheld.classList.toggle("withheld", !isUnsafe);
  }

  function onTick() {
    const out = ticks.leftOut.size;
    const deferred = ticks.deferred.size;
    const corrected = ticks.corrected().length;
    const kept = rows.filter(({ row }) => !ticks.leftOut.has(row) && !ticks.deferred.has(row));
    const ticked = kept.filter((row) => !ticks.asksAgain(row));
    const later = kept.length - ticked.length;
    const allowed = ticked.length;
    // Only the host can work out a corrected row's amount.
    const money = out + deferred > 0 && corrected === 0 && moneyOf(ticked);
    const { except } = ticks.answer();
    const reserved = rows.filter(({ row }) => !except.includes(row) && !ticks.deferred.has(row));
    const roles = namedRoles(rolesOf(reserved.flatMap(({ reasons }) => reasons)));
    node.classList.toggle("corrected", corrected > 0);
    say(approve, allowed === rows.length ? `Allow all ${allowed}` : `Allow ${allowed} of ${rows.length}`);
    const parts = [
      out > 0 && `${count(out, "row")} will be left out.`,
      deferred > 0 && `${count(deferred, "row")} will be deferred.`,
      corrected > 0 && `${count(corrected, "row")} corrected. Rows that may hold an old value will ask again.`,
      money && `The ticked rows come to ${money}.`,
      later > 0 && `${count(later, "row")} will ask again.`,
      roles && `Some rows need ${roles}. If you lack that, a yes defers them.`,
      "Deny allows no more changes in this run.",
    ];
    say(outcome, parts.filter(Boolean).join(" "));
    offerOthers();
  }

  async function load() {
    const progress = h("p", { class: "size", role: "status" }, `Loading ${count(plan?.rows ?? 0, "row")}…`);
    fill(list, [progress]);
    try {
      rows = await loadRows(question, answerer.request, (done) =>
        say(progress, `Loaded ${done} of ${plan?.rows} rows…`),
      );
      ticks.load(rows);
      fill(list, [...overview(rows), skip, ...checklist(rows, ticks, onTick)]);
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
  offerOthers();
  void load();
  const foot = h("div", { class: "foot" }, outcome, answers.problem, h("div", { class: "actions" }, approve, deny));
  const parts = [title, incomplete(question), difference(question), list, single, answers.reason, foot];
  const node = h("div", { class: "question plan", role: "group", "aria-labelledby": title.id }, ...parts);
  return { node };
}

/** @param {Ticks} ticks */
function editsOf(ticks) {
  return ticks.corrected().map(([row, form]) => {
    try {
      return { row, input: form.input() };
    } catch (cause) {
      throw new Error(`Row ${row}: ${messageOf(cause)}`, { cause });
    }
  });
}

/**
 * The rows' amounts, added up by currency.
 * @param {PlanRow[]} rows
 */
function moneyOf(rows) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const { amount, currency = "" } of rows) {
    if (amount !== undefined) sums.set(currency, (sums.get(currency) ?? 0) + amount);
  }
  // Rounding takes off what adding binary fractions leaves over.
  return [...sums].map(([currency, sum]) => `${Number(sum.toPrecision(14))} ${currency}`.trim()).join(" and ");
}

/**
 * Why the rows ask, and what a dashed box is.
 * @param {PlanRow[]} rows
 */
function overview(rows) {
  const reasons = distinctReasons(rows).map(({ text, row, rows }) => ({
    text: `Row ${row}${rows > 1 ? ` and ${count(rows - 1, "other")}` : ""}: ${text}`,
  }));
  const rest = reasons.slice(MOST_REASONS);
  const more = disclosure([count(rest.length, "more reason")], (body) => fill(body, [reasonList(rest)])).node;
  more.className = "limits";
  const legend = "A dashed box isn't known yet. Only what it describes is allowed in its place.";
  return [
    reasonList(reasons.slice(0, MOST_REASONS)),
    rest.length > 0 && more,
    rows.some(({ input }) => UNKNOWN.test(JSON.stringify(input))) && h("p", { class: "size" }, legend),
  ];
}
