// The auctions: those that are running, those that are over, and the way to a live one.

import { onTick } from "../data/clock.js";
import { ALL_AUCTIONS, refresh, watch } from "../data/feed.js";
import { getAll } from "../data/http.js";
import { session } from "../data/session.js";
import { changed, isRunning, onChange, store } from "../data/store.js";
import { assign, button, h, keyedList, setText, setTitle } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { art } from "../parts/art.js";
import { MODE_NAMES, roundText, STATUS_NAMES, timing } from "../parts/phase.js";
import { empty, loaded, newestFirst } from "../parts/states.js";

/** @import { Auction, Bid } from "../data/types.js" */
/** @typedef {{auction: Auction, bid?: Bid}} Listing */

/** Each tile asks for its collection, and a bidder's requests are limited. */
const TILES_A_PAGE = 24;

/** @param {AbortSignal} signal */
export function auctionsView(signal) {
  const grid = h("ul", { class: "tiles" });
  const show = keyedList(grid, (/** @type {Listing} */ { auction }) => auction.id, tile);
  const create = session.isAdmin && h("a", { class: "button primary", href: "#/console/new" }, "Create an auction");
  const none = empty("No auction is running just now. The next one will appear here by itself.", create);
  let shown = TILES_A_PAGE;
  const more = h(
    "div",
    { class: "more" },
    button("Show more", () => {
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
  return page("Auctions", h("a", { href: "#/past" }, "Past auctions"), list.element);
}

/**
 * Goes on to the live auction that leaves a newcomer the most to do, as soon as there is one.
 * @param {AbortSignal} signal
 */
export function liveView(signal) {
  const view = auctionsView(signal);
  const appeal = (/** @type {Auction} */ auction) =>
    Number(auction.mode === "carry_over") + auction.giftsLeft / auction.totalGifts;
  void refresh(ALL_AUCTIONS).then(
    () =>
      onChange(signal, () => {
        const open = running().filter(({ auction, bid }) => auction.status === "active" && !bid);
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
    if (data.length === 0) return empty("No auction has ended yet.");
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
  return page("Past auctions", h("a", { href: "#/" }, "Running auctions"), list.element);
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
function tile({ auction: { id, name, collectionId, mode } }) {
  const [status, mine, summary, price] = [h("span"), h("span"), h("p", { class: "hint" }), money()];
  const [priceLabel, timeLabel, time] = [h("dt"), h("dt"), h("dd")];
  const facts = h("dl", {}, h("div", {}, priceLabel, h("dd", {}, price)), h("div", { class: "end" }, timeLabel, time));
  const text = h("div", { class: "text" }, h("h2", { dir: "auto" }, name), summary, facts);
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
      const gifts = now
        ? `${whole(left)} of ${whole(total)} gifts left`
        : `${whole(total - left)} of ${whole(total)} gifts won`;
      setText(assign(status, { class: `badge ${auction.status}` }), STATUS_NAMES[auction.status]);
      assign(mine, { class: `badge ${bid?.winning ? "good" : "bad"}`, hidden: !bid || bid.status === "refunded" });
      setText(mine, bid?.status === "won" ? "You won" : bid?.winning ? "Winning" : "Outbid");
      setText(summary, `${isLive ? `Round ${roundText(auction)}` : MODE_NAMES[mode]} · ${gifts}`);
      facts.hidden = !now;
      setText(priceLabel, auction.priceToWin === null ? "Lowest bid" : "Price to win");
      setText(price, whole(auction.priceToWin ?? auction.minBid));
      setText(timeLabel, now?.label ?? "");
      setText(time, now?.text ?? "");
    },
  };
}
