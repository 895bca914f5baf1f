// One auction, live.

import { cancelButton } from "../console/cancel.js";
import { refresh, watch } from "../data/feed.js";
import { session } from "../data/session.js";
import { isRunning, onChange, store } from "../data/store.js";
import { h, setTitle } from "../lib/dom.js";
import { bidPanel, priceToWin } from "../parts/bid-panel.js";
import { chart } from "../parts/chart.js";
import { hero } from "../parts/hero.js";
import { leaderboard } from "../parts/leaderboard.js";
import { rounds } from "../parts/rounds.js";
import { rules } from "../parts/rules.js";
import { card, loaded } from "../parts/states.js";

/** @import { Known } from "../data/store.js" */

/**
 * @param {AbortSignal} signal
 * @param {string} linkedId
 */
export function auctionView(signal, linkedId) {
  const id = linkedId.toLowerCase();
  watch(signal, id);
  return loaded(async () => {
    await refresh(id);
    const known = store.auctions.get(id);
    if (!known || signal.aborted) return undefined;
    setTitle(known.auction.name);
    /**
     * A phone shows the cards in one column, by `order`.
     * @param {number} order
     * @param {HTMLElement} element
     */
    const placed = (order, element) => {
      element.style.order = String(order);
      return element;
    };
    return h(
      "div",
      { class: "auction" },
      hero(signal, known),
      h(
        "div",
        { class: "column" },
        placed(1, session.isOperator ? operatorPanel(signal, known) : bidPanel(signal, known)),
        placed(3, chart(signal, known)),
        placed(5, card("How it works", rules(known.auction))),
      ),
      h("div", { class: "column" }, placed(2, leaderboard(signal, known)), placed(4, rounds(signal, known))),
    );
  }).element;
}

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
function operatorPanel(signal, known) {
  const element = h(
    "section",
    { class: "card bid", "aria-label": "Operator" },
    priceToWin(signal, known),
    h("p", { class: "hint" }, "You are watching as an operator. To bid, open a bidder's link in another tab."),
    session.isAdmin && cancelButton(known.auction, "Cancel auction"),
  );
  onChange(signal, () => (element.hidden = !isRunning(known.auction)));
  return element;
}
