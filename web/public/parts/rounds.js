// The rounds that have closed, newest first, each with its winners.

import { get, getAll, pause } from "../data/http.js";
import { session } from "../data/session.js";
import { isRunning, onChange } from "../data/store.js";
import { h } from "../lib/dom.js";
import { counted, whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { userLink } from "./links.js";
import { card, empty, loaded, newestFirst, showMore, table } from "./states.js";

/** @import { Known } from "../data/store.js" */
/** @import { Award, List, Round } from "../data/types.js" */

const WINNERS_A_PAGE = 20;
/** Winners come from history, which may trail a close. We ask this often before showing what there is. */
const HISTORY_TRIES = 5;
const HISTORY_WAIT_MS = 500;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
export function rounds(signal, known) {
  /**
   * A closed round never changes, so it keeps its element, open or shut.
   * @type {Map<number, HTMLElement>}
   */
  const built = new Map();
  const { element, reload } = loaded(async () => {
    /** @type {List<Round>} */
    const list = await getAll(`/auctions/${known.auction.id}/rounds`);
    if (list.data.length === 0) {
      return empty(
        isRunning(known.auction)
          ? "Winners appear here when the first round closes."
          : "No round was played to its end.",
      );
    }
    let skipped = 0;
    const data = list.data.map((round) => ({ round, offset: (skipped += round.winnerCount) - round.winnerCount }));
    const parent = h("div", { class: "rounds" });
    const more = await newestFirst(parent, { ...list, data }, ({ round, offset }) => {
      const details = built.get(round.roundNumber) ?? closedRound(known, round, offset, round === list.data.at(-1));
      built.set(round.roundNumber, details);
      return details;
    });
    return h("div", {}, parent, more);
  });

  const stage = () => `${known.auction.roundNumber} ${known.auction.status}`;
  let shown = stage();
  onChange(signal, () => {
    if (shown !== stage()) void reload();
    shown = stage();
  });
  return card("Winners", element);
}

/**
 * @param {Known} known
 * @param {Round} round
 * @param {number} offset How many won in earlier rounds.
 * @param {boolean} isLatest
 */
function closedRound(known, { roundNumber, winnerCount, lowestWinningAmount }, offset, isLatest) {
  const result =
    lowestWinningAmount === null ? "No bids" : `${counted(winnerCount, "winner")}, from ${whole(lowestWinningAmount)}`;
  const summary = h("summary", {}, h("strong", {}, `Round ${whole(roundNumber)}`), h("span", {}, result));
  const details = h("details", {}, summary);
  const load = () =>
    winnerCount > 0 ? winners(known, offset, offset + winnerCount) : Promise.resolve(empty("Nobody won."));
  details.addEventListener("toggle", () => details.append(loaded(load).element), { once: true });
  details.open = isLatest && winnerCount > 0;
  return details;
}

/**
 * @param {Known} known
 * @param {number} start
 * @param {number} end
 */
async function winners(known, start, end) {
  const body = h("tbody");
  let offset = start;
  const row = (/** @type {Award} */ { serial, paddle, userId, amount }) => {
    const name =
      session.isOperator && userId
        ? userLink(userId)
        : paddle === known.bid?.paddle
          ? h("strong", {}, "You")
          : `Paddle ${paddle}`;
    return h("tr", {}, h("td", {}, `#${serial}`), h("td", {}, name), h("td", { class: "end" }, money(amount)));
  };
  const more = await showMore(body, async () => {
    const limit = Math.min(end - offset, WINNERS_A_PAGE);
    for (let tries = 1; ; tries++) {
      /** @type {List<Award>} */
      const { data } = await get(`/auctions/${known.auction.id}/winners?offset=${offset}&limit=${limit}`);
      if (data.length === limit || tries === HISTORY_TRIES) {
        offset += data.length;
        return { rows: data.map(row), hasMore: offset < end };
      }
      await pause(HISTORY_WAIT_MS);
    }
  });
  return h("div", {}, table(["Gift", "Winner", ">Paid"], body), more);
}
