//! Everything but bids that a router may ask of a shard. Each query is a type that names its answer.

use outcry_types::*;

use crate::{Bookmark, Excerpt, Search};

/// A query, paired with its answer.
pub trait Ask: Into<Query> + Clone + Send + 'static {
    type Answer: Send + 'static;

    /// Wraps the answer for the link.
    fn answer(&self, answer: Self::Answer) -> Answer;

    /// Unwraps it again. Only a faulty peer sends the answer to another query.
    fn read(answer: Answer) -> Result<Self::Answer, Failure>;
}

/// A query that one shard answers. The others are for every shard.
pub trait Routed: Ask {
    fn slot(&self) -> Slot;
}

/// What a query changes, which says what to do when a try may or may not have been done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing: ask again.
    Read,
    /// The same however often it is done: ask again, but never say that nothing was done.
    Repeatable,
    /// Something more each time: do not ask again.
    Once,
}

/// Declares each query: its fields, its answer, its effect, how many items it carries, and its slot if it has one.
macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident $fields:tt -> $answer:ty,
        effect: $effect:expr, items: $items:expr $(, slot: $slot:expr)?;)*) => {
        wire_types! {
            pub enum Query { $($name($name)),* }
            pub enum Answer { $($name($answer)),* }
        }

        impl Query {
            pub fn effect(&self) -> Effect {
                match self { $(Self::$name(query) => queries!(@with query, $name $fields, $effect)),* }
            }

            /// The room that it takes in a router's window.
            pub fn items(&self) -> usize {
                match self { $(Self::$name(query) => queries!(@with query, $name $fields, $items)),* }
            }
        }

        $(
            queries!(@struct $(#[$doc])* $name $fields);

            impl From<$name> for Query {
                fn from(query: $name) -> Self {
                    Self::$name(query)
                }
            }

            impl Ask for $name {
                type Answer = $answer;

                fn answer(&self, answer: $answer) -> Answer {
                    Answer::$name(answer)
                }

                fn read(answer: Answer) -> Result<$answer, Failure> {
                    let Answer::$name(answer) = answer else {
                        tracing::error!(query = stringify!($name), "a shard sent the answer to another query");
                        return Err(Failure::Internal);
                    };
                    Ok(answer)
                }
            }

            $(impl Routed for $name {
                fn slot(&self) -> Slot {
                    queries!(@with self, $name $fields, $slot)
                }
            })?
        )*
    };
    (@struct $(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* }) => {
        wire_types! { $(#[$doc])* pub struct $name { $(pub $field: $type),* } }
    };
    (@with $query:expr, $name:ident { $($field:ident: $type:ty),* }, $value:expr) => {{
        let $name { $($field),* } = $query;
        $(let _ = $field;)*
        $value
    }};
}

// A `limit` is from 1 to `limits::PAGE_ITEMS`, and a list of items holds from 1 to `limits::BATCH_ITEMS`.
queries! {
    /// The payments' users share a shard. Each succeeds or fails alone.
    Pay { payments: Vec<Payment>, actor: String } -> Vec<Result<Paid, Refusal>>,
        effect: Effect::Repeatable, items: payments.len(), slot: Slot::of(&payments[0].user);
    GetWallet { user: String } -> Wallet,
        effect: Effect::Read, items: 1, slot: Slot::of(user);
    /// The user's latest bid there, with their wallet. Pass it to [`GetPositions`].
    GetStake { user: String, auction: AuctionId } -> (Option<Stake>, Wallet),
        effect: Effect::Read, items: 1, slot: Slot::of(user);
    /// Here and in the next two, a cursor is the number of an entry in the user's ledger.
    ListLedger { user: String, after: u64, limit: u32 } -> Page<LedgerEntry, u64>,
        effect: Effect::Read, items: 1, slot: Slot::of(user);
    /// Newest first, from the entry below `before`, or else `offset` entries below the latest.
    ListLedgerBackwards { user: String, before: Option<u64>, offset: u64, limit: u32 } -> Page<LedgerEntry, u64>,
        effect: Effect::Read, items: 1, slot: Slot::of(user);
    /// Oldest first. Pass those without a version to [`GetPositions`].
    ListBids { user: String, after: u64, limit: u32 } -> Page<Stake, u64>,
        effect: Effect::Read, items: 1, slot: Slot::of(user);
    /// Those paid for and those received, oldest first. Ask [`AreGiftsWritten`] first.
    ListGifts { user: String, after: GiftsCursor, limit: u32 } -> Page<Award, GiftsCursor>,
        effect: Effect::Read, items: 1, slot: Slot::of(user);

    /// `slot` is that of the request id, or else any.
    CreateCollection { slot: Slot, new: NewCollection, actor: Actor } -> Collection,
        effect: creation(&new.request_id), items: 1, slot: *slot;
    /// `slot` is the collection's, or else that of the request id, or else any.
    CreateAuction { slot: Slot, new: Box<NewAuction>, actor: Actor } -> Box<Auction>,
        effect: creation(&new.request_id), items: 1, slot: *slot;
    PreviewAuction { slot: Slot, new: Box<NewAuction> } -> Box<Auction>,
        effect: Effect::Read, items: 1, slot: *slot;
    GetCollection { collection: CollectionId } -> Collection,
        effect: Effect::Read, items: 1, slot: collection.slot();
    GetAuction { auction: AuctionId } -> Box<Auction>,
        effect: Effect::Read, items: 1, slot: auction.slot();
    /// What every watcher sees alike.
    GetGlance { auction: AuctionId } -> (Box<Auction>, Tick),
        effect: Effect::Read, items: 1, slot: auction.slot();
    /// Whether the auction will never take a bid again.
    IsOver { auction: AuctionId } -> bool,
        effect: Effect::Read, items: 1, slot: auction.slot();
    /// The first refusal that applies to each bid. Their auctions share a shard.
    RankRefusals { bids: Vec<DeclinedBid> } -> Vec<Refusal>,
        effect: Effect::Read, items: bids.len(), slot: bids[0].bid.auction.slot();
    /// The places below `after`, or else from rank `offset + 1`.
    ListPlaces { auction: AuctionId, after: Option<PlaceCursor>, offset: u64, limit: u32 }
        -> (Vec<Place>, Option<PlaceCursor>),
        effect: Effect::Read, items: 1, slot: auction.slot();
    /// A bid for each stake, in order. They may be in any auctions of the shard of `auction`. If the auction has ended, an active stake comes back without a rank or a
    /// version, and its wallet's shard has the result.
    GetPositions { auction: AuctionId, stakes: Vec<Stake> } -> Vec<Bid>,
        effect: Effect::Read, items: stakes.len(), slot: auction.slot();
    GetDashboard { auction: AuctionId, stake: Option<Stake> } -> Dashboard,
        effect: Effect::Read, items: 1, slot: auction.slot();
    /// From round `after + 1`.
    ListRounds { auction: AuctionId, after: u32, limit: u32 } -> Vec<Round>,
        effect: Effect::Read, items: 1, slot: auction.slot();
    /// From the first serial over `after`. A `bidder` who asks waits for their turn.
    ListWinners { bidder: Option<String>, auction: AuctionId, after: u32, limit: u32 } -> Page<Award, u32>,
        effect: Effect::Read, items: 1, slot: auction.slot();

    Cancel { auction: AuctionId, actor: Actor } -> Box<Auction>,
        effect: Effect::Repeatable, items: 1, slot: auction.slot();
    Pause { auction: AuctionId, actor: Actor } -> Box<Auction>,
        effect: Effect::Repeatable, items: 1, slot: auction.slot();
    Resume { auction: AuctionId, actor: Actor } -> Box<Auction>,
        effect: Effect::Repeatable, items: 1, slot: auction.slot();
    EditAuction { auction: AuctionId, edit: Box<AuctionEdit>, actor: Actor } -> Box<Auction>,
        effect: Effect::Repeatable, items: 1, slot: auction.slot();
    EditCollection { collection: CollectionId, edit: CollectionEdit, actor: Actor } -> Collection,
        effect: Effect::Repeatable, items: 1, slot: collection.slot();
    /// It answers as [`GetPositions`] does.
    Void { stake: Stake, actor: Actor } -> Bid,
        effect: Effect::Repeatable, items: 1, slot: stake.bid.auction.slot();
    Freeze { user: String, void_bids: bool, actor: Actor } -> Wallet,
        effect: Effect::Repeatable, items: 1, slot: Slot::of(user);
    Unfreeze { user: String, actor: Actor } -> Wallet,
        effect: Effect::Repeatable, items: 1, slot: Slot::of(user);
    ChargeBack { chargeback: Chargeback, actor: Actor } -> Paid,
        effect: Effect::Repeatable, items: 1, slot: Slot::of(&chargeback.user);
    FindAward { collection: CollectionId, serial: u32 } -> Box<Award>,
        effect: Effect::Read, items: 1, slot: collection.slot();
    /// The award is an answer to [`FindAward`].
    Revoke { award: Box<Award>, refund: bool, actor: Actor } -> (),
        effect: Effect::Repeatable, items: 1, slot: award.auction.slot();
    /// Answers once the other shards show all that this one has done, and `user` has no bid left to void; or after a
    /// second, if one of them is down. After it, whoever used a control reads its effects.
    AwaitEffects { slot: Slot, user: Option<String> } -> (),
        effect: Effect::Read, items: 1, slot: *slot;

    /// The key's number, and whether it had one already.
    DrawNumber { key: SequenceKey } -> (u64, bool),
        effect: Effect::Repeatable, items: 1, slot: key.slot();

    /// The router has answered all its bids and takes no more, so closes need not wait for it.
    Detach {} -> (),
        effect: Effect::Read, items: 1;
    GetTotals {} -> Totals,
        effect: Effect::Read, items: 1;
    /// By id.
    ListCollections { after: Option<CollectionId>, limit: u32 } -> Vec<Collection>,
        effect: Effect::Read, items: 1;
    /// By id, either way.
    ListAuctions {
        status: Option<Status>, collection: Option<CollectionId>, after: Option<AuctionId>, newest_first: bool, limit: u32
    } -> Vec<Auction>,
        effect: Effect::Read, items: 1;
    /// Those paid from the shard's wallets, in the order of payment.
    ListAwards { after: Bookmark, limit: u32 } -> Excerpt<Award>,
        effect: Effect::Read, items: 1;
    /// The entries of all the shard's wallets, in the order of its journal.
    SearchLedger { search: Search } -> Excerpt<LedgerEntry>,
        effect: Effect::Read, items: 1;
    /// Each with its time.
    SearchEvents { search: Search } -> Excerpt<(Millis, LogEvent)>,
        effect: Effect::Read, items: 1;
    /// Whether history has all that the shard's wallets have given to other users. It may wait, in this user's turn.
    AreGiftsWritten { user: String } -> bool,
        effect: Effect::Read, items: 1;

    // These answer the present state. All that the shard sends on the topic after that is newer. Subscribing twice is
    // one subscription.
    SubscribeAuction { auction: AuctionId } -> Subscribed,
        effect: Effect::Read, items: 1, slot: auction.slot();
    SubscribeUser { user: String } -> Wallet,
        effect: Effect::Read, items: 1, slot: Slot::of(user);
    /// The newest `limits::PAGE_ITEMS` auctions that have not ended.
    SubscribeList {} -> Vec<Auction>,
        effect: Effect::Read, items: 1;
}

wire_types! {
    /// Part of a list that comes from history.
    pub struct Page<Item, Cursor> {
        pub items: Vec<Item>,
        /// `None` at the end of what history holds.
        pub next: Option<Cursor>,
        /// Whether history holds all that the list had when the shard was asked.
        pub complete: bool,
    }

    #[derive(Copy, Default, serde::Serialize, serde::Deserialize)]
    pub struct GiftsCursor {
        /// The number of the capture of the last gift that the user paid for.
        pub entry: u64,
        pub received: Option<AwardPlace>,
    }

    pub struct Dashboard {
        pub auction: Box<Auction>,
        pub top: Vec<Place>,
        pub bid: Option<Bid>,
        pub time: Millis,
    }

    pub struct Subscribed {
        pub auction: Box<Auction>,
        pub tick: Tick,
        /// The next event will have this number plus one.
        pub last_event: u64,
    }
}

fn creation(request_id: &Option<String>) -> Effect {
    if request_id.is_some() { Effect::Repeatable } else { Effect::Once }
}
