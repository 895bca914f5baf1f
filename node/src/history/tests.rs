//! The writers and the readers together, on journals that are written here fact by fact.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use outcry_engine::{Fact, fact::Entry};
use outcry_link::{Bookmark, Filter, Search, local::LocalTransport};
use outcry_store::{
    EmbeddedStore, HistoryMark, Index, IndexRange, LedgerStep, LocalCoordinator, Owner, ShardChoice, StoreError,
    batch::Tip,
};
use outcry_types::{Acceptance, Amount, AuctionId, Ending, EntryKind, Gift, Id, Millis, Offer, Slot};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::{
    awards,
    follower::Follower,
    ledgers::{self, LONGEST_LAG, UNINDEXED_ENTRIES},
    progress::Progress,
    reader::{Ledger, Reader},
    summaries::{List, Summarizer},
};
use crate::{
    burst::{Backlog, CALM},
    clock::Clock,
    context::{Config, Context, Parts},
    runtimes::Runtimes,
};

const START: Millis = 1_000_000;
const ACCEPTED: Fact = Fact::BidAccepted { peer: 0, acceptance: Acceptance { row: 0, seq: 1, paddle: 1, round: 1 } };

/// One shard with one wallet.
struct Shard {
    context: Arc<Context>,
    progress: Arc<Progress>,
    now: Arc<AtomicU64>,
    tip: Tip,
    entries: u64,
    _directory: TempDir,
}

#[tokio::test]
async fn in_a_burst_awards_are_written_at_once_and_ledgers_wait_for_a_limited_time() {
    let mut shard = Shard::new();
    let mut backlog = Backlog::new(shard.context.burst.clone());
    backlog.set(1_000_000);
    let _writers = shard.write_history();
    shard.win(auction(1)).await;
    shard.progress.awards.until(|position| position == 1).await;
    let awards = shard.reader().awards(1, 0, 10).await.unwrap();
    assert_eq!((awards.items.len(), awards.complete), (1, true));

    tokio::time::sleep(5 * CALM).await;
    let ledger = shard.reader().ledger(&shard.ledger(), 0, 10).await.unwrap();
    assert_eq!((ledger.items.len(), ledger.complete), (0, false));
    shard.now.fetch_add(LONGEST_LAG.as_millis() as Millis, Relaxed);
    shard.progress.ledgers.until(|written| written.position == 1).await;
}

#[tokio::test]
async fn the_writer_of_awards_reads_no_batch_that_holds_none() {
    let mut shard = Shard::new();
    let _awards = spawn(awards::write(shard.context.clone(), 0, shard.progress.clone()));
    for number in 1..=2 {
        shard.win(auction(number)).await;
        let end = shard.tip.position;
        shard.progress.awards.until(|position| position >= end).await;
        shard.append(b"\xff is no fact", false).await;
    }
    assert_eq!(shard.reader().awards(2, 0, 10).await.unwrap().items.len(), 2);
}

#[tokio::test]
async fn a_forgotten_bid_is_unknown_until_history_has_it() {
    let mut shard = Shard::new();
    // One bid before the indexes begin, and one in them.
    shard.win(auction(1)).await;
    shard.deposit(UNINDEXED_ENTRIES).await;
    shard.win(auction(2)).await;
    for number in [1, 2] {
        assert_eq!(shard.reader().old_bid(&shard.ledger(), auction(number), number.into()).await.unwrap(), None);
    }
    let writers = shard.write_history();
    shard.progress.ledgers.until(|written| written.position == 3).await;
    drop(writers);

    // It does not matter that history lacks the user's latest entries.
    shard.deposit(1).await;
    for (number, serial) in [(1, Some(1)), (2, Some(2)), (3, None)] {
        let known = shard.reader().old_bid(&shard.ledger(), auction(number), 2).await.unwrap().unwrap();
        assert_eq!(known.and_then(|stake| stake.bid.serial), serial);
    }
}

#[tokio::test]
async fn only_accepted_bids_are_indexed_wherever_a_step_or_a_writer_ends() {
    let mut shard = Shard::new();
    shard.deposit(UNINDEXED_ENTRIES).await;
    // In auction 1 a bid is refused. In 2 the first of two is, and its lock passes to the second. In 3 both are.
    let facts = [
        shard.sent(auction(1), 10, 10),
        shard.sent(auction(2), 10, 10),
        shard.sent(auction(2), 5, 15),
        shard.sent(auction(3), 10, 10),
        shard.sent(auction(3), 5, 15),
        Fact::BidReleased { entry: shard.entry(10), auction: auction(1), total: 10 },
        Fact::BidReleased { entry: shard.entry(0), auction: auction(2), total: 10 },
        ACCEPTED,
        Fact::BidReleased { entry: shard.entry(0), auction: auction(3), total: 10 },
        Fact::BidReleased { entry: shard.entry(15), auction: auction(3), total: 15 },
    ];
    for fact in facts {
        shard.commit([fact], false).await;
        let (_writers, end) = (shard.write_history(), shard.tip.position);
        shard.progress.ledgers.until(|written| written.position == end).await;
    }
    let range = IndexRange { index: Index::Bids, numbers: 1..1000, newest_first: false, limit: 10 };
    let locks = shard.context.store.indexed(&shard.ledger().owner, range).await.unwrap();
    assert_eq!(Vec::from_iter(locks.iter().map(|lock| (lock.auction, lock.amount))), [(Some(auction(2)), 10)]);
    assert_eq!(shard.progress.ledgers.get().indexed, shard.tip.position);
}

#[tokio::test]
async fn the_lag_grows_while_the_first_step_keeps_failing() {
    let shard = Shard::new();
    // The store lacks this batch, so every step fails.
    let progress = Progress::new(Tip { position: 1, checksum: 0 });
    let lag = Arc::new(AtomicU64::new(0));
    let mut follower = Follower::new(shard.context.clone(), 0, metrics::Gauge::from_arc(lag.clone()));
    for seconds in [0.0, 400.0, 800.0] {
        assert!(matches!(ledgers::follow(&mut follower, &progress).await, Err(StoreError::Damaged(_))));
        assert_eq!(f64::from_bits(lag.load(Relaxed)), seconds);
        shard.now.fetch_add(400_000, Relaxed);
    }
}

#[tokio::test]
async fn a_search_reads_only_the_spans_that_may_hold_what_it_wants() {
    // The clock steps back before the last of these. Every other span holds a batch that cannot be read.
    let locks = [(40, auction(1), START), (1030, auction(2), START + 10), (1100, auction(1), START + 5)];
    let (mut shard, mut summarizer, mut step) = (Shard::new(), Summarizer::default(), LedgerStep::default());
    for position in 0..1152 {
        let mut bytes = Vec::new();
        if let Some(&(_, auction, time)) = locks.iter().find(|lock| lock.0 == position) {
            [Fact::Time(time), shard.sent(auction, position, position)].iter().for_each(|fact| fact.encode(&mut bytes));
            summarizer.add(List::Ledger, EntryKind::Lock as u8, Some(auction), time);
        } else if locks.iter().all(|lock| lock.0 / 32 != position / 32) {
            bytes.extend(b"\xff is no fact");
            summarizer.add(List::Ledger, EntryKind::Deposit as u8, None, START - 1);
        }
        summarizer.end_batch(position, &mut step.summaries);
        shard.append(&bytes, false).await;
    }
    step.mark = HistoryMark { tip: shard.tip, state: Vec::new() };
    shard.context.store.write_ledgers(0, step).await.unwrap();

    let search = |filter| Search { after: Bookmark::default(), until: None, filter, limit: 10 };
    for (filter, amounts) in [
        (Filter { kinds: 1 << EntryKind::Lock as u8, ..Filter::ALL }, &[40, 1030, 1100][..]),
        (Filter { auction: Some(auction(1)), ..Filter::ALL }, &[40, 1100]),
        (Filter { auction: Some(auction(3)), ..Filter::ALL }, &[]),
        (Filter { from: START + 1, to: START + 10, ..Filter::ALL }, &[1100]),
    ] {
        let found = shard.reader().all_entries(search(filter)).await.unwrap();
        assert_eq!(Vec::from_iter(found.items.iter().map(|(_, entry)| entry.amount)), amounts);
        assert_eq!(found.reached, found.end);
    }
    assert!(matches!(shard.reader().all_entries(search(Filter::ALL)).await, Err(StoreError::Damaged(_))));
}

impl Shard {
    fn new() -> Self {
        let (directory, now) = (TempDir::new().unwrap(), Arc::new(AtomicU64::new(START)));
        let told = now.clone();
        let parts = Parts {
            archiving: None,
            store: Arc::new(EmbeddedStore::open(directory.path(), ShardChoice::Exactly(1)).unwrap()),
            coordinator: Arc::new(LocalCoordinator::default()),
            transport: Arc::new(LocalTransport::default()),
            clock: Clock(Arc::new(move || told.load(Relaxed))),
            runtimes: Runtimes::current(),
            shortages: Default::default(),
        };
        let (context, tip) = (Context::new(Config::new("node".into(), true, 0), parts), Tip::default());
        Self { context, progress: Arc::new(Progress::new(tip)), now, tip, entries: 0, _directory: directory }
    }

    fn write_history(&self) -> [AbortOnDropHandle<()>; 2] {
        [
            spawn(awards::write(self.context.clone(), 0, self.progress.clone())),
            spawn(ledgers::write(self.context.clone(), 0, self.progress.clone())),
        ]
    }

    fn reader(&self) -> Reader {
        Reader::new(self.context.clone(), self.progress.clone(), 0, Default::default())
    }

    fn ledger(&self) -> Ledger {
        Ledger { owner: Owner { shard: 0, wallet: 0, user: "amy".into() }, last: self.entries }
    }

    fn entry(&mut self, amount: u64) -> Entry<'static> {
        self.entries += u64::from(amount > 0);
        Entry { wallet: 0, user: "amy", number: self.entries, amount }
    }

    fn sent(&mut self, auction: AuctionId, locked: u64, total: u64) -> Fact<'static> {
        let offer = Offer { amount: Amount::new(total).unwrap(), round: None, paddle: None, by_bidder: false };
        Fact::BidSent { entry: self.entry(locked), auction, stake: 0, offer, request_id: None, extras: None }
    }

    async fn deposit(&mut self, times: u64) {
        let deposits: Vec<_> =
            (0..times).map(|_| Fact::Deposited { entry: self.entry(1), request_id: "r", actor: None }).collect();
        self.commit(deposits, false).await;
    }

    /// The auction's index is also the gift's serial, and the count of messages received.
    async fn win(&mut self, auction: AuctionId) {
        let gift = Some(Gift { collection: Id::default(), serial: auction.index(), restore: 0 });
        let ending = Ending { paddle: 1, round: 1, version: 1, gift, reason: None };
        let sent = self.sent(auction, 10, 10);
        let ended = Fact::BidEnded { entry: self.entry(10), auction, stake: 0, ending, sale: None };
        self.commit([sent, ACCEPTED, ended, Fact::Received { peer: 0, count: auction.index().into() }], true).await;
    }

    async fn commit(&mut self, facts: impl IntoIterator<Item = Fact<'static>>, has_awards: bool) {
        let mut bytes = Vec::new();
        [Fact::Time(START)].into_iter().chain(facts).for_each(|fact| fact.encode(&mut bytes));
        self.append(&bytes, has_awards).await;
    }

    async fn append(&mut self, facts: &[u8], has_awards: bool) {
        self.context.store.append(0, self.tip.position, self.tip.seal(0, facts)).await.unwrap();
        self.progress.committed(self.tip, has_awards);
    }
}

fn auction(index: u32) -> AuctionId {
    Id::auction(START, index, Slot(0))
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
