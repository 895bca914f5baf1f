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
 * @property {number} startsAt
 * @property {number} minBid
 * @property {number | null} maxBid
 * @property {number} minRaise
 * @property {{top: number, windowMs: number, maxCount: number} | null} extension
 * @property {boolean} refundOutbid
 * @property {number} maxWinsPerUser
 * @property {"first_to_enter" | "first_to_reach"} ties
 */

/**
 * @typedef {object} Bid
 * @property {string} auctionId
 * @property {number} paddle
 * @property {number} amount
 * @property {"active" | "won" | "refunded"} status
 * @property {number} version
 * @property {boolean} winning
 * @property {number} [rank]
 * @property {number} [minAmount]
 * @property {number} [serial]
 */

/**
 * @typedef {object} LedgerEntry
 * @property {number} number
 * @property {"DEPOSIT" | "WITHDRAWAL" | "LOCK" | "RELEASE" | "CAPTURE" | "REFUND"} type
 * @property {number} amount
 * @property {number} time
 * @property {string} [auctionId]
 * @property {number} [serial]
 */

/** @typedef {{rank: number, paddle: number, amount: number}} Place */
/** @typedef {Pick<Auction, "version" | "activeBids" | "acceptedBids" | "priceToWin">} Book */
/** @typedef {{available: number, locked: number, spent: number, version: number}} Wallet */
/** @typedef {{auction: Auction, top: Place[], myBid: Bid | null, wallet: Wallet, serverTime: number}} Dashboard */
/** @typedef {{id: string, name: string, imageUrl: string | null, totalGifts: number, soldGifts: number}} Collection */
/** @typedef {{roundNumber: number, gifts: number, winnerCount: number, lowestWinningAmount: number | null}} Round */
/** @typedef {{auctionId: string, collectionId: string, paddle: number, amount: number, serial: number, userId?: string}} Award */
/** @typedef {Record<"deposited" | "withdrawn" | "available" | "locked" | "spent", string>} Totals */
/**
 * @template Item
 * @typedef {{data: Item[], nextCursor: string | null, complete?: boolean}} List
 */

export {};
