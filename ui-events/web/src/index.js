// Importing this module defines <script-story>, <script-grants> and <script-conversation>.

import { ScriptConversation } from "./conversation.js";
import { ScriptStory } from "./element.js";
import { ScriptGrants } from "./grants.js";

export { connect } from "./connect.js";
export { Draft } from "./draft.js";
export { Stories } from "./fold.js";
export { setWording } from "./wording.js";
export { ScriptConversation, ScriptGrants, ScriptStory };

/** @typedef {import("./connect.js").Connection} Connection */
/** @typedef {import("./draft.js").Line} Line */
/** @typedef {import("./draft.js").Row} Row */
/** @typedef {import("./draft.js").State} QuestionState */
/** @typedef {import("./wire.js").Question} Question */
/** @typedef {import("./wording.js").Wording} Wording */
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
