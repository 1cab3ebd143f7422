// The form that runs a script.

import { say } from "../src/dom.js";
import { messageOf } from "../src/words.js";
import { part, randomName } from "./page.js";

/** @import { Connection } from "../src/connect.js" */
/** @import { Story } from "../src/fold.js" */
/** @import { Run } from "../src/wire.js" */

const form = /** @type {HTMLFormElement} */ (part("composer"));
const values = () => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
const control = (/** @type {string} */ name) => /** @type {HTMLInputElement | null} */ (form.elements.namedItem(name));

const FILE_TOOLS = ["Read", "LS", "Glob", "Grep", "Write", "Edit", "Move", "Delete"];

/** @type {string | undefined} The `toolUseId` of the run that this tab started last, until that is over. */
let latest;

/**
 * @param {Connection} connection
 * @param {AbortSignal} signal Aborts when the page turns to something else.
 */
export function startComposer(connection, signal) {
  restoreDraft();
  complain();
  /** @type {<Type extends keyof HTMLElementEventMap>(type: Type, act: (event: HTMLElementEventMap[Type]) => unknown) => void} */
  const on = (type, act) => form.addEventListener(type, act, { signal });
  connection.stories.subscribe((story) => {
    if (!latest || story.run.toolUseId !== latest || story.run.state === "running") return;
    latest = undefined;
    explainMissingTool(story, connection.request).catch((error) => complain(messageOf(error)));
  });
  on("input", () => {
    sessionStorage.setItem("draft", JSON.stringify(values()));
    complain();
  });
  on("keydown", (event) => {
    if (event.key !== "Enter") return;
    if (event.repeat && event.target !== control("script")) event.preventDefault();
    if (!event.repeat && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  // A short script is over before a double click's second press.
  part("run").addEventListener("click", (event) => event.detail > 1 && event.preventDefault(), { signal });
  let starting = false;
  on("submit", async (event) => {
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
  for (const name of ["workspace", "calls", "shell", "web"]) {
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
 * Gives the conversation the form's settings. The runs that are still going keep their own.
 * @param {Connection["request"]} request
 */
async function configure(request) {
  const { mode, shell, web, workspace: typed } = values();
  const workspace = typed?.trim() || undefined;
  if (shell && !workspace) throw new Error(await needsFolder("the shell needs a folder to work in", request));
  const builtins = [workspace && "files", shell && "shell", web && "web"].filter(Boolean);
  const { runs } = await open(request, { mode, workspace, builtins, keepSettings: true });
  // A new turn would forget what was left out of the runs that are still going, and what they have done.
  // A pasted script is not the person's own words, so it vouches for nothing.
  if (runs.length === 0) await request("turn.start", { message: "" });
}

/**
 * @param {Connection["request"]} request
 * @param {object} settings
 */
async function open(request, settings) {
  return /** @type {{runs: Run[], workspaceRoots?: string[]}} */ (await request("conversation.open", settings));
}

/**
 * An error about the Workspace field, with what may go in it.
 * @param {string} why
 * @param {Connection["request"]} request
 */
async function needsFolder(why, request) {
  const { workspaceRoots: roots } = await open(request, {});
  const advice = roots
    ? `Name one that is, or lies under, ${roots.join(" or ")}.`
    : "This server allows none: start it with --workspace-root.";
  return `Workspace: ${why}. ${advice}`;
}

/**
 * Points to the field that would have given a run the built-in tool that it lacked.
 * @param {Story} story
 * @param {Connection["request"]} request
 */
async function explainMissingTool({ run, calls }, request) {
  const unknown = calls.filter(({ code }) => code === "unknown_tool").map(({ tool }) => tool);
  const lacked = (/** @type {string} */ tool) => unknown.includes(tool) || run.error?.includes(`no tool "${tool}"`);
  const tool = [...FILE_TOOLS, "Bash"].find(lacked);
  if (tool && !run.settings?.workspace) complain(await needsFolder(`${tool} needs a folder to work in`, request));
  else if (lacked("Bash")) complain("Shell: tick it to give a script Bash.");
  else if (lacked("web_fetch")) complain("Web: tick it to give a script web_fetch.");
}

/**
 * Resolves once the run has begun.
 * @param {Connection} connection
 */
async function start({ stories, request }) {
  const { title, script, language, calls, seconds } = values();
  const toolUseId = (latest = `console-${randomName()}`);
  await configure(request);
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
