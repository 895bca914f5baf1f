// One auction, live.

import { refresh, watch } from "../data/feed.js";
import { ApiError } from "../data/http.js";
import { session } from "../data/session.js";
import { onChange, store } from "../data/store.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/text.js";
import { chart } from "../parts/chart.js";
import { description, hero } from "../parts/hero.js";
import { ladder } from "../parts/ladder.js";
import { leaderboard, PLACES } from "../parts/leaderboard.js";
import { priceToWin } from "../parts/price.js";
import { rules } from "../parts/rules.js";
import { schedule } from "../parts/schedule.js";
import { card, loaded } from "../parts/states.js";
import { signInView } from "./sign-in.js";

/** @import { Known } from "../data/store.js" */
/** @typedef {(signal: AbortSignal, known: Known) => HTMLElement} Part */

/**
 * What differs between a bidder's, a visitor's and an operator's view.
 * @typedef {{detail: import("../data/feed.js").Detail, panel: Part, board: Part, winners?: Part}} Side
 */

/** @type {Side} */
export const visitorSide = { detail: { top: PLACES, ladder: true }, panel: visitorPanel, board: leaderboard };

/**
 * @param {AbortSignal} signal
 * @param {string} id
 * @param {Side} side
 */
export function auctionView(signal, id, { detail, panel, board, winners }) {
  watch(signal, id, detail);
  return loaded(async () => {
    try {
      await refresh(id);
    } catch (error) {
      // It may only be private.
      if (!session.token && error instanceof ApiError && error.code === "auction_not_found") return signInView();
      throw error;
    }
    const known = store.auctions.get(id);
    if (!known || signal.aborted) return undefined;
    /**
     * A phone shows the cards in one column, by `order`.
     * @param {number} order
     * @param {Part | undefined} part
     */
    const placed = (order, part) => {
      const element = part?.(signal, known);
      element?.style.setProperty("order", String(order));
      return element;
    };
    return h(
      "div",
      { class: "auction" },
      hero(signal, known),
      h("div", { class: "column" }, placed(1, panel), placed(4, chart), placed(6, description), placed(7, terms)),
      h("div", { class: "column" }, placed(2, board), placed(3, ladder), placed(5, winners), placed(8, plan)),
    );
  }).element;
}

/** @type {Part} */
function visitorPanel(signal, known) {
  const signIn = h("a", { class: "button primary", href: "#/sign-in" }, t`Sign in to bid`);
  return h("section", { class: "card bid", "aria-label": t`Your bid` }, priceToWin(signal, known), signIn);
}

const terms = settingsCard(t`How it works`, rules);
const plan = settingsCard(t`Schedule`, (auction) => schedule(auction));

/**
 * Settings can be edited until the auction has started.
 * @param {string} title
 * @param {(auction: Known["auction"]) => HTMLElement} build
 * @returns {Part}
 */
function settingsCard(title, build) {
  return (signal, known) => {
    const content = h("div");
    let shown = NaN;
    onChange(signal, () => {
      const { status, version, totalRounds } = known.auction;
      const edition = status === "scheduled" ? version : -totalRounds;
      if (edition !== shown) fill(content, build(known.auction));
      shown = edition;
    });
    return card(title, content);
  };
}
