// Importing this module defines <script-story>, <script-grants> and <script-conversation>.

import { ScriptConversation } from "./conversation.js";
import { ScriptStory } from "./element.js";
import { ScriptGrants } from "./grants.js";

export { connect } from "./connect.js";
export { Stories } from "./fold.js";
export { ScriptConversation, ScriptGrants, ScriptStory };

/** @typedef {import("./connect.js").Connection} Connection */
/** @typedef {import("./fold.js").Story} Story */
/** @typedef {import("./sourced.js").StorySource} StorySource */
/** @typedef {import("./tags.js").Tags} Tags */

for (const [tag, element] of Object.entries({
  "script-story": ScriptStory,
  "script-grants": ScriptGrants,
  "script-conversation": ScriptConversation,
})) {
  if (globalThis.customElements && !customElements.get(tag)) customElements.define(tag, element);
}
