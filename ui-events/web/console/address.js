// The page's address. Its fragment says what is shown, so Back, Forward and a reload all work.

const TYPING_MS = 200;

export function readAddress() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} conversation */
export function addressOf(conversation) {
  return `#${new URLSearchParams({ conversation })}`;
}

/**
 * Fills a form of filters from the address, and writes what is typed back there, without a new step for Back.
 * @param {HTMLElement} form
 * @param {AbortSignal} closed
 * @param {(filter: Record<string, string>, signal: AbortSignal) => void} apply Called now and after each change, with
 *   the fields that aren't empty. Its signal aborts at the next change.
 */
export function bindFilter(form, closed, apply) {
  const fields = [...form.querySelectorAll("input")];
  for (const field of fields) field.value = readAddress().get(field.name) ?? "";
  let applied = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let typing;

  function restart() {
    if (closed.aborted) return;
    applied.abort();
    applied = new AbortController();
    const filled = fields.filter(({ value }) => value.trim());
    const filter = Object.fromEntries(filled.map(({ name, value }) => [name, value.trim()]));
    history.replaceState(null, "", `#${new URLSearchParams({ view: readAddress().get("view") ?? "", ...filter })}`);
    apply(filter, AbortSignal.any([closed, applied.signal]));
  }

  function onInput() {
    clearTimeout(typing);
    typing = setTimeout(restart, TYPING_MS);
  }

  form.addEventListener("input", onInput, { signal: closed });
  form.addEventListener("submit", (event) => event.preventDefault(), { signal: closed });
  restart();
}
