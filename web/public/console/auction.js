// An operator's side of an auction's view: its controls and revenue, and who is behind each bid and win.

import { get, withQuery } from "../data/http.js";
import { session } from "../data/session.js";
import { isRunning, onChange } from "../data/store.js";
import { assign, button, fill, h, keyedList, setText } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { money } from "../lib/icons.js";
import { t } from "../lib/text.js";
import { userLink } from "../parts/links.js";
import { priceToWin } from "../parts/price.js";
import { rounds } from "../parts/rounds.js";
import { card, empty, loaded } from "../parts/states.js";
import { csvButton } from "./books.js";
import {
  cancelAuction,
  extendRound,
  pauseOrResume,
  renameAuction,
  revokeAward,
  rowButton,
  voidBid,
} from "./controls.js";

/** @import { Known } from "../data/store.js" */
/** @import { Award, Place } from "../data/types.js" */

const PLACES_A_PAGE = 20;
/** Ticks carry no user ids, so the leaderboard is asked for: this often at most, and only if it has changed. */
const BOARD_EVERY_MS = 1000;

/** @type {import("../views/auction.js").Side} */
export const operatorSide = {
  detail: { top: 0, ladder: true },
  panel,
  board,
  winners: (signal, known) => rounds(signal, known, winner),
};

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
function panel(signal, known) {
  const { id, number } = known.auction;
  const revenue = money();
  const pause = button("", () => pauseOrResume(known.auction));
  const extend = button(t`Extend round`, () => extendRound(known));
  const edit = button(t`Edit`, () => {
    if (known.auction.status === "scheduled") location.hash = `#/console/edit/${id}`;
    else void renameAuction(known.auction);
  });
  const cancel = button(t`Cancel auction`, () => cancelAuction(known.auction), { class: "button danger" });
  const winners = csvButton(t`Winners as CSV`, () => `/auctions/${id}/winners`, `winners-${number}`);
  onChange(signal, () => {
    const { auction } = known;
    setText(revenue, whole(auction.revenue));
    setText(pause, auction.paused ? t`Resume` : t`Pause`);
    pause.hidden = cancel.hidden = !isRunning(auction);
    extend.hidden = auction.status !== "active";
  });
  return h(
    "section",
    { class: "card bid", "aria-label": t`Operator` },
    priceToWin(signal, known),
    h("div", { class: "price" }, h("h2", {}, t`Revenue`), revenue),
    session.isAdmin && h("div", { class: "actions" }, pause, extend, edit, cancel),
    winners,
  );
}

/**
 * @param {AbortSignal} signal
 * @param {Known} known
 */
function board(signal, known) {
  let [offset, shownVersion] = [0, -1];
  const [list, count, none] = [h("ul", { class: "board" }), h("p", { class: "aside" }), empty(t`No bids`)];
  const show = keyedList(
    list,
    (/** @type {Place} */ { paddle }) => paddle,
    (place) => placeRow(known, place),
  );
  const turn = (/** @type {number} */ pages) => {
    offset = Math.max(offset + pages * PLACES_A_PAGE, 0);
    void reload();
  };
  const [higher, lower] = [button(t`Higher`, () => turn(-1)), button(t`Lower`, () => turn(1))];
  const content = h("div", {}, list, none, h("div", { class: "actions" }, higher, lower));
  let isLoading = false;
  const { element, reload } = loaded(async () => {
    const asked = offset;
    [shownVersion, isLoading] = [known.bookVersion, true];
    const path = withQuery(`/auctions/${known.auction.id}/leaderboard`, { offset, limit: PLACES_A_PAGE });
    const { data, nextCursor } = await get(path).finally(() => (isLoading = false));
    if (asked !== offset) return content;
    show(data);
    [none.hidden, higher.hidden, lower.hidden] = [data.length > 0, offset === 0, nextCursor === null];
    return content;
  });
  const timer = setInterval(() => {
    if (!document.hidden && !isLoading && shownVersion !== known.bookVersion) void reload();
  }, BOARD_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  const section = card(t`Leaderboard`, count, element);
  onChange(signal, () => {
    section.hidden = known.auction.status !== "active";
    setText(count, t`${known.auction.activeBids} {bidder|bidders}`);
  });
  return section;
}

/**
 * @param {Known} known
 * @param {Place} place
 */
function placeRow(known, place) {
  const { userId = "" } = place;
  const [rank, amount] = [h("span", { class: "rank" }), money()];
  const remove = session.isAdmin && rowButton(t`Void`, userId, () => voidBid(known.auction.id, userId, place));
  const element = h("li", {}, rank, h("span", { class: "name" }, userLink(userId)), amount, remove);
  return {
    element,
    update(/** @type {Place} */ latest) {
      place = latest;
      assign(element, { class: place.rank <= known.auction.giftsThisRound ? "place wins" : "place" });
      setText(rank, whole(place.rank));
      setText(amount, whole(place.amount));
    },
  };
}

/** @param {Award} award */
function winner(award) {
  const mark = h("span");
  const draw = () => fill(mark, award.revoked && h("span", { class: "badge bad" }, t`Revoked`));
  draw();
  return h(
    "div",
    { class: "actions" },
    userLink(award.userId ?? ""),
    award.recipient && h("span", { class: "hint" }, t`A gift for ${award.recipient}`),
    mark,
    session.isAdmin && rowButton(t`Revoke`, `#${award.serial}`, () => revokeAward(award).then(draw)),
  );
}
