// Which amounts to offer a bidder, and which place an amount would take.

/** @import { Known } from "../data/store.js" */
/** @import { Place } from "../data/types.js" */

/**
 * The least bid that wins now, one with up to a quarter to spare, and the least that leads. They never fall from one
 * to the next, and one is undefined if no allowed amount would do.
 * @param {Known} known
 * @returns {(number | undefined)[]}
 */
export function offers(known) {
  const { auction, top } = known;
  const mine = activeBid(known);
  const most = auction.maxBid ?? Number.MAX_SAFE_INTEGER;
  const allowed = (/** @type {number} */ amount) => (amount <= most ? amount : undefined);
  const matching = (/** @type {Place | undefined} */ place) => (place && winsTie(known, place) ? most : Infinity);

  const least = mine ? (mine.minAmount ?? Infinity) : auction.minBid;
  const price = auction.priceToWin ?? matching(top?.places[auction.giftsThisRound - 1]);
  const enough = allowed(mine?.winning ? least : Math.max(least, price));
  if (enough === undefined) return [undefined, undefined, undefined];
  const leader = top?.places[0];
  const isLed = leader && leader.paddle !== mine?.paddle;
  const first = isLed ? allowed(Math.max(enough, allowed(leader.amount + 1) ?? matching(leader))) : enough;
  return [enough, Math.min(enough + Math.ceil(enough / 4), first ?? most), first];
}

/**
 * The best and the worst place that a bid of `amount` may take. They differ where the ladder skips ranks.
 * @param {Known} known
 * @param {number} amount
 */
export function placeOf(known, amount) {
  const { auction, top, ladder = [] } = known;
  // The top is newer than the ladder, and has the paddles that decide a tie.
  const places = top?.places ?? [];
  const passed = places.find((it) => it.amount < amount || (it.amount === amount && winsTie(known, it)));
  if (passed) return { best: passed.rank, worst: passed.rank };
  const rungs = ladder.filter((rung) => rung.rank > places.length);
  const best = (rungs.findLast((rung) => rung.amount >= amount)?.rank ?? places.length) + 1;
  const last = auction.activeBids + (activeBid(known) ? 0 : 1);
  return { best, worst: Math.max(best, rungs.find((rung) => rung.amount < amount)?.rank ?? last) };
}

/** @param {Known} known */
export function activeBid({ bid }) {
  return bid?.status === "active" ? bid : undefined;
}

/**
 * @param {Known} known
 * @param {Place} rival
 */
function winsTie(known, rival) {
  return known.auction.ties === "first_to_enter" && (activeBid(known)?.paddle ?? Infinity) < rival.paddle;
}
