// How a question ended, in words.

import { count } from "./words.js";

/** @import { Respond, Responded } from "../src/protocol.js" */
/** @import { Question } from "../src/wire.js" */

/** @typedef {{headline: string, lines: string[]}} Outcome */

const HEADLINES = new Map([
  ["allow", "You allowed it"],
  ["allow-run", "You allowed it for the rest of this job"],
  ["allow-always", "You allowed it from now on"],
  ["allow-plan", "You allowed the plan"],
  ["deny", "You said no"],
]);

/** @type {Outcome} */
export const OVER = {
  headline: "This question is over",
  lines: ["It has been answered, its job was stopped, or it ran out of time."],
};

/** @type {Outcome} */
export const TOO_LATE = {
  headline: "Your answer changed nothing",
  lines: ["This question was already over, or could no longer be answered from here."],
};

/**
 * The answer that was given, and what the host made of it.
 * @param {Question} question
 * @param {Respond} answer
 * @param {Responded} reply
 * @returns {Outcome}
 */
export function decided({ plan, summary }, answer, { defer = [], outdated = [] }) {
  const { decision, message, limit, except = [], include = [], edits = [] } = answer;
  const isPlan = decision === "allow-plan";
  // Any other yes is about the first call alone.
  const gist = plan && plan.rows > 1 && (isPlan || decision === "deny") ? plan.summary : summary;
  const edited = edits.map(({ row }) => row);
  const taken = new Set([...include, ...edited, ...defer]);
  const unticked = new Set([...except, ...(isPlan ? (plan?.unusual ?? []) : []).filter((row) => !taken.has(row))]);
  const isPartial = isPlan && unticked.size + defer.length > 0;
  const isCorrected = answer.input !== undefined || edits.length > 0;
  const lines = [
    `You were asked: ${gist}`,
    unticked.size > 0 && `Left out: ${count(unticked.size, "action")}, with any that depend on ${them(unticked.size)}.`,
    defer.length > 0 && `Not done yet: ${count(defer.length, "action")}, kept for another approval.`,
    edits.length > 0 && `Corrected: ${count(edits.length, "action")}.`,
    outdated.length > 0 && `Asked again, in case of an old value: ${count(outdated.length, "action")}.`,
    limit !== undefined && `Your limit: ${limit}.`,
    message && `Your reason: ${message}`,
  ];
  const headline = isPartial ? "You allowed part of the plan" : (HEADLINES.get(decision) ?? "You answered");
  return {
    headline: isCorrected ? `${headline}, with corrections` : headline,
    lines: lines.flatMap((line) => line || []),
  };
}

/** @param {number} number */
function them(number) {
  return number === 1 ? "it" : "them";
}
