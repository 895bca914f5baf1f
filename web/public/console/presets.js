// Starting points for a new auction, as what they put in its form.

import { duration, UNITS_MS } from "../lib/format.js";
import { t } from "../lib/text.js";

const PLAIN = {
  totalRounds: "3",
  roundDurationMs: duration(5 * UNITS_MS.minute),
  "rounds[0].durationMs": "",
  minBid: "1",
  "extension.top": "",
  "extension.windowMs": "",
  "extension.maxCount": "",
  refundOutbid: false,
  ties: false,
};

/** @type {Record<string, {name: string, summary: string, values: typeof PLAIN}>} */
export const PRESETS = {
  carry_over: { name: t`Carry over`, summary: t`Bids can be raised, and stay in from round to round.`, values: PLAIN },
  single_bid: { name: t`Single bid`, summary: t`One bid each. Losers are refunded after every round.`, values: PLAIN },
  telegram: {
    name: t`Telegram rules`,
    summary: t`Carry over, with a long first round, extensions and early refunds.`,
    values: {
      ...PLAIN,
      totalRounds: "10",
      "rounds[0].durationMs": duration(UNITS_MS.hour),
      minBid: "100",
      "extension.top": "3",
      "extension.windowMs": duration(30 * UNITS_MS.second),
      "extension.maxCount": "5",
      refundOutbid: true,
      ties: true,
    },
  },
};
