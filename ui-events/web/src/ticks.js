// Which of a plan's rows a yes would run. ../../src/selection.rs does the same for the terminal.

/** @import { Editor } from "./editor.js" */
/** @import { PlanRow } from "./wire.js" */

/** The person's ticks on one question. They are kept for as long as its tab is, so a reload ticks nothing again. */
export class Ticks {
  #key;
  /** @type {Set<number>} */
  #except;
  /** @type {Set<number>} */
  #include;
  /** @type {Set<number>} */
  #defer;
  /** @type {PlanRow[]} */
  #rows = [];
  /** @type {Set<number>} The unticked rows, and those that use a row which is left out. */
  leftOut = new Set();
  /** @type {Map<number, number>} Each deferred row, and the row that the person deferred it with, which may be itself. */
  deferred = new Map();
  /** @type {Map<number, Editor>} The form of each row that has been opened. A reload empties these. */
  editors = new Map();

  /** @param {string} permissionId */
  constructor(permissionId) {
    this.#key = `sluicegate-ticks:${permissionId}`;
    const { except, include, defer } = JSON.parse(storage().getItem(this.#key) ?? "{}");
    this.#except = new Set(except);
    this.#include = new Set(include);
    this.#defer = new Set(defer);
  }

  /** @param {PlanRow[]} rows */
  load(rows) {
    this.#rows = rows;
    this.#settle();
  }

  /**
   * @param {PlanRow[]} rows
   * @param {boolean} isTicked
   */
  set(rows, isTicked) {
    for (const row of rows) {
      const needsTick = isUnusual(row);
      const changed = needsTick ? this.#include : this.#except;
      if (isTicked === needsTick) changed.add(row.row);
      else changed.delete(row.row);
      this.#defer.delete(row.row);
    }
    this.#save();
  }

  /**
   * @param {PlanRow} row
   * @param {boolean} isDeferred
   */
  setDeferred({ row }, isDeferred) {
    this.#except.delete(row);
    if (isDeferred) this.#defer.add(row);
    else this.#defer.delete(row);
    this.#save();
  }

  /** The corrected rows that aren't left out, each with its form. */
  corrected() {
    return [...this.editors].filter(([row, form]) => !this.leftOut.has(row) && form.changes().length > 0);
  }

  /**
   * Whether no answer to the plan covers a row. A yes to a plan of one row is a yes to the call that waits.
   * @param {PlanRow} row
   */
  asksAgain(row) {
    return Boolean(row.asksAgain) && this.#rows.length > 1;
  }

  /**
   * The rows that take this one out with them.
   * @param {PlanRow} row
   */
  leftOutWith({ uses = [] }) {
    return uses.filter((used) => this.leftOut.has(used));
  }

  /** Whether the person has unticked or deferred any row themselves. */
  get hasExceptions() {
    return this.#except.size > 0 || this.#defer.size > 0;
  }

  /** What `allow-plan` takes. The host works out the rows that are left out with these. */
  answer() {
    return {
      except: [...this.#except],
      include: [...this.#include],
      defer: [...this.#defer].filter((row) => this.deferred.has(row)),
    };
  }

  #save() {
    this.#settle();
    storage().setItem(this.#key, JSON.stringify(this.answer()));
  }

  /** A row uses only rows that come before it. A deferred row takes those that use it, and the rest of its group. */
  #settle() {
    this.leftOut = new Set();
    this.deferred = new Map();
    /** @type {Map<number | undefined, number>} */
    const groups = new Map();
    for (const row of this.#rows) {
      const isChosen = this.#defer.has(row.row);
      const isUnticked = isUnusual(row) ? !this.#include.has(row.row) : this.#except.has(row.row);
      if ((isUnticked && !isChosen) || this.leftOutWith(row).length > 0) {
        this.leftOut.add(row.row);
        continue;
      }
      const leaders = [groups.get(row.group), ...(row.uses ?? []).map((used) => this.deferred.get(used))];
      const leader = isChosen ? row.row : leaders.find(Boolean);
      if (leader) this.deferred.set(row.row, leader);
      if (leader && row.group !== undefined) groups.set(row.group, leader);
    }
  }
}

/**
 * Whether a row starts unticked.
 * @param {PlanRow} row
 */
export function isUnusual({ unusual, asksAgain }) {
  return Boolean(unusual) && !asksAgain;
}

/** @type {Map<string, string>} */
const inMemory = new Map();

/**
 * A sandboxed frame has no storage, and keeps its ticks for as long as its page.
 * @returns {{getItem: (key: string) => string | null | undefined, setItem: (key: string, text: string) => unknown}}
 */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return { getItem: (key) => inMemory.get(key), setItem: (key, text) => inMemory.set(key, text) };
  }
}
