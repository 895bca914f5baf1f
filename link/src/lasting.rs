//! The lists that never end, and whose cursors last: awards, everyone's ledger, and events. Each shard has a part of each.

use outcry_types::{AuctionId, Millis, wire_types};

wire_types! {
    /// How far a reader has come in one shard's part. The default is the start. Consumers keep these for good.
    #[derive(Copy, Default, serde::Serialize, serde::Deserialize)]
    pub struct Bookmark {
        /// The reader has seen nothing of the journal beyond this many batches.
        pub batches: u64,
        /// The low bits of the last one's checksum. A journal that was put back and has grown again has another there.
        pub checksum: u32,
        /// For awards, how many the reader has had. For the others, how many facts of that last batch; 0 if all.
        pub passed: u64,
    }

    /// Which entries or events are wanted.
    #[derive(Copy)]
    pub struct Filter {
        pub from: Millis,
        /// The first time that is not wanted.
        pub to: Millis,
        /// A bit for each kind that is wanted, by its place in its enum.
        pub kinds: u32,
        pub auction: Option<AuctionId>,
    }

    /// A search of one shard's journal.
    #[derive(Copy)]
    pub struct Search {
        pub after: Bookmark,
        /// The `end` of an earlier answer, if what came since is not wanted.
        pub until: Option<Bookmark>,
        pub filter: Filter,
        pub limit: u32,
    }

    /// The next items of one shard's part.
    pub struct Excerpt<Item> {
        /// Each with the bookmark of a reader who stops after it.
        pub items: Vec<(Bookmark, Item)>,
        /// That of a reader who takes them all.
        pub reached: Bookmark,
        /// Where the part ends for now.
        pub end: Bookmark,
        /// False if the shard could not yet say what comes next.
        pub complete: bool,
    }
}

impl Filter {
    pub const ALL: Self = Self { from: 0, to: Millis::MAX, kinds: u32::MAX, auction: None };

    pub fn takes(&self, kind: u8, auction: Option<AuctionId>, time: Millis) -> bool {
        self.kinds >> kind & 1 == 1
            && (self.from..self.to).contains(&time)
            && (self.auction.is_none() || self.auction == auction)
    }
}
