// What to tell someone whose request failed: what happened, and what to do next.

import { ApiError } from "../data/http.js";
import { whole } from "../lib/format.js";
import { InputError } from "../lib/parse.js";

/** @type {Record<string, string>} */
const ADVICE = {
  offline: "The server cannot be reached. Check your connection and try again.",
  outcome_unknown: "No answer came, so this may have gone through. Send it again: it will not count twice.",
  unavailable: "The server is busy and did nothing. Try again in a moment.",
  rate_limited: "That was too many requests at once. Wait a second and try again.",
  internal: "The server ran into a fault. Try again, and tell the operator if it lasts.",
  unauthorized: "Your token is no longer valid. Sign in with a new one.",
  forbidden: "Your token does not allow this. Sign in with one that does.",
  auction_not_found: "There is no such auction. Check the link, or pick one from the list.",
  auction_not_active: "This auction is not running. Pick a live one from the list.",
  round_not_open: "That round has closed. Bid again when the next one opens.",
  already_bid: "This auction takes one bid each, and you have placed yours. Try another auction.",
  already_won: "You have won all that one person may win here. Try another auction.",
  bid_closed: "Your bid had already won or been refunded, so it was not raised. Nothing more was taken.",
  // With a `minAmount` there is more to say.
  bid_too_low: "That is too low, and enough would be over this auction's limit. No bid of yours can be taken now.",
  insufficient_balance: "You do not have that much available. Bid less, or add funds first.",
  collection_not_found: "There is no such collection. Pick another.",
  collection_busy: "That collection already has an auction. Cancel it first, or choose to replace it.",
  sold_out: "The collection does not have that many unsold gifts. Offer fewer, or pick another collection.",
  balance_limit: "That is more than a wallet can hold. Credit less.",
};

/** @param {unknown} error */
export function advice(error) {
  if (error instanceof InputError) return error.message;
  if (!(error instanceof ApiError)) {
    reportError(error);
    return "Something went wrong on this page. Reload it and try again.";
  }
  const { code, minAmount, maxAmount } = error.problem;
  if (minAmount) return `That is too low now. Bid ${whole(minAmount)} or more.`;
  if (maxAmount) return `That is over this auction's limit. Bid ${whole(maxAmount)} or less.`;
  return ADVICE[code] ?? `${error.message}. Correct that and try again.`;
}
