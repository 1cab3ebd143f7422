import { card } from "./card.js";
import { onceAFrame } from "./dom.js";
import { styles } from "./styles.js";

/** @import { Stories, Story } from "./fold.js" */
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

/** `<script-story run-id="…">`: one run. The attribute `open` shows its record. */
export class ScriptStory extends Base {
  static observedAttributes = ["run-id", "open"];

  #root = this.attachShadow({ mode: "open" });
  /** @type {StorySource | undefined} */
  #source;
  /** @type {(() => void) | undefined} */
  #unsubscribe;
  /** @type {{story: Story, view: ReturnType<typeof card>} | undefined} */
  #shown;
  #redraw = onceAFrame(() => this.#draw());

  constructor() {
    super();
    // A constructed sheet needs no `unsafe-inline`, and no file for a bundler to find.
    if (!sheet) (sheet = new CSSStyleSheet()).replaceSync(styles);
    this.#root.adoptedStyleSheets = [sheet];
    // A source that was set before the element was defined would hide the setter.
    const early = Object.getOwnPropertyDescriptor(this, "source");
    if (early && Reflect.deleteProperty(this, "source")) this.#source = early.value;
  }

  get source() {
    return this.#source;
  }

  /** @param {StorySource | undefined} source */
  set source(source) {
    if (Boolean(source?.request) !== Boolean(this.#source?.request)) this.#shown = undefined;
    this.#source = source;
    if (this.isConnected) this.connectedCallback();
  }

  connectedCallback() {
    this.#unsubscribe?.();
    this.#unsubscribe = this.#source?.stories.subscribe(({ run }) => {
      if (run.runId === this.getAttribute("run-id")) this.#redraw();
    });
    this.#draw();
  }

  disconnectedCallback() {
    this.#unsubscribe?.();
  }

  attributeChangedCallback() {
    if (this.isConnected) this.#draw();
  }

  #draw() {
    const story = this.#source?.stories.get(this.getAttribute("run-id") ?? "");
    if (!story) {
      this.#shown = undefined;
      return this.#root.replaceChildren();
    }
    if (this.#shown?.story !== story) {
      // Looked up at each use, since a framework may hand over a new source object at every render.
      /** @type {Request | undefined} */
      const request = this.#source?.request && (async (method, params) => this.#source?.request?.(method, params));
      this.#shown = { story, view: card(story, request, () => this.toggleAttribute("open")) };
      this.#root.replaceChildren(this.#shown.view.node);
    }
    this.#shown.view.update(this.hasAttribute("open"));
  }
}
