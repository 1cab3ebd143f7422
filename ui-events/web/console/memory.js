// What this browser remembers, for all of its tabs: the console's conversations.

/** @typedef {{id: string, title?: string}} Known */

const MOST_CONVERSATIONS = 100;

/** @returns {Known[]} Newest first. */
export function conversations() {
  return JSON.parse(localStorage.getItem("conversations") ?? "[]");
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
