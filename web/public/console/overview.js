// The money totals, and the auctions that are running.

import { onTick } from "../data/clock.js";
import { ALL_AUCTIONS, refresh, watch } from "../data/feed.js";
import { get } from "../data/http.js";
import { session } from "../data/session.js";
import { onChange } from "../data/store.js";
import { h, keyedList, setText } from "../lib/dom.js";
import { counted, whole } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { art } from "../parts/art.js";
import { auctionLink } from "../parts/links.js";
import { roundText, timing } from "../parts/phase.js";
import { card, empty, figures, loaded } from "../parts/states.js";
import { running } from "../views/auctions.js";
import { cancelButton } from "./cancel.js";

/** @import { Auction, Totals } from "../data/types.js" */

/** No event carries the totals. */
const TOTALS_EVERY_MS = 5000;
const MOST_ROWS = 50;

/** @param {AbortSignal} signal */
export function overviewTab(signal) {
  const sums = loaded(totals);
  const timer = setInterval(() => document.hidden || sums.reload(), TOTALS_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  const list = h("ul", { class: "rows" });
  const show = keyedList(list, (/** @type {Auction} */ { id }) => id, row);
  const create = session.isAdmin && h("a", { class: "button primary", href: "#/console/new" }, "Create an auction");
  const none = empty("No auction is running.", create);
  const rest = h("a", { href: "#/" }, "See all running auctions");
  function draw() {
    const all = running();
    show(all.slice(0, MOST_ROWS).map((known) => known.auction));
    none.hidden = all.length > 0;
    rest.hidden = all.length <= MOST_ROWS;
  }
  watch(signal, ALL_AUCTIONS);
  onTick(signal, draw);
  onChange(signal, draw);
  const auctions = loaded(() =>
    refresh(ALL_AUCTIONS)
      .then(draw)
      .then(() => h("div", {}, list, none, rest)),
  );
  const past = h("a", { class: "aside", href: "#/past" }, "Past winners");
  return h("div", { class: "stack" }, sums.element, card("Running auctions", past, auctions.element));
}

async function totals() {
  /** @type {Totals} */
  const { deposited, withdrawn, available, locked, spent } = await get("/totals");
  const gap = BigInt(deposited) - BigInt(withdrawn) - BigInt(available) - BigInt(locked) - BigInt(spent);
  const verdict =
    gap === 0n
      ? h(
          "p",
          { class: "verdict good" },
          icon("good"),
          "The wallets hold exactly what was deposited and not withdrawn.",
        )
      : h("p", { class: "verdict bad" }, `The wallets are off by ${whole(gap)}. Run outcry audit.`);
  const amounts = figures([
    ["Deposited", deposited],
    ["Withdrawn", withdrawn],
    ["Available", available],
    ["Held in bids", locked],
    ["Spent", spent],
  ]);
  return h("section", { "aria-label": "Money totals" }, amounts, verdict);
}

/** @param {Auction} first */
function row(first) {
  const [summary, time] = [h("p", { class: "hint" }), h("span", { class: "time" })];
  const text = h("div", {}, auctionLink(first.id), summary);
  return {
    element: h("li", {}, art(first.collectionId), text, time, session.isAdmin && cancelButton(first, "Cancel")),
    /** @param {Auction} auction */
    update(auction) {
      const now = timing(auction);
      const price = auction.priceToWin === null ? "" : ` · ${whole(auction.priceToWin)} to win`;
      const counts = `${counted(auction.giftsLeft, "gift")} left · ${counted(auction.activeBids, "bidder")}`;
      setText(summary, `Round ${roundText(auction)} · ${counts}${price}`);
      setText(time, now ? `${now.label} ${now.text}` : "");
    },
  };
}
