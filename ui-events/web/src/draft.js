// The person's answer to one question while they make it up. It draws nothing: the elements and the React hook do.

import { groupsOf, settle } from "./ticks.js";
import { amountField, correctedInput, correctedRow, formOf, inWholeUnits } from "./form.js";
import { groupBy } from "./group-by.js";
import { clauses, sums } from "./plain.js";
import { loadRows } from "./rows.js";
import { count, t, worded } from "./wording.js";
import { inert, messageOf, namedRoles, rolesOf } from "./words.js";

/** @import { Choice, Fate } from "./ticks.js" */
/** @import { Field, Typed } from "./form.js" */
/** @import { PlanRow, QuestionList } from "./protocol.js" */
/** @import { Question, Request } from "./wire.js" */

/**
 * @typedef {object} Row
 * @property {number} row
 * @property {PlanRow} planned
 * @property {PlanRow} call With the person's corrections.
 * @property {string} summary
 * @property {Choice} choice What was chosen for this row itself.
 * @property {Fate} fate What a yes makes of it, with the rows that it depends on.
 * @property {string[]} warnings
 * @property {Typed} typed
 * @property {string} problem Why its corrections can't be sent.
 */

/**
 * The rows about one thing, which one tick covers.
 * @typedef {object} Line
 * @property {number} key
 * @property {string} about Its name, if it has one. A stranger may have written it.
 * @property {boolean} isApart It has a warning, and comes before those with none.
 * @property {Fate | "mixed"} fate
 * @property {Row[]} rows
 */

/**
 * @typedef {object} State
 * @property {"loading" | "ready" | "unavailable" | "answered" | "late"} phase A plan is `unavailable` if its rows didn't
 *   come. A `late` answer changed nothing.
 * @property {number} loaded How many rows have come.
 * @property {boolean} isPlan Otherwise it is about one call, which is its only line and can't be unticked.
 * @property {string[]} headline What a yes would do, in a clause for each tool.
 * @property {string[]} reasons
 * @property {Line[]} lines
 * @property {string[]} outlook The money that a yes moves, and what it doesn't run.
 * @property {string} allowLabel
 * @property {boolean} isUntouched No row is unticked, unusual, deferred or corrected, so any of the `choices` may be given.
 * @property {string} message
 * @property {string} problem Why the rows didn't come, or the last answer failed.
 */

/** Reasons of other kinds are said once, of the whole plan. */
const ROW_KINDS = ["tool", "rule", "risk", "catastrophe", "plan", "uncertain"];

export class Draft {
  #question;
  #request;
  #isPlan;
  /** @type {{choices: Record<number, Choice>, typed: Record<number, Typed>, message: string}} */
  #kept;
  /** @type {PlanRow[]} */
  #rows = [];
  /** @type {Map<string, ReturnType<typeof amountField>>} By tool. */
  #amountFields = new Map();
  /** @type {string[] | undefined} The person's, if the source says. */
  #roles;
  /** @type {Pick<State, "phase" | "loaded" | "problem">} */
  #progress = { phase: "loading", loaded: 0, problem: "" };
  /** @type {State | undefined} */
  #state;
  /** @type {Set<() => void>} */
  #listeners = new Set();

  /**
   * @param {Question} question
   * @param {Request} request
   */
  constructor(question, request) {
    this.#question = question;
    this.#request = request;
    this.#isPlan = question.choices.includes("allow-plan");
    this.#kept = { choices: {}, typed: {}, message: "", ...recall(question.permissionId) };
    if (this.#isPlan) return;
    const { toolName: tool, summary, input, destinations } = question;
    this.#take([{ row: 1, tool, summary, input, destinations: destinations.map((text) => ({ text })), reasons: [] }]);
    this.#progress.phase = "ready";
  }

  /** The same object until something changes. */
  getState = () => (this.#state ??= this.#describe());

  /** @param {() => void} listener */
  subscribe = (listener) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  /** Fetches the rows, and the person's roles if any row needs one. */
  load = async () => {
    const { permissionId, plan, role } = this.#question;
    const viewer = role ? this.#request("permission.list", { permissionId }).catch(() => {}) : undefined;
    if (this.#isPlan) this.#change({ phase: "loading", problem: "" });
    try {
      const rows = await loadRows(this.#question, this.#request, (loaded) => this.#change({ loaded }));
      this.#roles = /** @type {QuestionList | undefined} */ (await viewer)?.viewer?.roles;
      // A plan of one row knows its call's diff and sources. The call's own input is the one to correct.
      if (this.#isPlan) this.#take(rows);
      else if (plan?.rows === 1) this.#take(rows.map((row) => ({ ...row, row: 1, input: this.#question.input })));
      this.#change(this.#progress.phase === "loading" ? { phase: "ready" } : {});
    } catch (error) {
      if (this.#isPlan) this.#change({ phase: "unavailable", problem: messageOf(error) });
    }
  };

  /**
   * Ticks rows, leaves them out, or defers them.
   * @param {{row: number}[]} rows
   * @param {Choice} choice
   */
  choose = (rows, choice) => {
    if (!this.#isPlan) return;
    for (const { row } of rows) this.#kept.choices[row] = choice;
    this.#save();
  };

  /**
   * What a press on a tick does.
   * @param {Row[]} rows
   */
  toggle = (rows) => this.choose(rows, rows.every(({ choice }) => choice === "run") ? "out" : "run");

  /**
   * The form for a row, made from its tool's schema.
   * @param {{row: number}} row
   * @returns {Field[]}
   */
  fields = ({ row }) => {
    const planned = this.#rows.find((it) => it.row === row);
    if (!planned) return [];
    const amount = this.#amountFields.get(planned.tool);
    return formOf(planned.input, this.#question.inputSchemas?.[planned.tool]).map((field) =>
      amount?.isMinor && field.key === amount.pointer ? inWholeUnits(field, planned.currency) : field,
    );
  };

  /**
   * @param {{row: number}} row
   * @param {string} key One of its fields'.
   * @param {string} text
   */
  correct = (row, key, text) => {
    const field = this.fields(row).find((it) => it.key === key);
    if (!field) throw new Error(`Row ${row.row} has no field ${key}.`);
    const typed = { ...this.#kept.typed[row.row], [key]: text };
    if (text === field.text) delete typed[key];
    this.#kept.typed[row.row] = typed;
    this.#save();
  };

  /** @param {string} message The reason for a no, or for leaving rows out. */
  setMessage = (message) => {
    this.#kept.message = message;
    this.#save();
  };

  /** Says yes to exactly what the state shows. */
  allow = () => this.respond(this.#isPlan ? "allow-plan" : "allow");

  deny = () => this.respond("deny");

  /**
   * Gives any of the question's `choices`. A failure becomes the state's `problem`.
   * @param {string} decision
   * @param {{limit?: number, anyDestination?: boolean}} [terms] Of a lasting yes.
   */
  respond = async (decision, terms) => {
    const { permissionId } = this.#question;
    this.#change({ problem: "" });
    try {
      const params = { permissionId, decision, ...terms, ...this.#paramsOf(decision) };
      const reply = await this.#request("permission.respond", params);
      keep(permissionId, undefined);
      this.#change({ phase: Object(reply).applied === false ? "late" : "answered" });
    } catch (error) {
      this.#change({ problem: messageOf(error) });
    }
  };

  /** @param {string} decision */
  #paramsOf(decision) {
    const { lines, phase, isUntouched } = this.getState();
    const message = this.#kept.message.trim() || undefined;
    if (decision === "deny") return { message };
    if (decision !== (this.#isPlan ? "allow-plan" : "allow")) {
      if (isUntouched) return {};
      throw new Error(t("That answer could run something that is unticked, deferred or corrected."));
    }
    if (phase === "loading" || phase === "unavailable") throw new Error(t("The plan hasn't been shown yet."));

    const rows = lines.flatMap((line) => line.rows).sort((a, b) => a.row - b.row);
    const edited = rows.filter((row) => row.fate !== "out" && isCorrected(row));
    const broken = edited.find(({ problem }) => problem);
    if (broken) throw new Error(this.#isPlan ? `${broken.summary}: ${broken.problem}` : broken.problem);
    if (!this.#isPlan) return { input: edited[0]?.call.input };
    const numbers = (/** @type {(row: Row) => unknown} */ test) => rows.filter(test).map(({ row }) => row);
    const except = numbers(({ fate }) => fate === "out");
    return {
      except,
      include: numbers(({ fate, call }) => call.unusual && (fate === "run" || fate === "ask")),
      defer: numbers(({ fate }) => fate === "deferred"),
      edits: edited.map(({ row, call }) => ({ row, input: call.input })),
      message: except.length > 0 ? message : undefined,
    };
  }

  /** @param {PlanRow[]} rows */
  #take(rows) {
    this.#rows = rows;
    for (const [tool, own] of groupBy(rows, (row) => row.tool)) this.#amountFields.set(tool, amountField(own));
  }

  #save() {
    keep(this.#question.permissionId, this.#kept);
    this.#change(this.#progress.phase === "ready" ? { problem: "" } : {});
  }

  /** @param {Partial<State>} progress */
  #change(progress) {
    Object.assign(this.#progress, progress);
    this.#state = undefined;
    for (const listener of this.#listeners) listener();
  }

  /** @returns {State} */
  #describe() {
    const { plan, reasons: own, summary } = this.#question;
    const reasons = ((this.#isPlan && plan?.reasons) || own).map(worded).map(inert);
    const lines = this.#lines(reasons);
    const rows = lines.flatMap((line) => line.rows).sort((a, b) => a.row - b.row);
    const going = rows.filter(({ fate }) => fate === "run" || fate === "ask").map(({ call }) => call);
    const first = this.#isPlan ? plan?.summary : rows[0]?.summary;
    const headline = this.#isPlan && rows.length > 0 ? clauses(plan?.totals ?? [], going) : [first ?? summary];
    const { choices, typed, message } = this.#kept;
    // With no rows to go by, all that is known is whether the call that waits is unusual.
    const unusual = this.#isPlan ? plan?.unusual.filter((row) => rows.length > 0 || row === plan.asked) : [];
    const isUntouched =
      Object.values(choices).every((choice) => choice === "run") &&
      Object.values(typed).every((fields) => Object.keys(fields).length === 0) &&
      !unusual?.length;
    const tally = this.#isPlan
      ? tallyOf(lines, rows, going)
      : { outlook: [], allowLabel: isUntouched ? t("Allow once") : t("Allow as corrected") };
    const isPlan = this.#isPlan;
    return { ...this.#progress, ...tally, isPlan, headline: headline.map(inert), reasons, lines, isUntouched, message };
  }

  /**
   * @param {string[]} said The reasons that are shown for the whole.
   * @returns {Line[]}
   */
  #lines(said) {
    const groups = groupsOf(this.#rows);
    /** @type {Map<PlanRow, Choice>} */
    const choices = new Map();
    for (const group of groups) {
      // An unusual row takes its whole group, or a customer would be told of a refund that isn't made.
      const unusual = this.#isPlan ? group.filter((row) => row.unusual) : [];
      const atFirst = unusual.length === 0 ? "run" : unusual.some((row) => this.#lacksRole(row)) ? "deferred" : "out";
      for (const row of group) choices.set(row, this.#kept.choices[row.row] ?? atFirst);
    }
    const fates = settle(this.#rows, (row) => {
      const choice = choices.get(row) ?? "out";
      return choice === "run" && this.#isPlan && this.#lacksRole(row) ? "deferred" : choice;
    });
    const lines = groups.map((group) => {
      const rows = group.map((row) => ({
        ...this.#corrected(row),
        choice: choices.get(row) ?? "out",
        fate: fates.get(row.row) ?? "out",
        warnings: this.#warnings(row).filter((text) => !said.includes(text)),
      }));
      const [fate = "out", other] = new Set(rows.map((row) => row.fate));
      return {
        key: group[0]?.row ?? 0,
        about: inert(group.find((row) => row.about)?.about ?? ""),
        isApart: rows.some(({ warnings, call }) => warnings.length > 0 || call.unusual),
        fate: other ? /** @type {const} */ ("mixed") : fate,
        rows,
      };
    });
    const rank = (/** @type {Line} */ line) =>
      Number(line.isApart) + Number(line.rows.some(({ call }) => call.unusual));
    return lines.sort((a, b) => rank(b) - rank(a));
  }

  /** @param {PlanRow} planned */
  #corrected(planned) {
    const typed = this.#kept.typed[planned.row] ?? {};
    let call = planned;
    let problem = "";
    try {
      if (isCorrected({ typed })) {
        const input = correctedInput(planned.input, this.fields(planned), typed);
        call = correctedRow(planned, input, this.#amountFields.get(planned.tool));
      }
    } catch (error) {
      problem = messageOf(error);
    }
    return { row: planned.row, planned, call, summary: inert(call.summary), typed, problem };
  }

  /**
   * A corrected row is judged afresh, and may no longer need its role.
   * @param {PlanRow} row
   */
  #lacksRole({ row, reasons }) {
    const held = this.#roles;
    if (!held || isCorrected({ typed: this.#kept.typed[row] ?? {} })) return false;
    return rolesOf(reasons).some((role) => !held.includes(role));
  }

  /** @param {PlanRow} row */
  #warnings(row) {
    const { unusual, unusualBecause, asksAgain, asksAgainBecause } = row;
    const reasons = this.#isPlan ? row.reasons : this.#question.reasons;
    const own = reasons.filter(({ kind, code }) => ROW_KINDS.includes(kind) && code !== "laterRowAsks");
    const roles = namedRoles(rolesOf(reasons).filter((role) => !this.#roles?.includes(role)));
    const forPlan = this.#roles
      ? t("This needs {roles}, which you don't have. A yes passes it on to someone who does.", { roles })
      : t("This needs {roles}. If you don't have that, a yes passes it on to someone who does.", { roles });
    const texts = [
      ...(unusualBecause?.map(worded) ?? [unusual]),
      this.#isPlan && (asksAgainBecause ? worded(asksAgainBecause) : asksAgain),
      ...own.map(worded),
      roles && (this.#isPlan ? forPlan : t("A yes needs {roles}.", { roles })),
    ];
    return [...new Set(texts.flatMap((text) => (text ? inert(text) : [])))];
  }
}

/** @param {{typed: Typed}} row */
export function isCorrected({ typed }) {
  return Object.keys(typed).length > 0;
}

/**
 * Counts lines, as the ticks do, unless one is split.
 * @param {Line[]} lines
 * @param {Row[]} rows
 * @param {PlanRow[]} going
 */
function tallyOf(lines, rows, going) {
  const isSplit = lines.some(({ fate }) => fate === "mixed");
  /** @type {{fate: string}[]} */
  const units = isSplit ? rows : lines;
  const having = (/** @type {Fate} */ fate) => units.filter((unit) => unit.fate === fate).length;
  const corrected = rows.filter((row) => row.fate !== "out" && isCorrected(row)).length;
  const outlook = [
    ...sums(going),
    having("out") > 0 && t("{n} left out", { n: having("out") }),
    having("deferred") > 0 && t("{n} deferred", { n: having("deferred") }),
    having("ask") > 0 && t("{n} will ask again", { n: having("ask") }),
    corrected > 0 && t("{n} corrected", { n: corrected }),
  ];
  const n = having("run");
  const all = isSplit ? count(units.length, "action") : units.length;
  const allowLabel = n === units.length ? t("Allow it|Allow all {n}", { n }) : t("Allow {n} of {all}", { n, all });
  return { outlook: outlook.filter((part) => part !== false), allowLabel };
}

/** @type {Map<string, string>} A sandboxed frame has no storage, and keeps its drafts for as long as its page. */
const unstored = new Map();

/** @param {string} permissionId */
function recall(permissionId) {
  const key = `sluicegate-draft:${permissionId}`;
  try {
    return JSON.parse(unstored.get(key) ?? sessionStorage.getItem(key) ?? "{}");
  } catch {
    return {};
  }
}

/**
 * @param {string} permissionId
 * @param {object | undefined} draft
 */
function keep(permissionId, draft) {
  const key = `sluicegate-draft:${permissionId}`;
  unstored.delete(key);
  try {
    if (draft) sessionStorage.setItem(key, JSON.stringify(draft));
    else sessionStorage.removeItem(key);
  } catch {
    if (draft) unstored.set(key, JSON.stringify(draft));
  }
}
