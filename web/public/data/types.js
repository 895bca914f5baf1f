// The shapes of the public API, as far as the page reads them. Every amount is below 2^53, so a number holds it exactly.

/**
 * @typedef {object} Auction
 * @property {string} id
 * @property {number} number
 * @property {string} collectionId
 * @property {string} name
 * @property {"carry_over" | "single_bid"} mode
 * @property {"scheduled" | "active" | "finalizing" | "finished" | "cancelled"} status
 * @property {boolean} settling
 * @property {number} version
 * @property {number} roundNumber
 * @property {number} totalRounds
 * @property {number | null} roundStartTs
 * @property {number | null} roundEndTs
 * @property {number} giftsThisRound
 * @property {number} giftsLeft
 * @property {number} totalGifts
 * @property {number} activeBids
 * @property {number} acceptedBids
 * @property {number | null} priceToWin
 * @property {boolean} paused
 * @property {number | null} pausedAt
 * @property {number | null} endedAt
 * @property {number} extensions
 * @property {string} revenue
 * @property {string | null} description
 * @property {number | null} giftsPerRound
 * @property {number | null} roundDurationMs
 * @property {RoundPlan[] | null} rounds
 * @property {number} startsAt
 * @property {number} minBid
 * @property {number | null} maxBid
 * @property {number} minRaise
 * @property {{top: number, windowMs: number, maxCount: number} | null} extension
 * @property {boolean} refundOutbid
 * @property {number} maxWinsPerUser
 * @property {"first_to_enter" | "first_to_reach"} ties
 * @property {"pay_as_bid" | "uniform"} pricing
 * @property {string | null} requiredTag
 * @property {boolean} allowRecipient
 * @property {boolean} public
 * @property {number} outageGraceMs
 */

/**
 * @typedef {object} Bid
 * @property {string} auctionId
 * @property {number} paddle
 * @property {number} amount
 * @property {"active" | "won" | "refunded"} status
 * @property {number} version
 * @property {boolean} winning
 * @property {number} createdAt
 * @property {RefundReason} [reason]
 * @property {number} [rank]
 * @property {boolean} [rankEstimated]
 * @property {number} [minAmount]
 * @property {number} [serial]
 */

/**
 * @typedef {object} LedgerEntry
 * @property {number} number
 * @property {"DEPOSIT" | "WITHDRAWAL" | "LOCK" | "RELEASE" | "CAPTURE" | "REFUND" | "CHARGEBACK" | "REVERSAL"} type
 * @property {number} amount
 * @property {number} time
 * @property {string} [auctionId]
 * @property {number} [serial]
 * @property {RefundReason} [reason]
 * @property {string} [actor]
 */

/**
 * @typedef {object} Award
 * @property {string} id
 * @property {string} auctionId
 * @property {string} collectionId
 * @property {number} paddle
 * @property {number} amount
 * @property {number} serial
 * @property {boolean} revoked
 * @property {string} [userId]
 * @property {string} [recipient]
 * @property {string} [note]
 */

/** @typedef {{rank: number, paddle: number, amount: number, userId?: string}} Place */
/** @typedef {{rank: number, amount: number}} Rung */
/** @typedef {{durationMs: number, gifts: number}} RoundPlan */
/** @typedef {"lost" | "outbid" | "cancelled" | "voided" | "price_difference"} RefundReason */
/** @typedef {"bid" | "outage" | "operator"} ExtensionReason */
/** @typedef {Pick<Auction, "version" | "activeBids" | "acceptedBids" | "priceToWin">} Book */
/** @typedef {{available: number, locked: number, spent: number, debt: number, frozen: boolean, version: number}} Wallet */
/** @typedef {{auction: Auction, top: Place[], ladder?: Rung[], myBid: Bid | null, wallet: Wallet, serverTime: number}} Dashboard */
/** @typedef {{id: string, name: string, imageUrl: string | null, description: string | null, totalGifts: number, soldGifts: number}} Collection */
/** @typedef {{roundNumber: number, gifts: number, winnerCount: number, lowestWinningAmount: number | null, revenue: string}} Round */
/** @typedef {Record<"deposited" | "withdrawn" | "available" | "locked" | "spent" | "debt", string>} Totals */
/**
 * @template Item
 * @typedef {{data: Item[], nextCursor: string | null, complete?: boolean}} List
 */

export {};
