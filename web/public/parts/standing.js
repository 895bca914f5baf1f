// Where the bidder stands in an auction, and whether they may bid.

import { session } from "../data/session.js";
import { isRunning, store, winsIn } from "../data/store.js";
import { t } from "../lib/text.js";
import { activeBid, offers } from "./offers.js";

/** @import { Known } from "../data/store.js" */
/** @import { Auction, Bid, RefundReason } from "../data/types.js" */
/** @import { IconName } from "../lib/icons.js" */

/** @type {Record<RefundReason, string>} */
export const REFUND_REASONS = {
  lost: t`The bid did not win.`,
  outbid: t`The bid was too far behind to win.`,
  cancelled: t`The auction was cancelled.`,
  voided: t`The operator voided the bid.`,
  price_difference: t`The price was lower than the bid.`,
};

/**
 * @param {Known} known
 * @returns {[kind: IconName, headline: string, detail: string]}
 */
export function standing(known) {
  const { auction, bid } = known;
  if (bid && bid.status !== "active" && !(hasMove(known) && obstacle(auction))) return outcome(auction, bid);
  if (!isRunning(auction)) {
    return bid
      ? ["time", t`Settling`, t`Your result is on its way.`]
      : ["time", t`Bidding is over`, t`You did not bid in this auction.`];
  }
  const hindrance = obstacle(auction);
  const mine = activeBid(known);
  if (mine) {
    const rank = mine.rankEstimated ? t`about ${mine.rank ?? 0}` : mine.rank;
    const place = rank ? t`Your ${mine.amount} is in place ${rank}.` : t`Your bid of ${mine.amount} is in.`;
    if (mine.winning)
      return ["good", t`You are winning`, `${place} ${hindrance?.[2] ?? t`Stay above the line to win.`}`];
    return ["bad", t`You are below the line`, `${place} ${hindrance?.[2] ?? wayBack(known)}`];
  }
  if (hindrance) return hindrance;
  if (auction.status === "scheduled") return ["time", t`Not open yet`, t`Bidding opens at ${auction.minBid}.`];
  const detail = isCapped(auction)
    ? t`The winning bids are at the limit, so no new bid can win this round.`
    : t`The highest bids win. If yours does not, you get it all back.`;
  return ["paddle", t`${auction.giftsThisRound} {gift|gifts} in this round`, detail];
}

/**
 * What became of a bid that has ended.
 * @param {Auction} auction
 * @param {Bid} bid
 * @returns {[kind: IconName, headline: string, detail: string]}
 */
export function outcome({ pricing }, { status, amount, serial, reason }) {
  if (status === "refunded") {
    const why = reason ? `${REFUND_REASONS[reason]} ` : "";
    return ["back", t`Your bid was refunded`, why + t`All ${amount} came back.`];
  }
  const paid =
    pricing === "uniform"
      ? t`You pay the round's price, and get the rest of your ${amount} back.`
      : t`It is yours for ${amount}.`;
  return ["gift", t`You won #${String(serial)}`, paid];
}

/**
 * What a bidder below the line can do about it.
 * @param {Known} known
 */
export function wayBack(known) {
  if (offers(known)[0] !== undefined) return t`Raise it to get above the line.`;
  return known.bid?.minAmount
    ? t`The winning bids are at the limit. If yours loses, it comes back.`
    : t`It cannot be raised, and comes back if it loses.`;
}

/** @param {Known} known */
export function mayBid(known) {
  return known.auction.status === "active" && hasMove(known) && !obstacle(known.auction);
}

/**
 * Whether a round is open, but its highest allowed bid would not win.
 * @param {Auction} auction
 */
export function isCapped({ status, priceToWin, maxBid, settling, mode, paused }) {
  const isOpen = status === "active" && !paused && !(settling && mode === "single_bid");
  return isOpen && priceToWin === null && maxBid !== null;
}

/**
 * Whether the rules leave the bidder a bid or a raise.
 * @param {Known} known
 */
export function hasMove({ auction, bid }) {
  if (!isRunning(auction)) return false;
  if (!bid) return true;
  if (bid.status === "active") return bid.minAmount !== undefined;
  return auction.mode === "carry_over" && winsIn(auction.id).length < auction.maxWinsPerUser;
}

/**
 * @param {Auction} auction
 * @returns {[kind: IconName, headline: string, detail: string] | undefined}
 */
function obstacle({ requiredTag, paused }) {
  if (requiredTag && !session.tags.includes(requiredTag)) {
    return ["lock", t`You cannot bid here`, t`This auction is for invited bidders. Ask the operator for access.`];
  }
  if (store.wallet?.frozen)
    return ["lock", t`Your wallet is frozen`, t`You cannot bid until the operator unfreezes it.`];
  if (paused) return ["pause", t`Paused`, t`Bidding is paused. The clock stands still until it goes on.`];
  return undefined;
}
