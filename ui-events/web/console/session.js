// The tokens that this tab holds. They are kept in `sessionStorage`, which no other tab can read.

import { randomName } from "./page.js";

/**
 * A random name in `localStorage` that each sign-out changes. A tab keeps a copy beside its tokens, and drops them when
 * the two differ. So a sign-out reaches a tab that was asleep, or that is closed and later restored.
 */
const GENERATION = "generation";

/** @param {string | null} [question] The question, for a link's token. It doesn't replace the one that signed in. */
const keyOf = (question) => (question ? `token for ${question}` : "token");

/** Empties this tab's storage if there has been a sign-out since it last looked, and says whether there has. */
function dropIfSignedOut() {
  const generation = localStorage.getItem(GENERATION) ?? "";
  if ((sessionStorage.getItem(GENERATION) ?? "") === generation) return false;
  sessionStorage.clear();
  sessionStorage.setItem(GENERATION, generation);
  return true;
}

/** Reloads the page after a sign-out in any tab, which also takes the token and the conversations out of its memory. */
export function watchForSignOut() {
  dropIfSignedOut();
  const check = () => dropIfSignedOut() && location.reload();
  addEventListener("storage", check);
  addEventListener("pageshow", check);
}

/** @param {string | null} [question] */
export function heldToken(question) {
  return sessionStorage.getItem(keyOf(question));
}

/**
 * @param {string} token
 * @param {string | null} [question]
 */
export function keepToken(token, question) {
  sessionStorage.setItem(keyOf(question), token);
}

export function dropToken() {
  sessionStorage.removeItem(keyOf());
}

/** Moves a token out of the address bar, where it could be seen or shared, and out of the tab's history. */
export function takeTokenFromAddress() {
  // Not through `URLSearchParams` alone, which would read a token's "+" as a space.
  const given = /[#&]token=([^&]+)/.exec(location.hash)?.[1];
  if (!given) return;
  const rest = new URLSearchParams(location.hash.slice(1));
  rest.delete("token");
  keepToken(new URLSearchParams(`t=${given.replaceAll("+", "%2B")}`).get("t") ?? "", rest.get("question"));
  history.replaceState(null, "", `#${rest}`);
}

/** Forgets the tokens, drafts and titles of every tab of this console. */
export function signOut() {
  for (const key of ["conversation", "titles"]) localStorage.removeItem(key);
  localStorage.setItem(GENERATION, randomName());
  dropIfSignedOut();
  history.replaceState(null, "", location.pathname);
  location.reload();
}
