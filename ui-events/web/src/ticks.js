// What the ticks make of each row of a plan. The host settles them the same way.

import { groupBy } from "./group-by.js";

/** @import { PlanRow } from "./protocol.js" */

/** @typedef {"run" | "out" | "deferred"} Choice */
/** @typedef {Choice | "ask"} Fate With `ask`, the yes doesn't cover the row, which asks in its turn. */

/**
 * The rows by group, in the order of each group's first row.
 * @param {PlanRow[]} rows
 */
export function groupsOf(rows) {
  return [...groupBy(rows, ({ row, group }) => (group === undefined ? `row ${row}` : group)).values()];
}

/**
 * A row that is left out takes those that use it. A deferred one takes those too, and the rest of its group after it.
 * @param {PlanRow[]} rows In order.
 * @param {(row: PlanRow) => Choice} choiceOf
 */
export function settle(rows, choiceOf) {
  /** @type {Map<number, Fate>} */
  const fates = new Map();
  const deferredGroups = new Set();
  for (const row of rows) {
    const causes = [choiceOf(row), ...(row.uses ?? []).map((used) => fates.get(used))];
    if (causes.includes("out")) {
      fates.set(row.row, "out");
    } else if (causes.includes("deferred") || deferredGroups.has(row.group)) {
      fates.set(row.row, "deferred");
      if (row.group !== undefined) deferredGroups.add(row.group);
    } else {
      // A yes to a plan of one row is a yes to the call that waits.
      fates.set(row.row, row.asksAgain && rows.length > 1 ? "ask" : "run");
    }
  }
  return fates;
}
