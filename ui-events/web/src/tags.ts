// Types only: JSDoc can't add to a global interface.

import type { ScriptConversation } from "./conversation.js";
import type { ScriptStory } from "./element.js";
import type { ScriptGrants } from "./grants.js";

export interface Tags {
  "script-conversation": ScriptConversation;
  "script-grants": ScriptGrants;
  "script-story": ScriptStory;
}

declare global {
  interface HTMLElementTagNameMap extends Tags {}
}
