// What both folds must agree on. ../../../tests/recorded.rs makes the same from the Rust fold.

import { countChanges, Stories } from "../../src/fold.js";
import { facts, headline } from "../../src/words.js";

export function digest(events) {
  const stories = new Stories();
  for (const event of events) stories.apply(event);
  return stories.all().map((story) => ({
    runId: story.run.runId,
    headline: headline(story),
    facts: facts(story),
    script: story.run.script ?? null,
    repair: story.run.repair ?? null,
    calls: story.calls.map(({ step, tool, status }) => `${step} ${tool} ${status}`),
    questions: story.questions.map(({ request, decision }) => `${request.toolName} ${decision ?? "open"}`),
    sources: story.sources.map(({ label }) => label),
    ...countChanges(story),
  }));
}
