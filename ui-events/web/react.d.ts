// The hooks of react.js, and the tags in React's JSX. For the tags alone: `import type {} from "sluicegate-story/react"`.

import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { Draft, Question, QuestionState, ScriptConversation, ScriptGrants, ScriptStory, StorySource } from "./types/index.js";

/** The questions that wait in a source's conversation. */
export function useQuestions(source: Pick<StorySource, "stories"> | undefined): Question[];

/** One question's state, and the actions that answer it. */
export function useQuestion(
  source: Required<Pick<StorySource, "request">>,
  question: Question,
): QuestionState & Omit<Draft, "getState" | "subscribe">;

type Props<Element> = DetailedHTMLProps<HTMLAttributes<Element>, Element> & { source?: StorySource };

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "script-conversation": Props<ScriptConversation> & { "newest-first"?: boolean };
      "script-grants": Props<ScriptGrants>;
      "script-story": Props<ScriptStory> & { "run-id": string; open?: boolean };
    }
  }
}
