// Where an auction stands, in words.

import { serverNow } from "../data/clock.js";
import { isRunning } from "../data/store.js";
import { assign, setText } from "../lib/dom.js";
import { countdown, moment } from "../lib/format.js";
import { t } from "../lib/text.js";

/** @import { Auction } from "../data/types.js" */

const STATUS_NAMES = {
  scheduled: t`Upcoming`,
  active: t`Live`,
  paused: t`Paused`,
  finalizing: t`Settling`,
  finished: t`Finished`,
  cancelled: t`Cancelled`,
};

export const MODE_NAMES = { carry_over: t`Bids carry over`, single_bid: t`One bid each` };

export const EXTENSION_REASONS = {
  bid: t`Extended by a late bid`,
  outage: t`Extended after an outage`,
  operator: t`Extended by the operator`,
};

/**
 * @param {Element} badge
 * @param {Auction} auction
 */
export function drawStatus(badge, auction) {
  const status = auction.paused && isRunning(auction) ? "paused" : auction.status;
  setText(assign(badge, { class: `badge status ${status}` }), STATUS_NAMES[status]);
}

/**
 * What the auction counts down to, if anything.
 * @param {Auction} auction
 */
export function timing({ status, startsAt, roundEndTs, pausedAt }) {
  const deadline = status === "scheduled" ? startsAt : status === "active" ? roundEndTs : null;
  if (deadline === null) return undefined;
  const leftMs = deadline - (pausedAt ?? serverNow());
  const running = status === "scheduled" ? t`Starts in` : leftMs > 0 ? t`Round ends in` : t`Closing`;
  return { label: pausedAt ? t`Clock stopped` : running, leftMs, text: countdown(leftMs) };
}

/** @param {Auction} auction */
export function dateText({ status, startsAt, endedAt }) {
  if (endedAt) return t`Ended ${moment(endedAt)}`;
  return status === "scheduled" ? t`Starts ${moment(startsAt)}` : t`Started ${moment(startsAt)}`;
}

/** @param {Auction} auction */
export function roundText({ roundNumber, totalRounds }) {
  return t`${Math.max(roundNumber, 1)} of ${totalRounds}`;
}
