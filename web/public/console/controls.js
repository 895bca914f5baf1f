// What an operator can do to an auction, a bid and an award. Each asks first, and takes a reason for the log.

import { ignore, refresh } from "../data/feed.js";
import { withQuery } from "../data/http.js";
import { repeat } from "../data/requests.js";
import { putAuction } from "../data/store.js";
import { button } from "../lib/dom.js";
import { InputError, parseDuration, parseText } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { ask } from "../parts/dialog.js";
import { checkbox, field } from "../parts/field.js";
import { timing } from "../parts/phase.js";

/** @import { Auction, Award } from "../data/types.js" */

/**
 * @param {Omit<import("../parts/dialog.js").Question, "submit">} question
 * @param {(reason: string | undefined) => Promise<unknown>} act
 * @param {...import("../lib/dom.js").Child} children
 */
export function control(question, act, ...children) {
  const reason = reasonField();
  return ask({ ...question, submit: () => act(reason.readOptional()) }, ...children, reason.element);
}

export function reasonField() {
  return field(t`Reason`, parseText, { name: "reason", hint: t`Optional. It goes in the log; bidders never see it.` });
}

/**
 * A button in a list, which says to a screen reader what it is for.
 * @param {string} label
 * @param {string} subject
 * @param {() => void} press
 */
export function rowButton(label, subject, press) {
  return button(label, press, { class: "button small", "aria-label": `${label}: ${subject}` });
}

/** @param {Auction} auction */
export function cancelAuction({ id, name, activeBids }) {
  return control(
    { title: t`Cancel “${name}”?`, action: t`Cancel and refund`, isDangerous: true },
    async (reason) => putAuction(await repeat("POST", `/auctions/${id}/cancel`, { reason })),
    t`This refunds ${activeBids} active {bid|bids}. Gifts already won stay won. It cannot be undone.`,
  );
}

/** @param {Auction} auction */
export function pauseOrResume({ id, name, paused }) {
  return control(
    paused ? { title: t`Resume “${name}”?`, action: t`Resume` } : { title: t`Pause “${name}”?`, action: t`Pause` },
    async (reason) => putAuction(await repeat("POST", `/auctions/${id}/${paused ? "resume" : "pause"}`, { reason })),
    paused
      ? t`Bidders get back the time that was left, or more.`
      : t`The clock stops and bids are refused. Those already placed stay.`,
  );
}

/** @param {import("../data/store.js").Known} known */
export function extendRound(known) {
  const { id, name, roundNumber } = known.auction;
  const time = field(t`Time to add`, parseDuration, { name: "roundEndTs" });
  /**
   * Kept for a retry, which must not add the time twice.
   * @type {number | undefined}
   */
  let deadline;
  return control(
    { title: t`Extend round ${roundNumber} of “${name}”?`, action: t`Extend` },
    async (reason) => {
      const ms = time.read();
      if (known.auction.roundNumber !== roundNumber || !timing(known.auction))
        throw new InputError(t`That round has closed.`);
      deadline ??= known.auction.roundEndTs ?? 0;
      putAuction(await repeat("PATCH", `/auctions/${id}`, { roundEndTs: deadline + ms, reason }));
    },
    t`Bidders are told. A deadline cannot be moved back again.`,
    time.element,
  );
}

/** @param {Auction} auction */
export function renameAuction({ id, ...old }) {
  const name = field(t`Name`, parseText, { name: "name", value: old.name });
  const description = field(t`Description`, parseText, { name: "description", rows: 3 });
  description.set(old.description ?? "");
  return control(
    { title: t`Edit “${old.name}”`, action: t`Save` },
    async (reason) => {
      const body = { name: name.read(), description: description.readOptional() ?? null, reason };
      putAuction(await repeat("PATCH", `/auctions/${id}`, body));
    },
    t`The auction has started, so its terms stay as they are.`,
    name.element,
    description.element,
  );
}

/**
 * @param {string} auctionId
 * @param {string} userId
 * @param {{paddle: number, amount: number}} bid
 */
export function voidBid(auctionId, userId, { paddle, amount }) {
  return control(
    { title: t`Void the bid of ${userId}?`, action: t`Void and refund`, isDangerous: true },
    async (reason) => {
      const path = withQuery(`/auctions/${auctionId}/bids/-/void`, { userId });
      const { status } = await repeat("POST", path, { paddle, reason });
      if (status === "won") throw new InputError(t`That bid has already won. You can revoke its gift instead.`);
    },
    t`The bid of ${amount} leaves the auction and is refunded. It cannot be undone.`,
  );
}

/**
 * @param {Award} award It is marked once it is revoked.
 */
export function revokeAward(award) {
  const { id, auctionId, serial, userId = "", amount } = award;
  const refund = checkbox(t`Give ${amount} back to ${userId}`, "refund");
  return control(
    { title: t`Revoke gift #${String(serial)}?`, action: t`Revoke`, isDangerous: true },
    async (reason) => {
      Object.assign(award, await repeat("POST", `/awards/${id}/revoke`, { refund: refund.input.checked, reason }));
      refresh(auctionId).catch(ignore);
    },
    t`The gift is marked as revoked, and its number is not used again. It cannot be undone. The price goes back at most once.`,
    refund.element,
  );
}
