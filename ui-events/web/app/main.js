// The page that an MCP client draws for a call of `run_script`, or for one of `wait` that ends at a question.

import { connect } from "./client.js";
import { META_KEY, RunSource } from "./source.js";

const notice = /** @type {HTMLElement} */ (document.querySelector("#notice"));
const story = /** @type {import("../src/index.js").ScriptStory} */ (document.querySelector("script-story"));

void connect((result) => {
  const grant = result?._meta?.[META_KEY];
  if (!grant || story.source) return;
  const source = new RunSource(grant, (runId, text) => {
    if (story.getAttribute("run-id") !== runId) story.setAttribute("run-id", runId);
    if (notice.textContent !== text) notice.textContent = text;
  });
  story.source = source;
  void source.follow();
});
