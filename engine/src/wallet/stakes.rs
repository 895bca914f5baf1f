//! What this shard's users have at stake in one auction, and the request ids of their accepted bids.

use outcry_types::{
    Acceptance, Accepted, Admission, AuctionId, Bid, BidStatus, Ending, Extras, ForwardedBid, Millis, Offer,
    RefundReason, Stake, limits,
};
use serde::{Deserialize, Serialize};

use crate::{
    stored,
    table::{Digests, Index, Packed, Paged, Table, row},
};

pub(super) type RequestDigest = [u8; 8];

/// The digest of no request id.
pub(super) const NO_REQUEST: RequestDigest = [0; 8];

/// What a repeat of a bid must match.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Terms {
    pub total: u64,
    /// Its digest, or zero if there is none.
    dedication: u32,
}

/// Past every serial.
const REFUNDED: u32 = limits::GIFTS + 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stakes {
    pub rows: Paged<StakeRow>,
    #[serde(skip)]
    pub index: Index,
    receipts: Paged<Receipt>,
    #[serde(skip)]
    receipt_index: Index,
    /// For each accepted request that had a dedication, the digest of that.
    dedications: Digests,
    /// How many bids await their verdicts.
    pub pending: u64,
    pub any_accepted: bool,
    /// Whether the auction has ended.
    pub closed: bool,
}

row! {
    /// One user's latest bid.
    pub(super) struct StakeRow {
        /// The request that placed it, until another is accepted. Most users bid once, and so need no [`Receipt`].
        request: RequestDigest,
        pub wallet: Packed<4>,
        row: Packed<4>,
        amount: Packed<7>,
        /// Zero until a bid is accepted.
        paddle: Packed<5>,
        created_at: Packed<6>,
        /// The low byte of the number of the entry that opened it, which orders the bids of one millisecond.
        pub lock: u8,
        placed_round: Packed<2>,
        /// Zero while the bid is active.
        ended_round: Packed<2>,
        /// Its serial if it won, or [`REFUNDED`] plus the reason; else zero.
        result: Packed<3>,
        wins: Packed<3>,
        pending: u8,
    }
}

row! {
    /// The answer to an accepted request.
    struct Receipt {
        request: RequestDigest,
        stake: Packed<4>,
        amount: Packed<7>,
        seq: Packed<5>,
        paddle: Packed<5>,
        round: Packed<2>,
    }
}

impl Terms {
    #[inline]
    pub fn of(offer: Offer, extras: Option<&Extras>) -> Self {
        let dedication = extras.map(|extras| &extras.dedication).filter(|dedication| dedication.is_used());
        Self { total: offer.amount.get(), dedication: dedication.map_or(0, stored::dedication_digest) }
    }
}

impl Stakes {
    #[inline]
    pub fn find(&self, wallet: u32) -> Option<u32> {
        self.index.find(self.index.hash(wallet), |row| self.rows[row].wallet.small() == wallet)
    }

    /// What an accepted request said, and its answer.
    #[inline]
    pub fn first_answer(&self, stake: u32, request: RequestDigest) -> Option<(Terms, Accepted)> {
        let receipt =
            Some(self.rows[stake].placing_receipt(stake)).filter(|own| own.request == request).or_else(|| {
                let is_match = |row| self.receipts[row].request == request && self.receipts[row].stake.small() == stake;
                Some(self.receipts[self.receipt_index.find(self.receipt_hash(stake, request), is_match)?])
            })?;
        let (seq, paddle, round) = (receipt.seq.get(), receipt.paddle.get(), receipt.round.small());
        let dedication = self.dedications.get(dedication_key(stake, request)).unwrap_or(0) as u32;
        Some((Terms { total: receipt.amount.get(), dedication }, Accepted { seq, paddle, round, duplicate: true }))
    }

    /// Counts a bid that awaits its verdict. The stake is made if it is the next.
    #[inline]
    pub fn add_pending(&mut self, stake: u32, wallet: u32) -> &StakeRow {
        if stake == self.rows.next_row() {
            self.rows.push(StakeRow { wallet: Packed::new(wallet), ..StakeRow::default() });
            self.index.insert(self.index.hash(wallet), stake);
        }
        self.pending += 1;
        let row = &mut self.rows[stake];
        assert!(row.wallet.small() == wallet, "a stake is one user's");
        row.pending += 1;
        row
    }

    /// The verdict has come.
    #[inline]
    pub fn remove_pending(&mut self, stake: u32) -> &StakeRow {
        self.pending -= 1;
        let row = &mut self.rows[stake];
        row.pending -= 1;
        row
    }

    #[inline]
    pub fn accept(
        &mut self,
        stake: u32,
        Terms { total: amount, dedication }: Terms,
        request: RequestDigest,
        (sent_at, lock): (Millis, u8),
        acceptance: Acceptance,
    ) {
        if dedication > 0 && request != NO_REQUEST {
            self.dedications.insert(dedication_key(stake, request), dedication.into());
        }
        let Acceptance { row, seq, paddle, round } = acceptance;
        self.any_accepted = true;
        let old = self.rows[stake];
        self.keep(old.placing_receipt(stake));
        let (amount, round) = (Packed::new(amount), Packed::new(round));
        self.rows[stake] = if seq == paddle {
            assert_eq!(old.held(), 0, "one active bid for each user and auction");
            StakeRow {
                request,
                row: Packed::new(row),
                amount,
                paddle: Packed::new(paddle),
                created_at: Packed::new(sent_at),
                lock,
                placed_round: round,
                ended_round: Packed::default(),
                result: Packed::default(),
                ..old
            }
        } else {
            let (stake, seq) = (Packed::new(stake), Packed::new(seq));
            self.keep(Receipt { request, stake, amount, seq, paddle: old.paddle, round });
            StakeRow { request: NO_REQUEST, amount, ..old }
        };
    }

    #[inline]
    pub fn warm_receipt(&self, stake: u32, request: RequestDigest) {
        self.receipt_index.warm(self.receipt_hash(stake, request));
    }

    #[inline]
    fn receipt_hash(&self, stake: u32, request: RequestDigest) -> u32 {
        self.receipt_index.hash(receipt_key(stake, request))
    }

    pub fn tables(&mut self) -> [&mut dyn Table; 3] {
        [&mut self.rows, &mut self.receipts, &mut self.dedications.rows]
    }

    pub fn reindex(&mut self) {
        self.dedications.reindex();
        self.index.rebuild(self.rows.iter().map(|(_, row)| row.wallet.small()));
        self.receipt_index.rebuild(self.receipts.iter().map(|(_, row)| receipt_key(row.stake.small(), row.request)));
    }

    #[inline]
    fn keep(&mut self, receipt: Receipt) {
        if receipt.request != NO_REQUEST {
            let row = self.receipts.push(receipt);
            self.receipt_index.insert(self.receipt_hash(receipt.stake.small(), receipt.request), row);
        }
    }
}

impl StakeRow {
    /// The money that is locked for the active bid.
    #[inline]
    pub fn held(&self) -> u64 {
        if self.ended_round.get() == 0 { self.amount.get() } else { 0 }
    }

    pub fn paddle(&self) -> u64 {
        self.paddle.get()
    }

    /// How many of the user's bids await their verdicts.
    pub fn pending(&self) -> usize {
        self.pending.into()
    }

    /// Whether the offer is meant to raise a bid that is not active.
    #[inline]
    pub fn raises_closed_bid(&self, offer: Offer, admission: Admission) -> bool {
        let won_round = self.serial().map(|_| self.ended_round.small());
        match (offer.paddle, admission, won_round) {
            (Some(paddle), ..) => paddle.get() != self.paddle() || self.held() == 0,
            (None, Admission::BeforeCloseOf { round }, Some(won)) => won >= round && offer.round <= Some(won),
            _ => false,
        }
    }

    /// A bid that has to wait here was made before any close that the stake has yet to hear of.
    pub fn admission_after_waiting(&self, admission: Admission) -> Admission {
        let unheard = self.ended_round.small() + 1;
        match admission {
            Admission::Open => Admission::BeforeCloseOf { round: unheard },
            Admission::BeforeCloseOf { round } => Admission::BeforeCloseOf { round: round.min(unheard) },
            Admission::Over => admission,
        }
    }

    #[inline]
    pub fn forward(&self, auction: AuctionId, offer: Offer) -> ForwardedBid {
        let held_row = (self.held() > 0).then(|| self.row.small());
        ForwardedBid { auction, offer, held_row, has_bid: self.paddle() > 0, wins: self.wins.small() }
    }

    #[inline]
    pub fn end(&mut self, amount: u64, ending: Ending) {
        assert!(amount > 0 && self.held() == amount && ending.round > 0, "a bid ends once, for what is held");
        self.ended_round = Packed::new(ending.round);
        if let Some(gift) = ending.gift {
            self.result = Packed::new(gift.serial);
            self.wins = Packed::new(self.wins.get() + 1);
        } else if let Some(reason) = ending.reason {
            self.result = Packed::new(REFUNDED + reason as u32);
        }
    }

    /// `None` if no bid was ever accepted.
    pub fn view(&self, auction: AuctionId) -> Option<Stake> {
        let serial = self.serial();
        let (status, round) = match (self.ended_round.small(), serial) {
            (0, _) => (BidStatus::Active, self.placed_round.small()),
            (round, Some(_)) => (BidStatus::Won, round),
            (round, None) => (BidStatus::Refunded, round),
        };
        let bid = Bid {
            auction,
            paddle: self.paddle(),
            amount: self.amount.get(),
            status,
            round,
            created_at: self.created_at.get(),
            version: 0,
            rank: None,
            order: None,
            min_amount: None,
            serial,
            reason: self.result.small().checked_sub(REFUNDED).map(|reason| RefundReason::ALL[reason as usize]),
            winning: serial.is_some(),
        };
        (bid.paddle > 0).then_some(Stake { bid, row: self.row.small() })
    }

    #[inline]
    fn serial(&self) -> Option<u32> {
        Some(self.result.small()).filter(|serial| (1..REFUNDED).contains(serial))
    }

    #[inline]
    fn placing_receipt(&self, stake: u32) -> Receipt {
        let Self { request, amount, paddle, placed_round: round, .. } = *self;
        Receipt { request, stake: Packed::new(stake), amount, seq: paddle, paddle, round }
    }
}

/// Receipts name their stake, so this needs no scope.
pub(super) fn request_digest(request_id: &str) -> RequestDigest {
    stored::short(stored::digest(0, request_id.as_bytes()))
}

fn dedication_key(stake: u32, request: RequestDigest) -> [u8; 16] {
    (u128::from(stake) << 64 | u128::from(u64::from_le_bytes(request))).to_le_bytes()
}

fn receipt_key(stake: u32, request: RequestDigest) -> (u64, u32) {
    (u64::from_le_bytes(request), stake)
}
