// The money totals, and the auctions that are running.

import { onTick } from "../data/clock.js";
import { ALL_AUCTIONS, refresh, watch } from "../data/feed.js";
import { get } from "../data/http.js";
import { session } from "../data/session.js";
import { onChange } from "../data/store.js";
import { h, keyedList, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { art } from "../parts/art.js";
import { auctionLink } from "../parts/links.js";
import { dateText, timing } from "../parts/phase.js";
import { card, empty, figures, loaded } from "../parts/states.js";
import { running } from "../views/auctions.js";
import { cancelAuction, rowButton } from "./controls.js";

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
  const create = session.isAdmin && h("a", { class: "button primary", href: "#/console/new" }, t`Create an auction`);
  const none = empty(t`No auction is running.`, create);
  const rest = h("a", { href: "#/" }, t`See all running auctions`);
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
  const past = h("a", { class: "aside", href: "#/past" }, t`Past winners`);
  return h("div", { class: "stack" }, sums.element, card(t`Running auctions`, past, auctions.element));
}

async function totals() {
  /** @type {Totals} */
  const { deposited, withdrawn, available, locked, spent, debt } = await get("/totals");
  const gap = BigInt(deposited) - BigInt(withdrawn) - BigInt(available) - BigInt(locked) - BigInt(spent);
  const verdict =
    gap === 0n
      ? h(
          "p",
          { class: "verdict good" },
          icon("good"),
          t`The wallets hold exactly what was deposited and not withdrawn.`,
        )
      : h("p", { class: "verdict bad" }, t`The wallets are off by ${gap}. Run outcry audit.`);
  const amounts = figures([
    [t`Deposited`, deposited],
    [t`Withdrawn`, withdrawn],
    [t`Available`, available],
    [t`Held in bids`, locked],
    [t`Spent`, spent],
    [t`Debt`, debt],
  ]);
  return h("section", { "aria-label": t`Money totals` }, amounts, verdict);
}

/** @param {Auction} auction */
function row(auction) {
  const [name, summary, time] = [auctionLink(auction.id), h("p", { class: "hint" }), h("span", { class: "time" })];
  const cancel = session.isAdmin && rowButton(t`Cancel`, auction.name, () => cancelAuction(auction));
  return {
    element: h("li", {}, art(auction.collectionId), h("div", {}, name, summary), time, cancel),
    /** @param {Auction} latest */
    update(latest) {
      auction = latest;
      const { paused, roundNumber, totalRounds, giftsLeft, activeBids, priceToWin, revenue } = auction;
      const now = timing(auction);
      const facts = dotted(
        paused && t`Paused`,
        roundNumber > 0 ? t`Round ${roundNumber} of ${totalRounds}` : dateText(auction),
        t`${giftsLeft} {gift|gifts} left`,
        t`${activeBids} {bidder|bidders}`,
        priceToWin !== null && t`${priceToWin} to win`,
        t`revenue ${BigInt(revenue)}`,
      );
      setText(name, auction.name);
      setText(summary, facts);
      setText(time, now ? `${now.label} ${now.text}` : "");
    },
  };
}
