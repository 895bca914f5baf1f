// The rounds that have closed, newest first, each with its winners.

import { get, getAll, pause } from "../data/http.js";
import { isRunning, onChange, winsIn } from "../data/store.js";
import { h, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { card, empty, loaded, newestFirst, showMore, table } from "./states.js";

/** @import { Known } from "../data/store.js" */
/** @import { Award, List, Round } from "../data/types.js" */
/** @typedef {(award: Award) => Node | string} Namer */

const WINNERS_A_PAGE = 20;
/** Winners come from history, which may trail a close. We ask this often before showing what there is. */
const HISTORY_TRIES = 5;
const HISTORY_WAIT_MS = 500;

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 * @param {Namer} [name] How an operator sees a winner. With it, each round also shows its revenue.
 */
export function rounds(signal, known, name) {
  /**
   * A closed round keeps its element, open or shut.
   * @type {Map<number, HTMLElement>}
   */
  const built = new Map();
  const { element, reload } = loaded(async () => {
    /** @type {List<Round>} */
    const list = await getAll(`/auctions/${known.auction.id}/rounds`);
    if (list.data.length === 0) {
      return empty(
        isRunning(known.auction)
          ? t`Winners appear here when the first round closes.`
          : t`No round was played to its end.`,
      );
    }
    let skipped = 0;
    const data = list.data.map((round) => ({ round, offset: (skipped += round.winnerCount) - round.winnerCount }));
    const parent = h("div", { class: "rounds" });
    const more = await newestFirst(parent, { ...list, data }, ({ round, offset }) => {
      const details =
        built.get(round.roundNumber) ?? closedRound(known, round, offset, round === list.data.at(-1), name);
      setText(/** @type {Element} */ (details.querySelector("span")), result(round, name !== undefined));
      built.set(round.roundNumber, details);
      return details;
    });
    return h("div", {}, parent, more);
  });

  const stage = () =>
    `${known.auction.roundNumber} ${known.auction.status} ${known.auction.giftsLeft} ${name && known.auction.revenue}`;
  let shown = stage();
  onChange(signal, () => {
    if (shown !== stage()) void reload();
    shown = stage();
  });
  return card(t`Winners`, element);
}

/**
 * @param {Round} round
 * @param {boolean} showsRevenue
 */
function result({ winnerCount, lowestWinningAmount, revenue }, showsRevenue) {
  if (lowestWinningAmount === null) return t`No bids`;
  return dotted(
    t`${winnerCount} {winner|winners}, from ${lowestWinningAmount}`,
    showsRevenue && t`revenue ${BigInt(revenue)}`,
  );
}

/**
 * @param {Known} known
 * @param {Round} round
 * @param {number} offset How many won in earlier rounds.
 * @param {boolean} isLatest
 * @param {Namer} [name]
 */
function closedRound(known, { roundNumber, winnerCount }, offset, isLatest, name) {
  const summary = h("summary", {}, h("strong", {}, t`Round ${roundNumber}`), h("span"));
  const details = h("details", {}, summary);
  const load = () =>
    winnerCount > 0 ? winners(known, offset, offset + winnerCount, name) : Promise.resolve(empty(t`Nobody won.`));
  details.addEventListener("toggle", () => details.append(loaded(load).element), { once: true });
  details.open = isLatest && winnerCount > 0;
  return details;
}

/**
 * @param {Known} known
 * @param {number} start
 * @param {number} end
 * @param {Namer} [name]
 */
async function winners(known, start, end, name) {
  const body = h("tbody");
  let offset = start;
  const row = (/** @type {Award} */ award) => {
    const isMine =
      winsIn(known.auction.id).some((bid) => bid.paddle === award.paddle) || known.bid?.paddle === award.paddle;
    const winner = name?.(award) ?? (isMine ? h("strong", {}, t`You`) : t`Paddle ${String(award.paddle)}`);
    const paid = h("td", { class: "end" }, money(award.amount));
    return h("tr", {}, h("td", {}, `#${award.serial}`), h("td", {}, winner), paid);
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
  return h("div", {}, table([t`Gift`, t`Winner`, t`Paid`], body), more);
}
