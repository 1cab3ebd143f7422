// The only way that text reaches the page: as inert text nodes, never as markup.

import { t } from "./wording.js";
import { inert } from "./words.js";

/** @typedef {Node | string | false | undefined} Child */

/**
 * A node that is kept, so that focus, selection and scrolling survive each update.
 * @template T
 * @typedef {{node: HTMLElement, update?: (value: T) => void}} View
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, name === "aria-label" ? inert(value) : value);
  fill(node, children);
  return node;
}

/**
 * @param {Element} node
 * @param {Child[]} children
 */
export function fill(node, children) {
  node.replaceChildren();
  for (const child of children) if (child) node.append(typeof child === "string" ? inert(child) : child);
}

/**
 * Sets a node's text, and hides the node while it has none.
 * @param {HTMLElement} node
 * @param {string} [text]
 */
export function say(node, text = "") {
  const safe = inert(text);
  if (node.textContent !== safe) node.textContent = safe;
  node.hidden = !safe;
}

/**
 * @param {string} label
 * @param {string} kind
 * @param {(event: MouseEvent) => unknown} act While its promise is pending, further presses do nothing.
 */
export function button(label, kind, act) {
  const node = h("button", { type: "button", class: `button ${kind}` }, label);
  node.addEventListener("click", async (event) => {
    // Unlike `disabled`, this leaves the keyboard's focus where it is.
    if (node.getAttribute("aria-disabled")) return;
    node.setAttribute("aria-disabled", "true");
    try {
      await act(event);
    } finally {
      node.removeAttribute("aria-disabled");
    }
  });
  return node;
}

/**
 * A box that may scroll, which the keyboard must then be able to reach.
 * @param {string} label
 * @param {Child[]} children
 */
export function pane(label, ...children) {
  return h("div", { class: "pane", role: "group", "aria-label": label, tabindex: "0" }, ...children);
}

/**
 * Keeps one view for each item in `parent`, in order, touching only what moved.
 * @template T
 * @param {HTMLElement} parent
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => View<T>} make
 * @returns {(items: T[]) => void}
 */
export function keyed(parent, keyOf, make) {
  /** @type {Map<string, View<T>>} */
  const views = new Map();
  return (items) => {
    const keys = new Set(items.map(keyOf));
    for (const [key, view] of views) {
      if (keys.has(key)) continue;
      view.node.remove();
      views.delete(key);
    }
    let next = parent.firstChild;
    for (const item of items) {
      const view = views.get(keyOf(item)) ?? make(item);
      views.set(keyOf(item), view);
      if (view.node === next) next = next.nextSibling;
      else parent.insertBefore(view.node, next);
      view.update?.(item);
    }
    parent.hidden = items.length === 0;
  };
}

const PAGE = 100;

/**
 * A list that draws a page at a time, so that thousands of items cost no more than a hundred.
 * @template T
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => View<T>} make
 * @returns {Required<View<T[]>>}
 */
export function paged(keyOf, make) {
  const list = h("ul", { class: "rows" });
  const show = keyed(list, keyOf, make);
  let limit = PAGE;
  /** @type {T[]} */
  let all = [];
  const more = button("", "quiet more", () => {
    const first = limit;
    limit += PAGE;
    update(all);
    const next = list.children[first]?.querySelector("input, summary, [tabindex]");
    /** @type {HTMLElement | null | undefined} */ (next)?.focus();
  });
  more.hidden = true;
  /** @param {T[]} items */
  function update(items) {
    all = items;
    show(items.slice(0, limit));
    const left = items.length - limit;
    const label = left > PAGE ? t("Show {n} more of {left}", { n: PAGE, left }) : t("Show {n} more", { n: left });
    say(more, left > 0 ? label : "");
  }
  return { node: h("div", {}, list, more), update };
}

/**
 * A row whose body is drawn only while it is open.
 * @param {Child[]} summary
 * @param {(body: HTMLElement) => void} draw Called on opening, and by `refresh` while open.
 */
export function disclosure(summary, draw) {
  const body = h("div", { class: "inside" });
  const node = h("details", {}, h("summary", {}, h("span", { class: "chevron" }), ...summary), body);
  const refresh = () => void (node.open && draw(body));
  node.addEventListener("toggle", refresh);
  return { node, refresh };
}

/**
 * A closed section for what few people need.
 * @param {string} name
 * @param {Child[]} children
 */
export function folded(name, ...children) {
  const summary = h("summary", {}, h("span", { class: "chevron" }), name);
  return h("details", { class: "limits" }, summary, h("div", { class: "inside" }, ...children));
}

/**
 * Gives a function that runs `draw` once in the next frame, however often it is called.
 * @param {() => void} draw
 */
export function onceAFrame(draw) {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      draw();
    });
  };
}
