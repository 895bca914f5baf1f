// An auction's rounds, as the server planned them.

import { h } from "../lib/dom.js";
import { dotted, duration, moment, whole } from "../lib/format.js";
import { t } from "../lib/text.js";
import { table } from "./states.js";

/** @import { Auction, RoundPlan } from "../data/types.js" */

/**
 * What each round offers if every earlier gift finds a bid.
 * @param {Auction} auction
 * @returns {RoundPlan[]}
 */
export function roundsOf({ rounds, totalGifts, totalRounds, giftsPerRound, roundDurationMs, mode }) {
  let left = totalGifts;
  const round = (/** @type {unknown} */ _, /** @type {number} */ index) => {
    const takesAll = mode === "carry_over" && index === totalRounds - 1;
    const gifts = takesAll ? left : Math.min(giftsPerRound ?? 0, left);
    left -= gifts;
    return { durationMs: roundDurationMs ?? 0, gifts };
  };
  return rounds ?? Array.from({ length: totalRounds }, round);
}

/**
 * Like rounds in a row, each run with its length.
 * @param {RoundPlan[]} rounds
 */
export function runsOf(rounds) {
  /** @type {(RoundPlan & {count: number})[]} */
  const runs = [];
  for (const round of rounds) {
    const last = runs.at(-1);
    if (last?.gifts === round.gifts && last.durationMs === round.durationMs) last.count++;
    else runs.push({ ...round, count: 1 });
  }
  return runs;
}

/**
 * @param {Auction} auction
 * @param {boolean} [startsAtOnce] Whether it has no start of its own yet.
 */
export function schedule(auction, startsAtOnce = false) {
  let [played, elapsedMs] = [0, 0];
  const rows = runsOf(roundsOf(auction)).map(({ count, gifts, durationMs }) => {
    const numbers = count === 1 ? whole(played + 1) : `${whole(played + 1)}–${whole(played + count)}`;
    played += count;
    elapsedMs += count * durationMs;
    const cells = [numbers, gifts > 0 ? whole(gifts) : t`Any left over`].map((text) => h("td", {}, text));
    return h("tr", {}, ...cells, h("td", { class: "end" }, duration(durationMs)));
  });
  const summary = dotted(t`${auction.totalGifts} {gift|gifts}`, t`${played} {round|rounds}`, duration(elapsedMs));
  return h(
    "div",
    {},
    h("p", { class: "lead" }, summary),
    h("p", { class: "hint" }, startsAtOnce ? t`Starts at once.` : t`Start: ${moment(auction.startsAt)}`),
    table([t`Round`, t`Gifts each`, t`Length`], h("tbody", {}, ...rows)),
  );
}
