// What the page knows. Answers and events race each other, so each part is replaced only by a newer version of it.

import { serverNow } from "./clock.js";

/** @import { Auction, Bid, Book, ExtensionReason, Place, Rung, Wallet } from "./types.js" */

/**
 * @typedef {object} Known What is known of one auction.
 * @property {Auction} auction
 * @property {number} bookVersion The version of the auction's counts and price, which ticks move on their own.
 * @property {{version: number, places: Place[]}} [top]
 * @property {Rung[]} [ladder]
 * @property {{roundNumber: number, reason: ExtensionReason}} [extended] The latest extension that this page heard of.
 * @property {Bid} [bid] The user's latest.
 * @property {{time: number, price: number}[]} prices The price to win, as seen from this page.
 */

/** A chart is a few hundred pixels wide. */
const MOST_PRICES = 400;
/** A price that lasted less than this gives way to the next, so that a hot auction's chart still spans minutes. */
const PRICE_STEP_MS = 400;

export const store = {
  /** @type {Map<string, Known>} */
  auctions: new Map(),
  /** @type {Wallet | undefined} */
  wallet: undefined,
  /** @type {"connecting" | "live" | "polling" | "offline"} */
  connection: "connecting",
  /** Grows when an auction or the wallet has really changed. */
  news: 0,
};

/** @type {Set<(known: Known, before: Bid) => void>} */
export const bidListeners = new Set();
/** @type {Set<(auction: Auction, reason?: ExtensionReason) => void>} */
export const extensionListeners = new Set();
/** Has a "recovery" event whenever the connection gets better. */
export const recoveries = new EventTarget();

/**
 * The user's winning bids, by auction and paddle.
 * @type {Map<string, Map<number, Bid>>}
 */
const wins = new Map();
const changes = new EventTarget();
let isDrawDue = false;

/**
 * Calls `draw` now, and then in each frame before which the store has changed.
 * @param {AbortSignal | undefined} signal
 * @param {() => void} draw
 */
export function onChange(signal, draw) {
  changes.addEventListener("change", draw, { signal });
  draw();
}

export function changed() {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    changes.dispatchEvent(new Event("change"));
  });
}

/** @param {Auction} auction */
export function isRunning({ status }) {
  return status === "scheduled" || status === "active";
}

/**
 * @param {Auction} auction
 * @param {{inOrder?: boolean}} [how] Whether it came in order with the round events, so that its deadline stands.
 */
export function putAuction(auction, { inOrder = false } = {}) {
  const known = store.auctions.get(auction.id) ?? { auction, bookVersion: -1, prices: [] };
  store.auctions.set(auction.id, known);
  const old = known.auction;
  if (auction.version > old.version) {
    const { activeBids, acceptedBids, priceToWin } = old;
    known.auction = { ...auction, activeBids, acceptedBids, priceToWin };
    // A socket is sent a long schedule only once.
    if (auction.rounds === null && auction.giftsPerRound === null) known.auction.rounds = old.rounds;
    // Round events carry no version, so one may be ahead of this.
    if (!inOrder && auction.status === "active" && isLaterRound(old, auction)) {
      const { roundNumber, roundStartTs, roundEndTs, giftsThisRound } = old;
      Object.assign(known.auction, { roundNumber, roundStartTs, roundEndTs, giftsThisRound });
    }
    // The end of a pause moves the deadline too.
    if (!old.paused) noticeExtension(old, known.auction);
    store.news++;
    changed();
  }
  putBook(auction.id, auction);
}

/**
 * @param {string} id
 * @param {Pick<Auction, "roundNumber" | "roundEndTs"> & Partial<Auction>} round
 * @param {ExtensionReason} [reason] If it was extended.
 */
export function putRound(id, round, reason) {
  const known = store.auctions.get(id);
  if (!known) return;
  if (isLaterRound(round, known.auction)) known.auction = { ...known.auction, ...round };
  // An answer may have brought the new deadline first, but not its reason.
  if (reason && round.roundNumber === known.auction.roundNumber) {
    known.extended = { roundNumber: round.roundNumber, reason };
    extensionListeners.forEach((listener) => listener(known.auction, reason));
  }
  changed();
}

/**
 * @param {string} id
 * @param {Book & {top?: Place[]}} book
 */
export function putBook(id, { version, activeBids, acceptedBids, priceToWin, top }) {
  const known = store.auctions.get(id);
  if (!known) return;
  if (top && version >= (known.top?.version ?? 0)) known.top = { version, places: top };
  if (version > known.bookVersion) {
    known.bookVersion = version;
    known.auction = { ...known.auction, activeBids, acceptedBids, priceToWin };
    if (priceToWin !== null) recordPrice(known.prices, priceToWin);
    store.news++;
  }
  changed();
}

/**
 * @param {string} id
 * @param {Rung[]} ladder
 */
export function putLadder(id, ladder) {
  const known = store.auctions.get(id);
  if (known) known.ladder = ladder;
  changed();
}

/** @param {Bid} bid */
export function putWin(bid) {
  wins.set(bid.auctionId, (wins.get(bid.auctionId) ?? new Map()).set(bid.paddle, bid));
  changed();
}

/** @param {string} id */
export function winsIn(id) {
  return [...(wins.get(id)?.values() ?? [])].sort((one, other) => one.paddle - other.paddle);
}

/** @param {Bid} bid */
export function putBid(bid) {
  if (bid.status === "won") putWin(bid);
  const known = store.auctions.get(bid.auctionId);
  const before = known?.bid;
  if (!known || (before && !supersedes(bid, before))) return;
  known.bid = bid;
  if (before) bidListeners.forEach((listener) => listener(known, before));
  changed();
}

/** @param {Wallet} wallet */
export function putWallet(wallet) {
  if (wallet.version <= (store.wallet?.version ?? -1)) return;
  store.wallet = wallet;
  store.news++;
  changed();
}

/**
 * A later bid has a higher paddle, and a bid that has ended stays so.
 * @param {Bid} bid
 * @param {Bid} before
 */
function supersedes(bid, before) {
  if (bid.paddle !== before.paddle) return bid.paddle > before.paddle;
  // The auction may tell of a refund before the wallet knows its reason.
  if (before.status !== "active") return bid.reason !== undefined && before.reason === undefined;
  return bid.status !== "active" || bid.version >= before.version;
}

/**
 * @param {Pick<Auction, "roundNumber" | "roundEndTs">} one
 * @param {Auction} other
 */
function isLaterRound(one, other) {
  return (one.roundNumber - other.roundNumber || (one.roundEndTs ?? 0) - (other.roundEndTs ?? 0)) > 0;
}

/**
 * @param {Auction} old
 * @param {Auction} auction
 */
function noticeExtension(old, auction) {
  if (auction.status === "active" && auction.roundNumber === old.roundNumber && isLaterRound(auction, old)) {
    extensionListeners.forEach((listener) => listener(auction));
  }
}

/**
 * @param {Known["prices"]} prices
 * @param {number} price
 */
function recordPrice(prices, price) {
  const [last, time] = [prices.at(-1), serverNow()];
  if (last?.price === price) return;
  if (last && time - last.time < PRICE_STEP_MS) last.price = price;
  else prices.push({ time, price });
  if (prices.length > MOST_PRICES) prices.shift();
}
