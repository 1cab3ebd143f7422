// Importing this module defines <script-story>.

import { ScriptStory } from "./element.js";

export { connect } from "./connect.js";
export { Stories } from "./fold.js";
export { ScriptStory };

/** @typedef {import("./connect.js").Connection} Connection */
/** @typedef {import("./fold.js").Story} Story */
/** @typedef {import("./element.js").StorySource} StorySource */

if (globalThis.customElements && !customElements.get("script-story")) {
  customElements.define("script-story", ScriptStory);
}
