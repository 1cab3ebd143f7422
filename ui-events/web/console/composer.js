// The form that runs a script.

import { say } from "../src/dom.js";
import { messageOf } from "../src/words.js";
import { rememberSettings, settings } from "./memory.js";
import { part, randomName } from "./page.js";

/** @import { Connection } from "../src/connect.js" */
/** @import { Run } from "../src/wire.js" */

const form = /** @type {HTMLFormElement} */ (part("composer"));
const values = () => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
const control = (/** @type {string} */ name) => /** @type {HTMLInputElement | null} */ (form.elements.namedItem(name));

/** @type {string | undefined} The run that the error on show is about. */
let inTheWay;

/** @param {Connection} connection */
export function startComposer(connection) {
  restoreDraft();
  connection.stories.subscribe(({ run }) => run.runId === inTheWay && run.state !== "running" && complain());
  form.addEventListener("input", () => {
    sessionStorage.setItem("draft", JSON.stringify(values()));
    complain();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    if (event.repeat && event.target !== control("script")) event.preventDefault();
    if (!event.repeat && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  // A short script is over before a double click's second press.
  part("run").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  let starting = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (starting) return;
    starting = true;
    complain();
    await start(connection).catch((error) => complain(messageOf(error)));
    starting = false;
  });
}

/**
 * Shows an error, or takes it away. One that starts with a field's name, as the host's do, points to that field.
 * @param {string} [text]
 */
export function complain(text = "") {
  say(part("problem"), text);
  if (!text) inTheWay = undefined;
  for (const name of ["workspace", "calls"]) {
    const blamed = text.toLowerCase().startsWith(`${name}: `);
    control(name)?.setAttribute("aria-invalid", String(blamed));
    if (blamed) control(name)?.focus();
  }
}

function restoreDraft() {
  for (const [name, value] of Object.entries(JSON.parse(sessionStorage.getItem("draft") ?? "{}"))) {
    const field = control(name);
    if (field) Object.assign(field, field.type === "checkbox" ? { checked: true } : { value });
  }
}

/**
 * Gives the conversation the form's settings, and gives them in words.
 * @param {Connection["request"]} request
 */
async function configure(request) {
  const { mode, shell, web, workspace: typed } = values();
  const workspace = typed?.trim() || undefined;
  if (shell && !workspace)
    throw new Error("Workspace: the shell needs a folder to work in. Name one, or untick Shell.");
  const modeName = form.querySelector("[name=mode] :checked")?.textContent;
  const words = [modeName, workspace ?? "no workspace", shell && "shell", web && "web"].filter(Boolean).join(" · ");

  // Settings and turns are the conversation's, so new ones would reach the runs that are still going.
  const { runs } = /** @type {{runs: Run[]}} */ (await request("conversation.open", {}));
  const known = settings();
  const other = runs.find(({ toolUseId }) => known.get(toolUseId) !== words);
  if (other) {
    inTheWay = other.runId;
    const advice = "Wait for it, stop it, or run this in a new conversation.";
    throw new Error(`“${other.title}” is still going, and keeps the settings that it was started with. ${advice}`);
  }
  if (runs.length === 0) {
    const builtins = [workspace && "files", shell && "shell", web && "web"].filter(Boolean);
    await request("conversation.open", { mode, workspace, builtins, plans: true });
    // A pasted script is not the person's own words, so it vouches for nothing.
    await request("turn.start", { message: "" });
  }
  return words;
}

/**
 * Resolves once the run has begun.
 * @param {Connection} connection
 */
async function start({ stories, request }) {
  const { title, script, language, calls, seconds } = values();
  const toolUseId = `console-${randomName()}`;
  rememberSettings(toolUseId, await configure(request));
  const bounds = { calls: Number(calls) || undefined, seconds: Number(seconds) || undefined };

  // A browser keeps six connections to a server. Runs outlive theirs, so each is let go, or Stop could find none free.
  const begun = new AbortController();
  const unsubscribe = stories.subscribe(({ run }) => run.toolUseId === toolUseId && begun.abort());
  try {
    await request("run_script", { title, script, toolUseId, language: language || undefined, ...bounds }, begun.signal);
  } catch (error) {
    if (!begun.signal.aborted) throw error;
  } finally {
    unsubscribe();
  }
  const newest = () => part("runs").shadowRoot?.querySelector("script-story");
  requestAnimationFrame(() => newest()?.scrollIntoView({ block: "nearest" }));
}
