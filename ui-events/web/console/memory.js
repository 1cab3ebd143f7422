// What this browser remembers, for all of its tabs: the console's conversations, and each run's settings.

/** @typedef {{id: string, title?: string}} Known */

const MOST_CONVERSATIONS = 100;
const MOST_RUNS = 1000;

/** @param {string} key */
const read = (key) => JSON.parse(localStorage.getItem(key) ?? "[]");

/** @returns {Known[]} Newest first. */
export function conversations() {
  return read("conversations");
}

/**
 * Adds a conversation. Its first title is kept.
 * @param {Known} conversation
 */
export function rememberConversation({ id, title }) {
  const all = conversations();
  const known = all.find((it) => it.id === id);
  if (known) known.title ??= title;
  else all.unshift({ id, title });
  localStorage.setItem("conversations", JSON.stringify(all.slice(0, MOST_CONVERSATIONS)));
}

/** @returns {Map<string | undefined, string>} In words, by the run's `toolUseId`. */
export function settings() {
  return new Map(read("settings"));
}

/**
 * @param {string} toolUseId
 * @param {string} words
 */
export function rememberSettings(toolUseId, words) {
  localStorage.setItem("settings", JSON.stringify([...settings().set(toolUseId, words)].slice(-MOST_RUNS)));
}
