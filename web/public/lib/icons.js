// The page's few icons, and an amount of money with its coin.

import { h, svg } from "./dom.js";
import { whole } from "./format.js";

const PATHS = {
  good: "M5 12.5l4.5 4.5L19 7.5",
  bad: "M12 5v14M6 13l6 6 6-6",
  time: "M12 7v5l3 2M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0",
  gift: "M4 8h16v4H4zM6 12v8h12v-8M12 8v12M12 8c-5 0-5-5-2-4.5 1.5.3 2 2.5 2 4.5 0-2 .5-4.2 2-4.5C17 3 17 8 12 8",
  back: "M9 14L4 9l5-5M4 9h10a6 6 0 0 1 0 12h-3",
  pause: "M9 6v12M15 6v12",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  close: "M6 6l12 12M18 6L6 18",
  paddle: "M12 15v7M18 8.5a6 6.5 0 1 1-12 0 6 6.5 0 0 1 12 0",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}

/** @param {number | string} [amount] */
export function money(amount) {
  return h("span", { class: "money" }, amount !== undefined && whole(amount));
}
