//! Engines and the model take the same random requests, and must give the same answers and show the same state.

mod controls;

use std::collections::BTreeMap;

use fastrand::Rng;
use outcry_engine::Engine;
use outcry_harness::{OwnedBid, START, Shards, payment};
use outcry_model::{Model, terms};
use outcry_types::*;

#[test]
fn random_requests_match_the_model() {
    let mut outcomes = BTreeMap::new();
    for seed in 0..90 {
        let mut twins = Twins::new(seed, [1, 2, 5][seed as usize % 3], 6);
        for _ in 0..200 {
            twins.act();
            if twins.random.u8(..8) == 0 {
                twins.compare();
            }
        }
        twins.finish();
        outcomes.append(&mut twins.outcomes);
    }
    let seen: Vec<_> = outcomes.into_keys().collect();
    let all = "AccountFrozen AlreadyBid AlreadyWon AuctionNotActive AuctionNotFound AuctionPaused BalanceLimit BidClosed \
               BidTooHigh BidTooLow CollectionBusy IdempotencyConflict InsufficientBalance NotEligible \
               RecipientNotAllowed RoundNotOpen SoldOut edited placed prolonged raised repeated revoked voided";
    assert_eq!(seen.join(" "), all);
}

#[test]
fn fifty_rounds_with_a_long_first_one_extensions_and_outbid_refunds_match_the_model() {
    for (seed, shards) in [(1, 1), (2, 4)] {
        let mut twins = Twins::new(seed, shards, 150);
        let round = |number| RoundPlan { duration_ms: if number == 0 { 3_600_000 } else { 300_000 }, gifts: 2 };
        twins.create(&NewAuction {
            rounds: Some((0..50).map(round).collect()),
            extension: Some(Extension { top: 3, window_ms: 30_000, max_count: 4 }),
            refund_outbid: true,
            min_bid: Some(100),
            min_raise: Some(10),
            max_wins_per_user: Some(2),
            ..NewAuction::default()
        });
        let auction = *twins.model.auctions.keys().next().unwrap();
        for user in twins.users.clone() {
            twins.pay(&payment(&user, Direction::Deposit, 20_000, "funds"));
        }
        while twins.model.auctions[&auction].status == Status::Active {
            let (round, now) = (twins.model.auctions[&auction].round, twins.model.now);
            // Half of the way to the deadline at most, so that bids crowd into its last seconds.
            let step_ms =
                if round.number == 1 && now + 60_000 < round.ended_at { 20_000 } else { (round.ended_at - now) / 2 };
            let later = (now + twins.random.u64(..=step_ms.max(8000))).min(round.ended_at);
            twins.pass_time(later);
            let (user, price) = (twins.user(), twins.model.auctions[&auction].price_to_win().unwrap_or(100));
            let amount = if twins.random.u8(..5) == 0 { price } else { twins.random.u64(90..price + 90) };
            twins.bid(OwnedBid::new(auction, &user, amount));
            if twins.model.auctions[&auction].round.number > round.number && round.number % 10 == 1 {
                twins.compare();
            }
        }
        let count = |wanted: fn(&Event) -> bool| twins.shards.events.iter().filter(|it| wanted(&it.event)).count();
        assert_eq!(count(|event| matches!(event, Event::RoundClosed(_))), 50);
        assert!(count(|event| matches!(event, Event::RoundExtended { .. })) > 50);
        let is_early_refund = |bid: &&outcry_model::Bid| bid.status == BidStatus::Refunded && bid.round < Some(50);
        assert!(twins.model.auctions[&auction].bids.iter().filter(is_early_refund).count() > 50);
        twins.finish();
    }
}

struct Twins {
    seed: u64,
    /// The furthest that the clock has been.
    latest: Millis,
    random: Rng,
    shards: Shards,
    model: Model,
    users: Vec<String>,
    offers: Vec<OwnedBid>,
    outcomes: BTreeMap<String, u32>,
}

impl Twins {
    fn new(seed: u64, shards: u16, users: usize) -> Self {
        let mut model = Model::default();
        model.pass_time(START);
        let users = (0..users).map(|user| format!("user \"{user}\" é")).collect();
        let (random, shards) = (Rng::with_seed(seed), Shards::new(shards));
        Self { seed, latest: START, random, shards, model, users, offers: Vec::new(), outcomes: BTreeMap::new() }
    }

    fn act(&mut self) {
        let (user, now, random) = (self.user(), self.model.now, &mut self.random);
        let running =
            self.model.auctions.iter().filter(|(_, it)| matches!(it.status, Status::Scheduled | Status::Active));
        let running: Vec<_> = running.map(|(&id, expected)| (id, expected.round.ended_at)).collect();
        let any = random.choice(self.model.auctions.keys()).copied().unwrap_or_default();
        let (auction, deadline) =
            random.choice(&running).copied().filter(|_| random.u8(..10) > 0).unwrap_or((any, now));
        match if running.is_empty() && random.bool() { 0 } else { random.u8(..100) } {
            0..3 => {
                let collection = random.choice(self.model.collections.keys()).copied().filter(|_| random.bool());
                let terms = terms::random(random, now, collection);
                self.create(&terms);
            }
            3..5 => {
                let (slot, total_gifts) = (Slot(random.u16(..Slot::COUNT)), random.u32(1..12));
                let new = NewCollection {
                    name: "gifts".into(),
                    total_gifts,
                    image_url: None,
                    description: None,
                    request_id: None,
                };
                let id = self.shards.home(slot).create_collection(slot, &new, &"operator".into()).unwrap();
                self.model.collections.insert(id, (total_gifts, Vec::new()));
            }
            5 => self.cancel(auction),
            6..20 => {
                let direction = if random.u8(..4) == 0 { Direction::Withdrawal } else { Direction::Deposit };
                let amount = if random.u8(..30) == 0 { Amount::MAX - 100 } else { 20 * random.u64(1..4) };
                let request_id = random.u8(..12).to_string();
                self.pay(&payment(&user, direction, amount, &request_id));
            }
            20..32 => {
                // Just before a deadline, on it, either side of what counts as an outage, and much later.
                let hour = if random.u8(..4) == 0 { 3_600_000 } else { 0 };
                let times = [deadline - deadline.min(1), deadline, deadline + 1000, deadline + 1001, now + hour];
                let time = if random.bool() { times[random.usize(..5)] } else { now + random.u64(..500) };
                self.shards.holds_closes = random.u8(..4) == 0;
                self.pass_time(time);
            }
            32..38 if !self.offers.is_empty() => {
                let old = self.offers[random.usize(..self.offers.len())].clone();
                let amount = old.amount + u64::from(random.u8(..4) == 0);
                self.bid(OwnedBid { amount, ..old });
            }
            38..44 => {
                let ended_at = now - random.u64(..2) * random.u64(..600);
                let started_at = ended_at - random.u64(..1500);
                self.model.outage(started_at, ended_at);
                self.shards.engines.iter_mut().for_each(|engine| engine.outage(started_at, ended_at));
                self.pass_time(now);
            }
            44 => {
                let to = now - [1, 700, 3_600_000][random.usize(..3)];
                self.model.set_time_back(to);
                self.shards.engines.iter_mut().for_each(|engine| engine.set_time_back(to));
                self.pass_time(to);
            }
            45..53 => self.control(auction, &user),
            kind => {
                let count = if kind < 63 { random.usize(2..7) } else { 1 };
                let bids = (0..count).map(|place| self.random_bid(auction, &user, place)).collect();
                self.bid_together(bids);
            }
        }
    }

    fn random_bid(&mut self, auction: AuctionId, user: &str, place: usize) -> OwnedBid {
        let random = &mut self.random;
        let amount = if random.bool() { 5 * random.u64(1..13) } else { random.u64(1..65) };
        // Now and then, two that are sent together share an id.
        let request_id = random.bool().then(|| format!("bid {} {}", self.offers.len(), place.min(3)));
        let round = (random.u8(..10) == 0).then(|| random.u32(1..4));
        let bids = self.model.auctions.get(&auction).map_or(&[][..], |auction| &auction.bids);
        let latest = bids.iter().rfind(|bid| bid.user == user).map(|bid| bid.paddle);
        let paddle = (random.u8(..6) == 0).then(|| latest.filter(|_| random.u8(..4) > 0).unwrap_or(random.u64(1..4)));
        let (by_bidder, extras) = (random.bool(), terms::random_extras(random, &self.users));
        OwnedBid { auction, user: user.into(), amount, request_id, round, paddle, by_bidder, extras }
    }

    fn user(&mut self) -> String {
        self.random.choice(&self.users).unwrap().clone()
    }

    fn pass_time(&mut self, time: Millis) {
        if self.shards.holds_closes {
            self.model.set_time(time)
        } else {
            self.model.pass_time(time)
        }
        self.shards.pass_time(time);
        self.latest = self.latest.max(time);
    }

    fn pay(&mut self, payment: &Payment) {
        let (paid, expected) = (self.shards.pay(payment), self.model.pay(payment));
        assert_eq!(paid.map(|paid| paid.duplicate), expected, "seed {}: {payment:?}", self.seed);
        self.note(expected.map(|_| "repeated"));
    }

    fn create(&mut self, terms: &NewAuction) {
        let created = self.shards.create(terms);
        let ids = created.clone().map(|id| (id, self.shards.view(id).collection));
        let expected = self.model.create(terms, || ids.unwrap());
        assert_eq!(created.map(drop), expected.map_err(Failure::from), "seed {}: {terms:?}", self.seed);
        self.note(expected.map(|()| "placed"));
    }

    fn cancel(&mut self, auction: AuctionId) {
        assert_eq!(
            self.shards.home(auction.slot()).cancel(auction, &"operator".into()),
            self.model.cancel(auction),
            "seed {}",
            self.seed
        );
        self.shards.settle();
    }

    fn bid(&mut self, bid: OwnedBid) {
        self.bid_together(vec![bid]);
    }

    /// One user's bids, which the model takes one by one.
    fn bid_together(&mut self, bids: Vec<OwnedBid>) {
        let expected: Vec<_> = bids.iter().map(|bid| self.model.bid(bid.request())).collect();
        let tickets: Vec<_> = bids.iter().map(|bid| self.shards.offer(bid.clone())).collect();
        self.shards.settle();
        let (outcomes, user) = (tickets.into_iter().map(|ticket| self.shards.outcome(ticket)), &bids[0].user);
        assert_eq!(outcomes.collect::<Vec<_>>(), expected, "seed {}: {bids:?}", self.seed);
        assert_eq!(self.shards.balances(user), self.model.balances(user), "seed {}", self.seed);
        for outcome in expected {
            self.note(outcome.map(|it| {
                [["placed", "raised"][usize::from(it.seq > it.paddle)], "repeated"][usize::from(it.duplicate)]
            }));
        }
        self.offers.extend(bids);
    }

    fn note(&mut self, outcome: Result<&str, Refusal>) {
        let name = outcome.map_or_else(|refusal| format!("{refusal:?}"), str::to_owned);
        *self.outcomes.entry(name.split(' ').next().unwrap().into()).or_default() += 1;
    }

    fn finish(&mut self) {
        self.model.auctions.keys().copied().collect::<Vec<_>>().into_iter().for_each(|auction| self.cancel(auction));
        self.compare();
        self.compare_ledgers();
        self.compare_logs();
        assert!(self.shards.engines.iter().all(|engine| engine.totals().locked == 0), "seed {}", self.seed);
        let mut last_events = BTreeMap::new();
        for event in &self.shards.events {
            assert_eq!(last_events.insert(event.auction, event.number).unwrap_or(0) + 1, event.number);
        }
    }

    /// Also checks that a shard is rebuilt exactly from its journal and from its snapshot, and goes on with either.
    fn compare(&mut self) {
        let seed = self.seed;
        for (&id, expected) in &self.model.auctions {
            let (view, ranking, round) = (self.shards.view(id), expected.ranking(), expected.round);
            let times = (round.number > 0).then_some((round.started_at, round.ended_at));
            assert_eq!(
                (
                    view.status,
                    view.round,
                    view.total_rounds,
                    view.round_start.zip(view.round_end),
                    view.gifts_this_round
                ),
                (expected.status, round.number, expected.shown_rounds, times, round.gifts),
                "seed {seed}"
            );
            assert_eq!(
                (view.gifts_left, view.active_bids, view.accepted_bids, view.price_to_win, view.settling),
                (expected.gifts_left, ranking.len() as u64, expected.seq, expected.price_to_win(), false),
                "seed {seed}"
            );
            assert_eq!(
                (view.paused_at, view.extensions, view.revenue, view.ended_at),
                (expected.paused_at, expected.extensions, expected.revenue(), expected.over_at),
                "seed {seed}"
            );
            let engine = self.shards.home(id.slot());
            assert_eq!(engine.closed_rounds(id).unwrap(), expected.closed_rounds, "seed {seed}");
            assert_eq!(engine.collection(view.collection).unwrap().sold_gifts, self.model.sold(view.collection));
            let places = (1..).zip(&ranking).map(|(rank, bid)| Place {
                rank,
                paddle: bid.paddle,
                amount: bid.amount,
                user: bid.user.clone(),
            });
            assert_eq!(engine.leaderboard(id, None, 0, 1000).unwrap().0, places.collect::<Vec<_>>(), "seed {seed}");
            for user in &self.users {
                let latest = expected.bids.iter().rfind(|bid| bid.user == *user);
                let Some(shown) = self.shards.position(user, id) else {
                    assert!(
                        latest.is_none() || expected.ended_at.is_some_and(|time| time + 3_600_000 <= self.latest),
                        "seed {seed}"
                    );
                    continue;
                };
                let (bid, rank) = (latest.unwrap(), (1..).zip(&ranking).find(|it| it.1.user == *user).map(|it| it.0));
                let winning = bid.serial.is_some() || rank.is_some_and(|rank| rank <= round.gifts.into());
                assert_eq!(
                    (shown.paddle, shown.amount, shown.status, shown.round, shown.serial, shown.rank, shown.winning),
                    (bid.paddle, bid.amount, bid.status, bid.round.unwrap_or(round.number), bid.serial, rank, winning),
                    "seed {seed}"
                );
                assert_eq!(shown.reason, bid.reason, "seed {seed}");
            }
        }
        for user in &self.users {
            assert_eq!(self.shards.balances(user), self.model.balances(user), "seed {seed}");
            let Wallet { debt, frozen, .. } = self.shards.home(Slot::of(user)).wallet(user);
            assert_eq!((debt, frozen), (self.model.debt(user), self.model.frozen.contains(user)), "seed {seed}");
        }

        let shard = self.random.usize(..self.shards.engines.len());
        let mut rebuilt = if self.random.bool() { self.shards.replayed(shard) } else { self.shards.restored(shard) };
        assert_eq!(self.describe(&mut rebuilt), {
            std::mem::swap(&mut rebuilt, &mut self.shards.engines[shard]);
            self.describe(&mut rebuilt)
        });
    }

    fn describe(&self, engine: &mut Engine) -> String {
        let auctions = engine.auctions(None, None, None, false, usize::MAX).unwrap();
        let books: Vec<_> = auctions.iter().map(|it| (engine.top(it.id), engine.last_event(it.id))).collect();
        let stakes = |user| self.model.auctions.keys().map(|&id| engine.stake(user, id)).collect::<Vec<_>>();
        let wallets: Vec<_> = self.users.iter().map(|user| (engine.wallet(user), stakes(user))).collect();
        let post: Vec<_> =
            (0..engine.shards()).map(|peer| (engine.outbox(peer).count(), engine.received(peer))).collect();
        let rest = (
            engine.now(),
            engine.next_work_time(),
            engine.next_round_end(),
            engine.totals(),
            engine.gauges(),
            engine.captures(),
        );
        format!("seed {}: {auctions:?} {books:?} {wallets:?} {post:?} {rest:?}", self.seed)
    }

    /// A refused bid may leave a lock and its release, bids that are sent together share their locks, and auctions
    /// that close together may settle in any order.
    fn compare_ledgers(&self) {
        let mut numbers = BTreeMap::new();
        let entries = self.shards.ledger().into_iter().map(|entry| {
            assert_eq!(numbers.insert(entry.user.clone(), entry.number).unwrap_or(0) + 1, entry.number);
            (entry.user, entry.kind, entry.amount, entry.auction)
        });
        assert_eq!(net_locks(entries), net_locks(self.model.ledger.iter().cloned()), "seed {}", self.seed);
    }
}

/// The kind and amount of each, by user and auction.
type Entries = BTreeMap<(String, Option<AuctionId>), Vec<(EntryKind, u64)>>;

/// The entries, with each run of locks and releases as one lock, and each run of chargebacks as one.
fn net_locks(entries: impl Iterator<Item = (String, EntryKind, u64, Option<AuctionId>)>) -> Entries {
    let mut lists = Entries::new();
    for (user, kind, amount, auction) in entries {
        let list = lists.entry((user, auction)).or_default();
        match (list.last_mut(), kind) {
            (Some((EntryKind::Lock, locked)), EntryKind::Lock) => *locked += amount,
            (Some((EntryKind::Chargeback, taken)), EntryKind::Chargeback) => *taken += amount,
            (Some((EntryKind::Lock, locked)), EntryKind::Release) => *locked -= amount,
            _ => list.push((kind, amount)),
        }
        list.pop_if(|&mut (_, amount)| amount == 0);
    }
    lists.retain(|_, list| !list.is_empty());
    lists
}
