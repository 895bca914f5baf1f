// An auction's terms in plain sentences.

import { h } from "../lib/dom.js";
import { counted, duration, whole } from "../lib/format.js";

/** @import { Auction } from "../data/types.js" */
/** @typedef {"minBid" | "maxBid" | "minRaise" | "extension" | "refundOutbid" | "maxWinsPerUser" | "ties"} Term */

/** @param {Pick<Auction, "mode"> & Partial<Pick<Auction, Term>>} terms */
export function rules({ mode, minBid = 1, maxBid, minRaise = 1, extension, refundOutbid, maxWinsPerUser = 1, ties }) {
  const carries = mode === "carry_over";
  const sentences = [
    "Each round's highest bids win one gift each and pay what they bid.",
    ties === "first_to_reach"
      ? "On a tie, whoever reached that amount first wins."
      : `On a tie, the earlier bidder wins${carries ? ", even after a raise" : ""}.`,
    carries
      ? "A bid that does not win stays in for the next round, and is refunded at the end. It can be raised, but not withdrawn."
      : "Everyone gets one bid, which cannot be changed. If it does not win its round, it is refunded.",
    `Bids ${maxBid ? `run from ${whole(minBid)} to ${whole(maxBid)}` : `start at ${whole(minBid)}`}.` +
      (minRaise > 1 ? ` A raise adds at least ${whole(minRaise)}.` : ""),
    extension &&
      `A bid in the last ${duration(extension.windowMs)} that changes the top ${whole(extension.top)} adds ` +
        `${duration(extension.windowMs)}, up to ${counted(extension.maxCount, "time")} a round.`,
    refundOutbid && "A bid that can no longer win any round is refunded at once.",
    carries && `One person can win ${maxWinsPerUser > 1 ? `up to ${whole(maxWinsPerUser)} gifts` : "one gift"}.`,
  ];
  return h("ul", { class: "rules" }, ...sentences.map((sentence) => sentence && h("li", {}, sentence)));
}
