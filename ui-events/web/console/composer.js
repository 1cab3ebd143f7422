// The form that runs a script.

import { say } from "../src/dom.js";
import { messageOf } from "../src/words.js";
import { part, randomName } from "./page.js";

/** @import { Connection } from "../src/connect.js" */

const form = /** @type {HTMLFormElement} */ (part("composer"));
const values = () => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));

/** @param {Connection} connection */
export function startComposer(connection) {
  restoreDraft();
  form.addEventListener("input", () => sessionStorage.setItem("draft", JSON.stringify(values())));
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  let starting = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (starting) return;
    starting = true;
    say(part("problem"));
    await start(connection).catch((error) => say(part("problem"), messageOf(error)));
    starting = false;
  });
}

function restoreDraft() {
  for (const [name, value] of Object.entries(JSON.parse(sessionStorage.getItem("draft") ?? "{}"))) {
    const field = /** @type {HTMLInputElement | null} */ (form.elements.namedItem(name));
    if (field) Object.assign(field, field.type === "checkbox" ? { checked: true } : { value });
  }
}

/**
 * Resolves once the run has begun.
 * @param {Connection} connection
 */
async function start({ stories, request }) {
  const { title, script, mode, shell, web, workspace: typed } = values();
  const workspace = typed?.trim() || undefined;
  const builtins = [workspace && "files", shell && "shell", web && "web"].filter(Boolean);
  await request("conversation.open", { mode, workspace, builtins });
  // Each run is a turn, as on the command line. A pasted script is not the person's own words, so it vouches for nothing.
  await request("turn.start", { message: "" });

  // A browser keeps six connections to a server. Runs outlive theirs, so each is let go, or Stop could find none free.
  const toolUseId = `console-${randomName()}`;
  const begun = new AbortController();
  const unsubscribe = stories.subscribe(({ run }) => run.toolUseId === toolUseId && begun.abort());
  try {
    await request("run_script", { title, script, toolUseId }, begun.signal);
  } catch (error) {
    if (!begun.signal.aborted) throw error;
  } finally {
    unsubscribe();
  }
  requestAnimationFrame(() => part("runs").firstElementChild?.scrollIntoView({ block: "nearest" }));
}
