// The auctions: those that are running, those that are over, and the way to a live one.

import { onTick } from "../data/clock.js";
import { ALL_AUCTIONS, refresh, watch } from "../data/feed.js";
import { getAll, persist } from "../data/http.js";
import { session } from "../data/session.js";
import { changed, isRunning, onChange, store } from "../data/store.js";
import { assign, button, h, keyedList, setText, setTitle } from "../lib/dom.js";
import { dotted, whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { art } from "../parts/art.js";
import { dateText, drawStatus, MODE_NAMES, timing } from "../parts/phase.js";
import { isCapped } from "../parts/standing.js";
import { empty, loaded, newestFirst } from "../parts/states.js";

/** @import { Auction, Bid } from "../data/types.js" */
/** @typedef {{auction: Auction, bid?: Bid}} Listing */

/** Each tile asks for its collection, and a bidder's requests are limited. */
const TILES_A_PAGE = 24;

/** @param {AbortSignal} signal */
export function auctionsView(signal) {
  const grid = h("ul", { class: "tiles" });
  const show = keyedList(grid, (/** @type {Listing} */ { auction }) => auction.id, tile);
  const create = session.isAdmin && h("a", { class: "button primary", href: "#/console/new" }, t`Create an auction`);
  const none = empty(t`No auction is running just now. The next one will appear here by itself.`, create);
  let shown = TILES_A_PAGE;
  const more = h(
    "div",
    { class: "more" },
    button(t`Show more`, () => {
      shown += TILES_A_PAGE;
      changed();
    }),
  );

  function draw() {
    const all = running();
    show(all.slice(0, shown));
    none.hidden = all.length > 0;
    more.hidden = all.length <= shown;
  }

  watch(signal, ALL_AUCTIONS);
  onTick(signal, draw);
  onChange(signal, draw);
  const list = loaded(() =>
    refresh(ALL_AUCTIONS)
      .then(draw)
      .then(() => h("div", {}, grid, none, more)),
  );
  return page(t`Auctions`, h("a", { href: "#/past" }, t`Past auctions`), list.element);
}

/**
 * Goes on to the live auction that leaves a newcomer the most to do, as soon as there is one.
 * @param {AbortSignal} signal
 */
export function liveView(signal) {
  const view = auctionsView(signal);
  const appeal = (/** @type {Auction} */ auction) =>
    Number(auction.mode === "carry_over") + auction.giftsLeft / auction.totalGifts;
  void persist(async () => signal.aborted || refresh(ALL_AUCTIONS)).then(
    () =>
      onChange(signal, () => {
        const open = running().filter(({ auction, bid }) => auction.status === "active" && !auction.paused && !bid);
        const [best] = open.map(({ auction }) => auction).sort((one, other) => appeal(other) - appeal(one));
        if (best && !signal.aborted) location.replace(`#/auctions/${best.id}`);
      }),
    () => location.replace("#/"),
  );
  return view;
}

export function pastView() {
  const list = loaded(async () => {
    const lists = await Promise.all(["finished", "cancelled"].map((status) => getAll("/auctions", { status })));
    /** @type {Auction[]} */
    const data = lists.flatMap((it) => it.data).sort((one, other) => one.startsAt - other.startsAt);
    if (data.length === 0) return empty(t`No auction has ended yet.`);
    const grid = h("ul", { class: "tiles" });
    const more = await newestFirst(
      grid,
      { data, nextCursor: lists[0].nextCursor ?? lists[1].nextCursor },
      (auction) => {
        const { element, update } = tile({ auction });
        update({ auction });
        return element;
      },
    );
    return h("div", {}, grid, more);
  });
  return page(t`Past auctions`, h("a", { href: "#/" }, t`Running auctions`), list.element);
}

/** The earliest start first, which puts live auctions before upcoming ones and never shuffles them. */
export function running() {
  const all = [...store.auctions.values()].filter((known) => isRunning(known.auction));
  return all.sort(
    (one, other) => one.auction.startsAt - other.auction.startsAt || one.auction.number - other.auction.number,
  );
}

/**
 * @param {string} title
 * @param {HTMLElement} link
 * @param {HTMLElement} content
 */
function page(title, link, content) {
  setTitle(title);
  return h("div", {}, h("div", { class: "heading" }, h("h1", {}, title), link), content);
}

/** @param {Listing} listing */
function tile({ auction: { id, collectionId } }) {
  const [name, date] = [h("h2", { dir: "auto" }), h("p", { class: "hint" })];
  const [status, mine, summary, price] = [h("span"), h("span"), h("p", { class: "hint" }), money()];
  const [priceLabel, timeLabel, time] = [h("dt"), h("dt"), h("dd")];
  const facts = h("dl", {}, h("div", {}, priceLabel, h("dd", {}, price)), h("div", { class: "end" }, timeLabel, time));
  const text = h("div", { class: "text" }, name, summary, date, facts);
  const link = h(
    "a",
    { href: `#/auctions/${id}` },
    art(collectionId),
    text,
    h("div", { class: "badges" }, status, mine),
  );
  return {
    element: h("li", { class: "tile" }, link),
    /** @param {Listing} listing */
    update({ auction, bid }) {
      const now = timing(auction);
      const [left, total] = [auction.giftsLeft, auction.totalGifts];
      const isLive = auction.status === "active";
      const gifts = now ? t`${left} of ${total} {gift|gifts} left` : t`${total - left} of ${total} {gift|gifts} won`;
      setText(name, auction.name);
      drawStatus(status, auction);
      assign(mine, { class: `badge ${bid?.winning ? "good" : "bad"}`, hidden: !bid || bid.status === "refunded" });
      setText(mine, bid?.status === "won" ? t`You won` : bid?.winning ? t`Winning` : t`Outbid`);
      const stage = isLive ? t`Round ${auction.roundNumber} of ${auction.totalRounds}` : MODE_NAMES[auction.mode];
      setText(summary, dotted(stage, gifts));
      setText(date, dotted(!isLive && dateText(auction), session.isOperator && t`revenue ${BigInt(auction.revenue)}`));
      facts.hidden = !now;
      setText(
        priceLabel,
        isCapped(auction)
          ? t`Above the highest allowed bid`
          : auction.priceToWin === null
            ? t`Lowest bid`
            : t`Price to win`,
      );
      setText(price, isCapped(auction) ? "" : whole(auction.priceToWin ?? auction.minBid));
      setText(timeLabel, now?.label ?? "");
      setText(time, now?.text ?? "");
    },
  };
}
