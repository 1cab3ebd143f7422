// The tags in React's JSX: `import type {} from "sluicegate-story/react"`.

import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { ScriptConversation, ScriptGrants, ScriptStory, StorySource } from "./types/index.js";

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
