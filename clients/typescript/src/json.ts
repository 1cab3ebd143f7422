// JSON that keeps every digit of a 64-bit id. Node 20's own has no way to read or write one.
import { randomUUID } from "node:crypto";

/** Starts a string that stands in for an integer. No text from outside can hold it. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");

const fits64Bits = (whole: bigint) => whole >= -(2n ** 63n) && whole < 2n ** 64n;

/** Whether `JSON.parse` may round an integer in this text. */
export const hasLongNumber = (text: string): boolean => /\d{16}/.test(text);

/** As `JSON.parse`, but an integer of up to 64 bits whose digits a number would change is a BigInt. */
export function parseExactly(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!hasLongNumber(text)) return value;
  let isInString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') isInString = !isInString;
    const isRounded = !isInString && /^-?\d{16,20}$/.test(token) && String(Number(token)) !== token;
    return isRounded && fits64Bits(BigInt(token)) ? `"${MARK}${token}"` : token;
  });
  if (marked === text) return value;
  return JSON.parse(marked, (_, part: unknown) =>
    typeof part === "string" && part.startsWith(MARK) ? BigInt(part.slice(MARK.length)) : part,
  );
}

/** As `JSON.stringify`, but it takes the BigInts that stand for what a number can't hold: from 2^53 up to 64 bits. */
export function stringifyExactly(value: unknown, replace = (_: string, part: unknown) => part): string {
  let isMarked = false;
  const text = JSON.stringify(value, (key, part: unknown) => {
    if (typeof part !== "bigint" || Number.isSafeInteger(Number(part)) || !fits64Bits(part)) return replace(key, part);
    isMarked = true;
    return `${MARK}${part}`;
  });
  return isMarked ? text.replace(MARKED, "$1") : text;
}
