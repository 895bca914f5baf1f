// Where the bidder stands in an auction, what they may do next, and which amounts to offer them.

import { isRunning } from "../data/store.js";
import { counted, whole } from "../lib/format.js";

/** @import { Known } from "../data/store.js" */
/** @import { IconName } from "../lib/icons.js" */

/**
 * @param {Known} known
 * @returns {{kind: IconName, headline: string, detail: string}}
 */
export function standing({ auction, bid }) {
  if (bid?.status === "won") {
    return {
      kind: "gift",
      headline: `You won #${bid.serial}`,
      detail: `You paid ${whole(bid.amount)}. It is in your wallet.`,
    };
  }
  if (bid?.status === "refunded") {
    return {
      kind: "back",
      headline: "Refunded",
      detail: `Your bid did not win, and all ${whole(bid.amount)} came back.`,
    };
  }
  if (bid) {
    const place = `Your ${whole(bid.amount)} is ${bid.rank ? `in place ${whole(bid.rank)}` : "in"}`;
    if (auction.status !== "active")
      return { kind: "time", headline: "Settling", detail: "Your result is on its way." };
    if (bid.winning)
      return { kind: "good", headline: "You are winning", detail: `${place}. Stay above the line to win.` };
    const next = bid.minAmount ? "Raise it to get above the line." : "It cannot be raised, and comes back if it loses.";
    return { kind: "bad", headline: "You are below the line", detail: `${place}. ${next}` };
  }
  if (auction.status === "scheduled") {
    return { kind: "time", headline: "Not open yet", detail: `Bidding opens at ${whole(auction.minBid)}.` };
  }
  if (!isRunning(auction))
    return { kind: "time", headline: "Bidding is over", detail: "You did not bid in this auction." };
  const headline = `${counted(auction.giftsThisRound, "gift")} in this round`;
  return { kind: "paddle", headline, detail: "The highest bids win. If yours does not, you get it all back." };
}

/**
 * Whether the rules leave the bidder a move. How often they have won is for the server to count.
 * @param {Known} known
 */
export function mayBid({ auction, bid }) {
  if (auction.status !== "active") return false;
  if (!bid) return true;
  if (bid.status === "active") return bid.minAmount !== undefined;
  return auction.mode === "carry_over" && (bid.status === "refunded" || auction.maxWinsPerUser > 1);
}

/**
 * The least bid that wins now, one with a quarter to spare, and the least that leads. Each is an allowed amount.
 * @param {Known} known
 */
export function offers({ auction, bid, top }) {
  const least = Math.max(auction.priceToWin ?? 0, bid?.minAmount ?? auction.minBid);
  const most = BigInt(auction.maxBid ?? Number.MAX_SAFE_INTEGER);
  const amounts = [
    BigInt(least),
    (BigInt(least) * 5n + 3n) / 4n,
    BigInt(Math.max(least, (top?.places[0]?.amount ?? 0) + 1)),
  ];
  return amounts.map((amount) => Number(amount < most ? amount : most));
}
