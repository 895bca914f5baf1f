//! What the clients do, and the record of all that they were told.

mod controls;
mod lasting;
mod reads;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outcry_link::query::*;
use outcry_model::OwnedBid;
use outcry_types::{
    Accepted, AuctionId, Award, Bid, Chargeback, CollectionId, Failure, LedgerEntry, LogEvent, Millis, Mode,
    NewAuction, Paid, Payment, Refusal, SequenceKey, ShardId, Slot, Status, Wallet,
};
use parking_lot::Mutex;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

pub use self::lasting::Consumer;
use crate::{
    outside::Outside,
    router::{Feed, Router},
    world::World,
};

const RETRY: Duration = Duration::from_millis(50);
/// Shards then hold nothing of the bids in an auction that has ended, and only history knows them.
const FORGOTTEN_AFTER_MS: Millis = 3_600_000;
const POLL: Duration = Duration::from_millis(500);

pub struct Workload {
    world: Arc<World>,
    outside: Arc<Outside>,
    users: Vec<String>,
    told: Mutex<Told>,
}

/// One try of a request.
#[derive(Debug, Clone)]
pub struct Attempt<Request, Success> {
    pub request: Request,
    pub outcome: Result<Success, Refusal>,
    /// The machine of the router that read it.
    pub router: usize,
    pub read_at: Millis,
    pub answered_at: Millis,
}

/// Every attempt, with its outcome.
#[derive(Default)]
pub struct Told {
    pub payments: Vec<Attempt<Payment, Paid>>,
    pub bids: Vec<Attempt<OwnedBid, Accepted>>,
    pub numbers: Vec<(SequenceKey, u64, bool)>,
    /// By the auction's name, which is unique.
    pub terms: BTreeMap<String, NewAuction>,
    pub auctions: Vec<(String, AuctionId)>,
    /// Those that were acknowledged.
    pub chargebacks: Vec<Chargeback>,
    pub cancelled: Vec<AuctionId>,
    pub wallets: Vec<(String, Wallet)>,
    pub ledgers: Vec<(String, Vec<LedgerEntry>)>,
    pub awards: Vec<Consumer<Award>>,
    pub entries: Vec<Consumer<LedgerEntry>>,
    pub events: Vec<Consumer<(Millis, LogEvent)>>,
    /// These are read once every auction has ended.
    pub winners: BTreeMap<AuctionId, Vec<Award>>,
    pub bid_lists: BTreeMap<String, Vec<Bid>>,
    pub gift_lists: BTreeMap<String, Vec<Award>>,
    pub latest_bids: Vec<(AuctionId, String, Option<Bid>)>,
    pub feed: Feed,
    collections: Vec<CollectionId>,
    /// The auctions that are not known to be over, with their starts, and how many more are being created.
    open: BTreeMap<AuctionId, Millis>,
    creating: usize,
    /// The highest that any client has seen: no later read may show less.
    wallet_versions: BTreeMap<String, u64>,
    seqs: BTreeMap<AuctionId, u64>,
    /// The users who may have been frozen.
    restricted: BTreeSet<String>,
    request_ids: u64,
}

impl Workload {
    pub fn new(outside: &Arc<Outside>) -> Arc<Self> {
        let world = outside.world.clone();
        let users = (0..world.plan.users).map(|user| format!("u{user}-{}", world.number(..100))).collect();
        Arc::new(Self { world, outside: outside.clone(), users, told: Mutex::default() })
    }

    pub fn told(&self) -> Told {
        Told { feed: std::mem::take(&mut self.outside.feed.lock()), ..std::mem::take(&mut self.told.lock()) }
    }

    /// Works through the storm, waits for every auction to end, and reads the results.
    pub async fn run(self: &Arc<Self>) {
        let (world, mut tasks) = (&self.world, JoinSet::new());
        let storm_ms = world.plan.storm.as_millis() as u64;
        // The first user has no wallet until a payment comes by chance.
        for user in 1..self.users.len() {
            let this = self.clone();
            tasks.spawn(async move { this.fund(&this.users[user]).await });
        }

        let mut time = Instant::now();
        for _ in 0..world.plan.operations {
            // Operations come in bursts, so that they meet each other in queues and commits.
            if world.one_in(3) {
                time = world.calm_from - world.millis(..storm_ms - 800);
            }
            let (this, time) = (self.clone(), time + world.millis(..=world.plan.latency_ms));
            tasks.spawn(async move {
                sleep_until(time).await;
                this.operate().await;
            });
        }
        tasks.join_all().await;
        sleep_until(world.calm_from).await;
        let auctions = self.wait_for_the_end().await;
        self.read_results(&auctions).await;
        if world.one_in(10) {
            world.leap(FORGOTTEN_AFTER_MS);
            self.read_stakes(&auctions).await;
        }
    }

    async fn operate(&self) {
        let user = &self.users[self.world.random().usize(..self.users.len())];
        if self.needs_auction() {
            self.create_auction().await;
            self.told.lock().creating -= 1;
        }
        let auction = self.some_auction();
        match (self.world.number(..108), auction) {
            (0..40, Some(auction)) => self.bid(user, auction).await,
            (40..52, Some(auction)) => self.bid_at_the_deadline(user, auction).await,
            (52..56, _) => self.repeat_a_bid().await,
            (56..60, Some(auction)) => _ = self.read_auction(auction).await,
            (60..64, Some(auction)) => self.subscribe(user, auction).await,
            (64..65, Some(auction)) => self.cancel(auction).await,
            (65..72, _) => self.draw_number().await,
            (72..75, _) => self.read_ledger(user).await,
            (75..81, _) => self.consume_some(self.shard(Slot::of(user)), auction).await,
            (81..88, _) => self.read_wallet(user).await,
            (100.., Some(auction)) => self.control(user, auction).await,
            _ => {
                self.pay(user).await;
                self.read_wallet(user).await;
            }
        }
    }

    /// Returns every auction, once all have ended and no money is locked.
    async fn wait_for_the_end(&self) -> Vec<AuctionId> {
        loop {
            let (mut auctions, mut is_over) = (Vec::new(), true);
            for shard in 0..self.world.plan.shards {
                let list =
                    ListAuctions { status: None, collection: None, after: None, newest_first: false, limit: 1000 };
                let Ok(some) = self.insist(shard, list).await else { panic!("a list of auctions") };
                auctions.extend(some);
            }
            for auction in auctions.iter().filter(|it| !matches!(it.status, Status::Finished | Status::Cancelled)) {
                is_over = false;
                if auction.paused_at.is_some() {
                    self.resume(auction.id).await;
                }
                // Without bidders, this kind would run on to the limit on rounds.
                if auction.settings.mode == Mode::SingleBid && auction.settings.last_round > auction.total_rounds {
                    self.cancel(auction.id).await;
                }
            }
            for shard in (0..self.world.plan.shards).filter(|_| is_over).collect::<Vec<_>>() {
                is_over &= matches!(self.insist(shard, GetTotals {}).await, Ok(it) if it.locked == 0);
            }
            if is_over {
                return auctions.iter().map(|auction| auction.id).collect();
            }
            sleep(POLL).await;
        }
    }

    /// Repeats a request until it gets a definite answer.
    async fn insist<Q: Ask>(&self, shard: ShardId, query: Q) -> Result<Q::Answer, Failure> {
        loop {
            match self.call(shard, query.clone()).await {
                Err(Failure::Refused(refusal)) if is_indefinite(refusal) => sleep(RETRY).await,
                definite => return definite,
            }
        }
    }

    async fn call<Q: Ask>(&self, shard: ShardId, query: Q) -> Result<Q::Answer, Failure> {
        self.router().await.call(shard, query).await
    }

    /// Any that reads requests at this moment.
    async fn router(&self) -> Arc<Router> {
        loop {
            let machine = self.world.pick(self.outside.routers()).filter(|machine| machine.frozen_until().is_none());
            if let Some(router) = machine.and_then(|machine| self.outside.process(&machine)?.router()) {
                return router;
            }
            sleep(RETRY).await;
        }
    }

    /// If so, the caller creates it.
    fn needs_auction(&self) -> bool {
        let told = &mut *self.told.lock();
        let needs = told.open.len() + told.creating < self.world.plan.auctions_at_once || self.world.one_in(100);
        told.creating += usize::from(needs);
        needs
    }

    /// Mostly one that is open.
    fn some_auction(&self) -> Option<AuctionId> {
        let told = self.told.lock();
        let open = self.world.random().choice(told.open.keys()).copied();
        open.filter(|_| !self.world.one_in(12)).or_else(|| self.world.random().choice(&told.auctions).map(|it| it.1))
    }

    fn shard(&self, slot: Slot) -> ShardId {
        slot.shard(self.world.plan.shards)
    }

    fn request_id(&self) -> String {
        let count = &mut self.told.lock().request_ids;
        *count += 1;
        format!("r{count}")
    }
}

fn is_indefinite(refusal: Refusal) -> bool {
    matches!(refusal, Refusal::Unavailable | Refusal::OutcomeUnknown)
}
