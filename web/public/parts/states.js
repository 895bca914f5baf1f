// The frames that views share: cards, tables and figures, and the empty, loading and failed states.

import { button, fill, h } from "../lib/dom.js";
import { money } from "../lib/icons.js";
import { advice } from "./advice.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @param {string} title
 * @param {...Child} children
 */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/**
 * @param {string} message
 * @param {Child} [action]
 */
export function empty(message, action) {
  return h("div", { class: "empty" }, h("p", {}, message), action);
}

/**
 * Shows what `load` builds, or why it failed. What is shown stays while it is loaded again.
 * @param {() => Promise<Child>} load
 */
export function loaded(load) {
  const element = h("div", {}, h("p", { class: "loading", role: "status" }, "Loading…"));
  let latest = 0;
  async function reload() {
    const attempt = ++latest;
    const content = await load().catch((error) => {
      const failure = empty(advice(error), button("Try again", reload));
      failure.role = "alert";
      return failure;
    });
    if (attempt === latest) fill(element, content);
  }
  void reload();
  return { element, reload };
}

/**
 * Fills `parent` a page at a time, and returns the button that asks for the next.
 * @param {Element} parent
 * @param {() => Promise<{rows: Element[], hasMore: boolean}>} nextPage
 */
export async function showMore(parent, nextPage) {
  const failure = h("p", { class: "message bad", role: "alert" });
  const more = button("Show more", () => {
    if (!more.ariaBusy) add().catch((error) => fill(failure, advice(error)));
  });
  const footer = h("div", { class: "more" }, failure, more);
  async function add() {
    more.ariaBusy = "true";
    const { rows, hasMore } = await nextPage().finally(() => (more.ariaBusy = null));
    parent.append(...rows);
    fill(failure);
    footer.hidden = !hasMore;
  }
  await add();
  return footer;
}

/**
 * A whole list's items, newest first and a screenful at a time.
 * @template Item
 * @param {Element} parent
 * @param {import("../data/types.js").List<Item>} list Oldest first.
 * @param {(item: Item) => Element} row
 */
export async function newestFirst(parent, list, row) {
  const rest = [...list.data];
  const more = await showMore(parent, async () => ({
    rows: rest.splice(-24).reverse().map(row),
    hasMore: rest.length > 0,
  }));
  const isCut = list.nextCursor !== null || list.complete === false;
  return h("div", {}, more, isCut && h("p", { class: "hint" }, "The very latest are not in this list."));
}

/**
 * @param {string[]} headings One that starts with ">" is aligned to the end, as are its cells.
 * @param {HTMLTableSectionElement} body
 */
export function table(headings, body) {
  const cell = (/** @type {string} */ text) =>
    h("th", { scope: "col", class: text.startsWith(">") && "end" }, text.replace(">", ""));
  return h("table", {}, h("thead", {}, h("tr", {}, ...headings.map(cell))), body);
}

/** @param {[label: string, amount: number | string][]} amounts */
export function figures(amounts) {
  const tiles = amounts.map(([label, amount]) => h("div", {}, h("dt", {}, label), h("dd", {}, money(amount))));
  return h("dl", { class: "figures" }, ...tiles);
}
