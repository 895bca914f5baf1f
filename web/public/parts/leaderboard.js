// The highest bids, the line above which they win, and the bidder's own place.

import { onChange } from "../data/store.js";
import { h, keyedList, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { card } from "./states.js";

/** @import { Known } from "../data/store.js" */
/** @import { Place } from "../data/types.js" */
/** @typedef {{key: string, rank?: number, text: string, amount?: number, classes: string}} Row */

/** As many as a dashboard and the public view carry. */
export const PLACES = 10;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function leaderboard(signal, known) {
  const [list, count] = [h("ul", { class: "board" }), h("p", { class: "aside" })];
  const element = card(t`Leaderboard`, count, list);
  const show = keyedList(list, (/** @type {Row} */ { key }) => key, row);
  onChange(signal, () => {
    element.hidden = known.auction.status !== "active";
    setText(count, t`${known.auction.activeBids} {bidder|bidders}`);
    show(rows(known));
  });
  return element;
}

/**
 * @param {Known} known
 * @returns {Row[]}
 */
function rows({ auction, top, bid }) {
  const gifts = auction.giftsThisRound;
  const places = [...(top?.places ?? [])];
  const mine = bid?.status === "active" ? bid : undefined;
  if (mine?.rank && places.length === PLACES && !places.some((place) => place.paddle === mine.paddle)) {
    // The bid's own rank may be a second old, but it is not among the first.
    const rank = Math.max(mine.rank, PLACES + 1, mine.winning ? 0 : gifts + 1);
    places.push({ rank, paddle: mine.paddle, amount: mine.amount });
  }
  const taken = (/** @type {Place} */ { rank, paddle, amount }) => {
    const isMine = paddle === mine?.paddle;
    const classes = `place ${rank <= gifts ? "wins" : ""} ${isMine ? "mine" : ""}`;
    return { key: `paddle ${paddle}`, rank, amount, text: isMine ? t`You` : t`Paddle ${String(paddle)}`, classes };
  };
  const open = Array.from({ length: Math.max(Math.min(gifts, PLACES) - places.length, 0) }, (_, index) => {
    const rank = places.length + index + 1;
    return { key: `open ${rank}`, rank, text: t`Open place`, classes: "place open" };
  });
  return [
    ...places.filter((place) => place.rank <= gifts).map(taken),
    ...open,
    {
      key: "line",
      text: gifts === 1 ? t`The top bid wins this round` : t`Top ${gifts} win this round`,
      classes: "line",
    },
    ...places.filter((place) => place.rank > gifts).map(taken),
  ];
}

function row() {
  const [rank, name, amount] = [h("span", { class: "rank" }), h("span", { class: "name" }), money()];
  const element = h("li", {}, rank, name, amount);
  return {
    element,
    /** @param {Row} row */
    update(row) {
      const text = row.amount === undefined ? "" : whole(row.amount);
      if (text !== amount.textContent) {
        element.animate({ boxShadow: ["inset 0 0 0 3rem #8b7bff38", "inset 0 0 0 3rem #8b7bff00"] }, 900);
      }
      element.className = row.classes;
      setText(rank, row.rank === undefined ? "" : whole(row.rank));
      setText(name, row.text);
      setText(amount, text);
    },
  };
}
