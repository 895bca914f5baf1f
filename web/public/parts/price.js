// The price to win, or why there is none.

import { isRunning, onChange } from "../data/store.js";
import { h, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { isCapped } from "./standing.js";

/**
 * @param {AbortSignal} signal
 * @param {import("../data/store.js").Known} known
 */
export function priceToWin(signal, known) {
  const [price, none] = [money(), h("span", { class: "none" })];
  const element = h("div", { class: "price" }, h("h2", {}, t`Price to win`), h("p", {}, price, none));
  onChange(signal, () => {
    const { auction } = known;
    element.hidden = !isRunning(auction);
    price.hidden = auction.priceToWin === null;
    setText(price, whole(auction.priceToWin ?? 0));
    const why = isCapped(auction) ? t`Above the highest allowed bid` : auction.paused ? t`Paused` : t`No round is open`;
    setText(none, auction.priceToWin === null ? why : "");
  });
  return element;
}
