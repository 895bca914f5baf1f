// An auction's terms in plain sentences.

import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { t } from "../lib/text.js";

/** @param {import("../data/types.js").Auction} auction */
export function rules(auction) {
  const { minBid, maxBid, minRaise, extension, maxWinsPerUser, requiredTag } = auction;
  const carries = auction.mode === "carry_over";
  const byEntry = carries
    ? t`On a tie, the earlier bidder wins, even after a raise.`
    : t`On a tie, the earlier bidder wins.`;
  const sentences = [
    auction.pricing === "uniform"
      ? t`Each round's highest bids win one gift each. All pay one price: the best bid that did not win, or else the lowest allowed. The rest comes back.`
      : t`Each round's highest bids win one gift each and pay what they bid.`,
    auction.ties === "first_to_reach" ? t`On a tie, whoever reached that amount first wins.` : byEntry,
    carries
      ? t`A bid that does not win stays in for the next round, and is refunded at the end. It can be raised, but not withdrawn.`
      : t`Everyone gets one bid, which cannot be changed. If it does not win its round, it is refunded.`,
    maxBid ? t`Bids run from ${minBid} to ${maxBid}.` : t`Bids start at ${minBid}.`,
    minRaise > 1 && t`A raise adds at least ${minRaise}.`,
    extension &&
      t`A bid in the last ${duration(extension.windowMs)} that changes the top ${extension.top} adds as much time again, up to ${extension.maxCount} {time|times} a round.`,
    auction.refundOutbid && t`A bid that can no longer win any round is refunded at once.`,
    carries && t`One person can win at most ${maxWinsPerUser} {gift|gifts}.`,
    requiredTag && t`Only bidders with the tag “${requiredTag}” may bid.`,
    auction.allowRecipient && t`You may bid for a gift to someone else.`,
    auction.public && t`Anyone may watch without signing in.`,
  ];
  return h("ul", { class: "rules" }, ...sentences.map((sentence) => sentence && h("li", {}, sentence)));
}
