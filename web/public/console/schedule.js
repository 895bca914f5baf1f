// Spreads gifts over rounds, and previews the result.

import { h } from "../lib/dom.js";
import { counted, duration, moment, whole } from "../lib/format.js";
import { table } from "../parts/states.js";

/** @typedef {{totalGifts: number, totalRounds: number, roundDurationMs: number, firstRoundMs?: number}} Plan */

/** A long schedule shows this many of its first rounds, and its last. */
const FIRST_ROWS = 4;

/**
 * The rounds as they are played if every gift finds a bid. That may be fewer than were asked for.
 * @param {Plan} plan
 */
export function planRounds({ totalGifts, totalRounds, roundDurationMs, firstRoundMs = roundDurationMs }) {
  const each = Math.ceil(totalGifts / totalRounds);
  return Array.from({ length: Math.ceil(totalGifts / each) }, (_, index) => ({
    durationMs: index === 0 ? firstRoundMs : roundDurationMs,
    gifts: Math.min(each, totalGifts - index * each),
  }));
}

/**
 * @param {Plan} plan
 * @param {number | undefined} startsAt
 */
export function schedulePreview(plan, startsAt) {
  const rounds = planRounds(plan);
  const hiddenCount = rounds.length > FIRST_ROWS + 2 ? rounds.length - FIRST_ROWS - 1 : 0;
  const body = h("tbody");
  let elapsedMs = 0;
  rounds.forEach(({ durationMs, gifts }, index) => {
    elapsedMs += durationMs;
    if (index < FIRST_ROWS || index >= FIRST_ROWS + hiddenCount) {
      const cells = [whole(index + 1), whole(gifts), duration(durationMs)].map((text) => h("td", {}, text));
      body.append(h("tr", {}, ...cells, h("td", { class: "end" }, duration(elapsedMs))));
    } else if (index === FIRST_ROWS) {
      body.append(h("tr", {}, h("td", { colspan: 4, class: "hint" }, `${whole(hiddenCount)} more like it`)));
    }
  });
  const start =
    startsAt === undefined ? "Starts at once." : `Runs from ${moment(startsAt)} to ${moment(startsAt + elapsedMs)}.`;
  const early =
    rounds.length < plan.totalRounds
      ? ` At ${whole(rounds[0].gifts)} a round, the gifts last for only ${counted(rounds.length, "round")}.`
      : "";
  return h(
    "div",
    {},
    h(
      "p",
      { class: "lead" },
      `${counted(plan.totalGifts, "gift")} in ${counted(rounds.length, "round")}, over ${duration(elapsedMs)}`,
    ),
    h("p", { class: "hint" }, start + early),
    table(["Round", "Gifts", "Length", ">Ends after"], body),
  );
}
