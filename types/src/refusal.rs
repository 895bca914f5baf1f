//! Why a shard did not do what it was asked.

crate::wire_types! {
    /// A refusal leaves every balance as it was.
    #[derive(Copy)]
    pub enum Refusal {
        AuctionNotFound,
        CollectionNotFound,
        AwardNotFound,
        AuctionNotActive,
        /// The bid has a dedication, and the auction takes none.
        RecipientNotAllowed,
        NotEligible,
        AccountFrozen,
        AuctionPaused,
        RoundNotOpen,
        AlreadyBid,
        AlreadyWon,
        /// The bid that it raises is no longer active.
        BidClosed,
        /// `None` if `maxBid` rules out every amount that would be enough.
        BidTooLow { min_amount: Option<u64> },
        BidTooHigh { max_amount: u64 },
        InsufficientBalance,
        CollectionBusy,
        SoldOut,
        BalanceLimit,
        IdempotencyConflict,
        /// The cursor points into a part of a journal that this store does not have.
        CursorGone,
        /// Nothing was done, and trying again may work.
        Unavailable,
        /// Nothing was done: it would be a new wallet, collection or auction, and the node has no room for one.
        NoRoom(Shortage),
        /// It may have been done. Only a router says this, when a shard's answer never came.
        OutcomeUnknown,
    }

    /// What a node has too little of.
    #[derive(Copy)]
    pub enum Shortage {
        Memory,
        Disk,
    }

    pub enum Failure {
        Refused(Refusal),
        /// The request contradicts itself or the rules. The text names the field, as the public API spells it.
        Invalid(String),
        /// Stored data could not be read. The node's log says where.
        Internal,
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
