// Where an auction stands, in words.

import { serverNow } from "../data/clock.js";
import { countdown, whole } from "../lib/format.js";

/** @import { Auction } from "../data/types.js" */

export const STATUS_NAMES = {
  scheduled: "Upcoming",
  active: "Live",
  finalizing: "Settling",
  finished: "Finished",
  cancelled: "Cancelled",
};

export const MODE_NAMES = { carry_over: "Bids carry over", single_bid: "One bid each" };

/**
 * What the auction counts down to, if anything.
 * @param {Auction} auction
 */
export function timing({ status, startsAt, roundEndTs }) {
  const deadline = status === "scheduled" ? startsAt : status === "active" ? roundEndTs : null;
  if (deadline === null) return undefined;
  const leftMs = deadline - serverNow();
  const label = status === "scheduled" ? "Starts in" : leftMs > 0 ? "Round ends in" : "Closing";
  return { label, leftMs, text: countdown(leftMs) };
}

/** @param {Auction} auction */
export function roundText({ roundNumber, totalRounds }) {
  return `${whole(Math.max(roundNumber, 1))} of ${whole(totalRounds)}`;
}
