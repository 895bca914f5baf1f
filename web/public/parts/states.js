// The frames that views share: cards, tables and figures, and the empty, loading and failed states.

import { backOff, isPassing } from "../data/http.js";
import { assign, button, fill, h } from "../lib/dom.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { advice } from "./advice.js";

/** @import { Child } from "../lib/dom.js" */

/** A screenful, which also fills a grid of two, three or four columns. */
export const ROWS_A_PAGE = 24;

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
 * Shows what `load` builds, or why it failed, and tries again by itself after a fault that may pass.
 * What is shown stays while it is loaded again.
 * @param {() => Promise<Child>} load
 */
export function loaded(load) {
  const element = h("div", {}, h("p", { class: "loading", role: "status" }, t`Loading…`));
  let latest = 0;
  let shownFault = "";
  async function reload() {
    const attempt = ++latest;
    try {
      const content = await load();
      if (attempt !== latest) return;
      shownFault = "";
      // Putting the same element back would take its focus away.
      if (element.firstChild !== content) fill(element, content);
    } catch (error) {
      if (attempt !== latest) return;
      const fault = advice(error);
      if (fault !== shownFault) fill(element, assign(empty(fault, button(t`Try again`, reload)), { role: "alert" }));
      shownFault = fault;
      if (isPassing(error)) void backOff().then(() => attempt === latest && element.isConnected && void reload());
    }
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
  const more = button(t`Show more`, () => {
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
    rows: rest.splice(-ROWS_A_PAGE).reverse().map(row),
    hasMore: rest.length > 0,
  }));
  const isCut = list.nextCursor !== null || list.complete === false;
  return h("div", {}, more, isCut && h("p", { class: "hint" }, t`The very latest are not in this list.`));
}

/**
 * @param {string[]} headings The last is aligned to the end, as are its cells.
 * @param {HTMLTableSectionElement} body
 */
export function table(headings, body) {
  const cell = (/** @type {string} */ text, /** @type {number} */ index) =>
    h("th", { scope: "col", class: index === headings.length - 1 && "end" }, text);
  return h("table", {}, h("thead", {}, h("tr", {}, ...headings.map(cell))), body);
}

/** @param {[label: string, amount: number | string][]} amounts */
export function figures(amounts) {
  const tiles = amounts.map(([label, amount]) => h("div", {}, h("dt", {}, label), h("dd", {}, money(amount))));
  return h("dl", { class: "figures" }, ...tiles);
}
