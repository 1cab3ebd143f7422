// What both elements are built on: a shadow root with the story's styles, and a `source` to draw from.

import { onceAFrame } from "./dom.js";
import { styles } from "./styles.js";

/** @import { Direct, Stories, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

/**
 * Where a story comes from. Without `request` it can only be read.
 * @typedef {{stories: Stories, request?: Request}} StorySource
 */

// Frameworks import components on the server too, where there are no elements.
/** @type {typeof HTMLElement} */
const Base = globalThis.HTMLElement ?? Object;

/** @type {CSSStyleSheet | undefined} */
let sheet;

export class SourcedElement extends Base {
  /** @type {StorySource | undefined} */
  #source;
  /** @type {(() => void) | undefined} */
  #unsubscribe;
  /** @protected */
  root = this.attachShadow({ mode: "open" });
  /** @protected */
  redraw = onceAFrame(() => this.draw());
  // Looked up at each use, since a framework may hand over a new source object at every render.
  /** @type {Request} */
  #request = async (method, params) => this.#source?.request?.(method, params);

  constructor() {
    super();
    // A constructed sheet needs no `unsafe-inline`, and no file for a bundler to find.
    if (!sheet) (sheet = new CSSStyleSheet()).replaceSync(styles);
    this.root.adoptedStyleSheets = [sheet];
    // A source that was set before the element was defined would hide the setter.
    const early = Object.getOwnPropertyDescriptor(this, "source");
    if (early && Reflect.deleteProperty(this, "source")) this.#source = early.value;
  }

  get source() {
    return this.#source;
  }

  /** @param {StorySource | undefined} source */
  set source(source) {
    this.#source = source;
    if (this.isConnected) this.connectedCallback();
  }

  /**
   * The same function for as long as the source has any.
   * @protected
   */
  get request() {
    return this.#source?.request && this.#request;
  }

  connectedCallback() {
    this.#unsubscribe?.();
    this.#unsubscribe = this.#source?.stories.watch((entry) => (!entry || this.shows(entry)) && this.redraw());
    this.draw();
  }

  disconnectedCallback() {
    this.#unsubscribe?.();
  }

  attributeChangedCallback() {
    if (this.isConnected) this.draw();
  }

  /**
   * @protected
   * @type {(entry: Story | Direct) => boolean}
   */
  shows() {
    return true;
  }

  /** @protected */
  draw() {}
}
