//! Everything but bids that a router may ask of a shard, and the answers.

use outcry_types::*;

use crate::Topic;

wire_types! {
    /// Each variant names its answer. A `limit` is from 1 to `limits::PAGE_ITEMS`.
    pub enum Query {
        // For the shard of `Slot::of(user)`.
        /// `Paid`, in order. At most `limits::BATCH_ITEMS`.
        Pay(Vec<Payment>),
        /// `Wallet`.
        Wallet { user: String },
        /// `Stake`: the user's latest bid there, with their wallet. Pass it to [`Query::Positions`].
        Stake { user: String, auction: AuctionId },
        /// `Ledger`.
        Ledger { user: String, after: LedgerCursor, limit: u32 },
        /// `Bids`, oldest first. Pass the active ones to [`Query::Positions`].
        Bids { user: String, after: LedgerCursor, limit: u32 },
        /// `Gifts`, oldest first.
        Gifts { user: String, after: LedgerCursor, limit: u32 },

        // For the shard of the id's slot.
        /// `Collection`.
        Collection(CollectionId),
        /// `Auction`.
        Auction(AuctionId),
        /// `Auction`. Cancelling twice is harmless.
        Cancel(AuctionId),
        /// `Leaderboard`.
        Leaderboard { auction: AuctionId, offset: u64, limit: u32 },
        /// `Positions`, one for each stake, in order. At most `limits::BATCH_ITEMS`. If the auction has ended, an
        /// active stake comes back without a rank or a version, and its wallet's shard has the result.
        Positions { auction: AuctionId, stakes: Vec<Stake> },
        /// `Dashboard`.
        Dashboard { auction: AuctionId, stake: Option<Stake> },
        /// `Rounds`, from round `after + 1`.
        Rounds { auction: AuctionId, after: u32, limit: u32 },
        /// `Winners`, from the first serial over `after`.
        Winners { auction: AuctionId, after: u32, limit: u32 },

        // For the shard of `slot`: the collection's if one is named, else `Slot::of` the request id, else any.
        /// `Collection`.
        CreateCollection { slot: Slot, new: NewCollection },
        /// `Auction`.
        CreateAuction { slot: Slot, new: Box<NewAuction> },

        /// `Sequence`. For the shard of the key's slot.
        Sequence(SequenceKey),

        // For every shard.
        /// `Totals`.
        Totals,
        /// `Collections`, by id.
        Collections { after: Option<CollectionId>, limit: u32 },
        /// `Auctions`, by id.
        Auctions { status: Option<Status>, collection: Option<CollectionId>, after: Option<AuctionId>, limit: u32 },
        /// `Awards`: those paid from this shard's wallets, which it numbers from 1, starting at `after + 1`.
        Awards { after: u64, limit: u32 },

        /// Answers the present state; all that the shard sends on the topic after that answer is newer. Subscribing
        /// twice is one subscription. For an auction, `Subscribed`; for the list, `Auctions` (the newest
        /// `limits::PAGE_ITEMS` that have not ended); for a user, `Wallet`.
        Subscribe(Topic),
    }

    pub enum Answer {
        Paid(Vec<Result<Paid, Refusal>>),
        Wallet(Wallet),
        Stake { stake: Option<Stake>, wallet: Wallet },
        Ledger(Page<LedgerEntry, LedgerCursor>),
        Bids(Page<Stake, LedgerCursor>),
        Gifts(Page<Award, LedgerCursor>),
        Collection(Collection),
        Auction(Box<Auction>),
        Leaderboard { places: Vec<Place>, active_bids: u64 },
        Positions(Vec<Bid>),
        Dashboard { auction: Box<Auction>, top: Vec<Place>, bid: Option<Bid>, time: Millis },
        Rounds(Vec<Round>),
        Winners(Page<Award, u32>),
        Sequence { number: u64, existing: bool },
        Totals(Totals),
        Collections(Vec<Collection>),
        Auctions(Vec<Auction>),
        Awards { awards: Vec<Award>, complete: bool },
        /// The next event will have number `last_event + 1`.
        Subscribed { auction: Box<Auction>, tick: Tick, last_event: u64 },
    }

    /// Part of a list that comes from history.
    pub struct Page<Item, Cursor> {
        pub items: Vec<Item>,
        /// `None` at the end of what history holds.
        pub next: Option<Cursor>,
        /// Whether history holds all that the list had when the shard was asked.
        pub complete: bool,
    }
}

impl Query {
    /// Whether asking again is safe when the first try may or may not have been done.
    pub fn is_repeatable(&self) -> bool {
        match self {
            Self::CreateCollection { new, .. } => new.request_id.is_some(),
            Self::CreateAuction { new, .. } => new.request_id.is_some(),
            _ => true,
        }
    }
}
