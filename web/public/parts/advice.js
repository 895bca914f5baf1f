// What to tell someone whose request failed: what happened, and what to do next.

import { ApiError } from "../data/http.js";
import { duration } from "../lib/format.js";
import { InputError } from "../lib/parse.js";
import { t } from "../lib/text.js";

/** @returns {Record<string, string>} */
const adviceByCode = () => ({
  offline: t`The server cannot be reached. Check your connection and try again.`,
  outcome_unknown: t`No answer came, so this may have gone through. Send it again: it will not count twice.`,
  unavailable: t`The server is busy and did nothing. Try again in a moment.`,
  rate_limited: t`That was too many requests at once. Wait a second and try again.`,
  internal: t`The server ran into a fault. Try again, and tell the operator if it lasts.`,
  unauthorized: t`Your token has expired or is not for this server. Sign in with a new one.`,
  forbidden: t`Your token does not allow this. Sign in with one that does.`,
  auction_not_found: t`There is no such auction. Check the link, or pick one from the list.`,
  auction_not_active: t`This auction is not running. Pick a live one from the list.`,
  auction_paused: t`Bidding is paused. The clock stands still until it goes on.`,
  account_frozen: t`This wallet is frozen, so it cannot bid or withdraw.`,
  not_eligible: t`This auction is for invited bidders. Ask the operator for access.`,
  round_not_open: t`That round has closed. Bid again when the next one opens.`,
  already_bid: t`This auction takes one bid each, and you have placed yours. Try another auction.`,
  already_won: t`You have won all that one person may win here. Try another auction.`,
  bid_closed: t`Your bid had already won or been refunded, so it was not raised. Nothing more was taken.`,
  // With a `minAmount` there is more to say.
  bid_too_low: t`That is too low, and enough would be over this auction's limit. No bid of yours can be taken now.`,
  insufficient_balance: t`The wallet does not have that much available.`,
  collection_not_found: t`There is no such collection. Pick another.`,
  collection_busy: t`That collection already has an auction. Cancel it first, or choose to replace it.`,
  sold_out: t`The collection does not have that many unsold gifts. Offer fewer, or pick another collection.`,
  balance_limit: t`That is more than a wallet can hold.`,
});

/**
 * The fields that refusals are about, where their message does not say.
 * @type {Record<string, string>}
 */
const FIELDS = {
  collection_not_found: "collectionId",
  collection_busy: "collectionId",
  sold_out: "totalGifts",
  balance_limit: "amount",
};

/** @param {unknown} error */
export function advice(error) {
  if (error instanceof InputError) return error.message;
  if (!(error instanceof ApiError)) {
    reportError(error);
    return t`Something went wrong on this page. Reload it and try again.`;
  }
  const { code, minAmount, maxAmount } = error.problem;
  if (minAmount) return t`That is too low now. Bid ${minAmount} or more.`;
  if (maxAmount) return t`That is over this auction's limit. Bid ${maxAmount} or less.`;
  return adviceByCode()[code] ?? t`The server refused this: ${error.message}`;
}

/**
 * The field of the request that a refusal is about, and what is wrong with it in a form's words and units.
 * @param {unknown} error
 * @returns {{name: string, message: string} | undefined}
 */
export function fieldAdvice(error) {
  if (!(error instanceof ApiError)) return undefined;
  if (error.code in FIELDS) return { name: FIELDS[error.code], message: advice(error) };
  const [, name, fault] = /^([\w.[\]]+): (.*)/s.exec(error.message) ?? [];
  return error.code === "invalid_request" && name ? { name, message: reworded(name, fault) } : undefined;
}

/**
 * @param {string} name
 * @param {string} fault As the server words it.
 */
function reworded(name, fault) {
  const [first, second, third] = fault.match(/\d+/g)?.map(Number) ?? [];
  /** @type {[RegExp, () => string][]} */
  const wordings = [
    [
      /whole number from/,
      () =>
        name.endsWith("Ms")
          ? t`Enter a time from ${duration(first)} to ${duration(second)}`
          : t`Enter a number from ${first} to ${second}.`,
    ],
    [/bytes/, () => t`Shorten this to ${second ?? first} {byte|bytes}. Letters outside English take two or more each.`],
    [/control characters/, () => t`Take out the tabs and other invisible characters.`],
    [/^makes \d+ gifts/, () => t`That makes ${first} {gift|gifts}, and the most is ${third}.`],
    [/^makes \d+ rounds/, () => t`That makes ${first} {round|rounds}, and the most is ${third}.`],
    [/more than maxBid/, () => t`This must not be more than the highest bid.`],
    [/refundOutbid|uniform/, () => t`One price for all winners cannot go together with early refunds.`],
    [/cannot be null/, () => t`Fill this in.`],
    [/must be later/, () => t`The round has been extended meanwhile. Open this again.`],
    [/over 30 days/, () => t`A round must end within 30 days.`],
    [/no round is open/, () => t`No round is open`],
    [/http or https/, () => t`Enter an address that starts with https://.`],
  ];
  return wordings.find(([pattern]) => pattern.test(fault))?.[1]() ?? t`The server does not take this value.`;
}
