// Times, counts and owners in words.

/** @param {number} at Milliseconds since the epoch. */
export function when(at) {
  const isThisYear = new Date(at).getFullYear() === new Date().getFullYear();
  const year = isThisYear ? undefined : "numeric";
  return new Date(at).toLocaleString(undefined, {
    year,
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Whose conversation it is, such as "ada at acme".
 * @param {{userId?: string, tenant?: string}} owner
 */
export function ownerOf({ userId, tenant }) {
  return [userId, tenant].filter(Boolean).join(" at ");
}

/** @param {(string | false | undefined)[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}
