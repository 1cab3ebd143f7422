// Types only: JSDoc can't add to a global interface.

import type { ScriptConversation } from "./conversation.js";
import type { ScriptStory } from "./element.js";

export interface Tags {
  "script-conversation": ScriptConversation;
  "script-story": ScriptStory;
}

declare global {
  interface HTMLElementTagNameMap extends Tags {}
}
