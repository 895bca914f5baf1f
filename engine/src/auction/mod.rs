//! The auctions' side: collections, rounds, books and settlement.

mod ageing;
mod bidding;
mod catalog;
mod controls;
mod dedications;
mod edits;
mod restores;
mod revocations;
mod rounds;
mod settings;
mod settle;
mod shelf;
mod time;
mod views;

use std::collections::VecDeque;

use outcry_types::{AuctionId, CollectionId, Millis, Placed, RefundReason, Round, RoundResult, Settings, Status, Ties};
use serde::{Deserialize, Serialize};

pub(crate) use catalog::Catalog;
pub use rounds::DueRound;

use crate::{
    book::{Book, Key},
    stored,
    table::{Name, Names, Packed, Paged, Table, row},
};

#[derive(Serialize, Deserialize)]
struct Auction {
    id: AuctionId,
    number: u64,
    collection: CollectionId,
    #[serde(with = "stored")]
    settings: Settings,
    #[serde(with = "stored")]
    status: Status,
    cancelled: bool,
    version: u64,
    /// How many events it has had.
    events: u64,
    /// The latest round that has started. Its number is 0 before the first.
    #[serde(with = "stored")]
    round: Round,
    round_open: bool,
    /// How often bids have extended the open round.
    extensions: u32,
    outages: time::Outages,
    paused_at: Option<Millis>,
    /// The last deadline that an operator set.
    prolonged_to: Option<Millis>,
    ended_at: Option<Millis>,
    /// That of its closed rounds.
    revenue: u128,
    #[serde(with = "stored")]
    closed_rounds: Vec<Round>,
    first_serial: u32,
    gifts_left: u32,
    /// The last `seq` given.
    accepted: u64,
    /// `None` once every bid has been settled for good.
    bids: Option<Box<Bids>>,
}

/// Every bid that the auction has accepted, in paddle order.
#[derive(Default, Serialize, Deserialize)]
struct Bids {
    rows: Paged<BidRow>,
    names: Names,
    dedications: dedications::Dedications,
    /// Under `first_to_reach`. Otherwise a bid's order in the book is its row.
    reached: Option<Reached>,
    /// The rows before this one are out of the book: those that are still [`ACTIVE`] are owed a refund.
    closed_rows: u32,
    /// The rows before this one have been sent any refund that they were owed.
    refunded_rows: u32,
    /// Captures and refunds that are owed and not yet sent.
    owed: u64,
    /// Closes and cancellations that some wallet does not show yet, oldest first.
    settling: VecDeque<Settling>,
    /// For each shard, how many messages it must acknowledge to have every settlement sent so far.
    settlement_marks: Vec<u64>,
    #[serde(skip)]
    book: Book,
    /// The latest bids since the last tick.
    #[serde(skip)]
    placed: VecDeque<Placed>,
}

/// The order in which bids reached their amounts. Each accepted bid or raise takes the next.
#[derive(Default, Serialize, Deserialize)]
struct Reached {
    order_by_row: Paged<Packed<4>>,
    row_by_order: Paged<Packed<4>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Settling {
    /// `None` for a cancellation.
    #[serde(with = "stored")]
    result: Option<RoundResult>,
    /// The winners' rows, by serial. Those whose capture has been sent are dropped from the front as they are passed.
    winners: VecDeque<u32>,
    /// The refunds of the rows before this one are part of it.
    closed_rows: u32,
    /// `settlement_marks` as they were when the last of it had been sent.
    #[serde(skip)]
    marks: Option<Vec<u64>>,
}

row! {
    struct BidRow {
        amount: Packed<7>,
        paddle: Packed<6>,
        name: Name,
        stake: Packed<4>,
        /// Zero unless it won.
        serial: Packed<3>,
        /// The shard of the bidder's wallet.
        home: u8,
        state: u8,
    }
}

const ACTIVE: u8 = 0;
/// It won, and its capture is still to be sent.
const OWED_CAPTURE: u8 = 1;
const CAPTURED: u8 = 2;
/// And up: this plus its [`RefundReason`].
const REFUNDED: u8 = 3;

impl Auction {
    fn new(id: AuctionId, number: u64, collection: CollectionId, settings: Settings, first_serial: u32) -> Self {
        Self {
            id,
            number,
            collection,
            status: Status::Scheduled,
            cancelled: false,
            version: 0,
            events: 0,
            round: Round::default(),
            round_open: false,
            extensions: 0,
            outages: Default::default(),
            paused_at: None,
            prolonged_to: None,
            ended_at: None,
            revenue: 0,
            closed_rounds: Vec::new(),
            first_serial,
            gifts_left: settings.total_gifts,
            accepted: 0,
            bids: Some(Bids::new(settings.ties)),
            settings,
        }
    }

    /// When it next starts or closes a round by the clock.
    #[inline]
    fn deadline(&self) -> Option<Millis> {
        match self.status {
            _ if self.paused_at.is_some() => None,
            Status::Scheduled => Some(self.settings.starts_at),
            _ => self.round_open.then_some(self.round.ended_at),
        }
    }

    fn is_running(&self) -> bool {
        matches!(self.status, Status::Scheduled | Status::Active)
    }

    /// Only an auction that has ended has none.
    #[inline]
    fn bids(&mut self) -> &mut Bids {
        self.bids.as_mut().expect("an auction that has not ended")
    }
}

impl Bids {
    fn new(ties: Ties) -> Box<Self> {
        Box::new(Self { reached: (ties == Ties::FirstToReach).then(Default::default), ..Self::default() })
    }

    /// Why a bid that is out of the book, and did not win, gets its money back.
    #[inline]
    fn refund_reason(&self, row: u32) -> RefundReason {
        if let Some(reason) = self.rows[row].state.checked_sub(REFUNDED) {
            return RefundReason::ALL[usize::from(reason)];
        }
        let cause = self.settling.iter().find(|settling| row < settling.closed_rows).expect("a refund that is owed");
        if cause.result.is_some() { RefundReason::Lost } else { RefundReason::Cancelled }
    }

    #[inline]
    fn is_in_book(&self, row: u32) -> bool {
        row >= self.closed_rows && self.rows.get(row).is_some_and(|bid| bid.state == ACTIVE)
    }

    #[inline]
    fn key(&self, row: u32) -> Key {
        let order = self.reached.as_ref().map_or(row, |reached| reached.order_by_row[row].small());
        Key { amount: self.rows[row].amount.get(), order }
    }

    #[inline]
    fn row(&self, key: Key) -> u32 {
        self.reached.as_ref().map_or(key.order, |reached| reached.row_by_order[key.order].small())
    }

    /// The key that the bid in `row` gets if it is placed or raised now.
    #[inline]
    fn next_key(&self, row: u32, amount: u64) -> Key {
        Key { amount, order: self.reached.as_ref().map_or(row, |reached| reached.row_by_order.next_row()) }
    }

    /// Puts a bid that was just placed or raised into the book.
    #[inline(always)]
    fn enter(&mut self, row: u32, amount: u64) {
        self.book.insert(self.next_key(row, amount));
        if let Some(Reached { order_by_row, row_by_order }) = &mut self.reached {
            let order = Packed::new(row_by_order.push(Packed::new(row)));
            if row == order_by_row.next_row() {
                order_by_row.push(order);
            }
            order_by_row[row] = order;
        }
    }

    fn tables(&mut self) -> impl Iterator<Item = &mut dyn Table> {
        let reached =
            self.reached.iter_mut().flat_map(|it| [&mut it.order_by_row as &mut dyn Table, &mut it.row_by_order]);
        [&mut self.rows as &mut dyn Table, &mut self.names.bytes]
            .into_iter()
            .chain(self.dedications.tables())
            .chain(reached)
    }

    fn rank(&mut self, row: u32) -> usize {
        self.book.rank(self.key(row))
    }

    /// Empties the book, and owes each of its bids a refund. This takes no time however many there are.
    fn close_book(&mut self) {
        self.owed += std::mem::take(&mut self.book).len() as u64;
        self.closed_rows = self.rows.next_row();
    }
}
