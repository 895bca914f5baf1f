// Starting points for a new auction, as the text that they put in its form.

const PLAIN = {
  totalRounds: "3",
  roundLength: "5 min",
  firstRoundLength: "",
  minBid: "1",
  minRaise: "",
  maxWinsPerUser: "",
  extensionTop: "",
  extensionWindow: "",
  extensionCount: "",
};

/** @import { Auction } from "../data/types.js" */

/** @type {(Pick<Auction, "name" | "mode" | "refundOutbid" | "ties"> & {summary: string, texts: typeof PLAIN})[]} */
export const PRESETS = [
  {
    name: "Carry over",
    summary: "Bids can be raised, and stay in from round to round.",
    mode: "carry_over",
    refundOutbid: false,
    ties: "first_to_enter",
    texts: PLAIN,
  },
  {
    name: "Single bid",
    summary: "One bid each. Losers are refunded after every round.",
    mode: "single_bid",
    refundOutbid: false,
    ties: "first_to_enter",
    texts: PLAIN,
  },
  {
    name: "Telegram rules",
    summary: "Carry over, with a long first round, extensions and early refunds.",
    mode: "carry_over",
    refundOutbid: true,
    ties: "first_to_reach",
    texts: {
      ...PLAIN,
      totalRounds: "10",
      firstRoundLength: "1 h",
      minBid: "100",
      extensionTop: "3",
      extensionWindow: "30 s",
      extensionCount: "5",
    },
  },
];
