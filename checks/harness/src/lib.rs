//! Engines wired together as a node wires them, with their journals, and with messages delivered only on request.

use outcry_engine::{Engine, Fact, FirstStep, Restoring, SNAPSHOT_FORMAT, Verdict};
pub use outcry_model::OwnedBid;
use outcry_types::*;

pub const START: Millis = 1_800_000_000_000;

pub type Outcome = Result<Accepted, Refusal>;

pub struct Shards {
    pub engines: Vec<Engine>,
    pub journals: Vec<Vec<Vec<u8>>>,
    pub events: Vec<AuctionEvent>,
    /// While set, rounds stay open past their deadlines, as they do while bids are on their way.
    pub holds_closes: bool,
    /// By ticket.
    offers: Vec<(OwnedBid, Option<Outcome>)>,
    waiting: Vec<(usize, Admission)>,
    numbers: u64,
}

pub fn payment(user: &str, direction: Direction, amount: u64, request_id: &str) -> Payment {
    Payment { user: user.into(), direction, amount: Amount::new(amount).unwrap(), request_id: request_id.into() }
}

/// Rounds of one second.
pub fn carry_over(total_gifts: u32, total_rounds: u32) -> NewAuction {
    let (total_gifts, total_rounds) = (Some(total_gifts), Some(total_rounds));
    NewAuction { total_gifts, total_rounds, round_duration_ms: Some(1000), ..NewAuction::default() }
}

impl Shards {
    pub fn new(count: u16) -> Self {
        let mut shards = Self {
            engines: (0..count).map(|shard| Engine::new(shard, count)).collect(),
            journals: vec![Vec::new(); count.into()],
            events: Vec::new(),
            holds_closes: false,
            offers: Vec::new(),
            waiting: Vec::new(),
            numbers: 0,
        };
        shards.set_time(START);
        shards
    }

    /// With an auction, and users who have each deposited `funds`.
    pub fn with_auction(count: u16, terms: &NewAuction, users: &[&str], funds: u64) -> (Self, AuctionId) {
        let mut shards = Self::new(count);
        users.iter().for_each(|user| _ = shards.pay(&payment(user, Direction::Deposit, funds, "funds")).unwrap());
        let auction = shards.create(terms).unwrap();
        (shards, auction)
    }

    pub fn home(&mut self, slot: Slot) -> &mut Engine {
        let shard = slot.shard(self.engines.len() as u16);
        &mut self.engines[usize::from(shard)]
    }

    /// Available, locked and spent.
    pub fn balances(&mut self, user: &str) -> [u64; 3] {
        let Wallet { available, locked, spent, .. } = self.home(Slot::of(user)).wallet(user);
        [available, locked, spent]
    }

    pub fn view(&mut self, auction: AuctionId) -> Auction {
        self.home(auction.slot()).auction(auction).unwrap()
    }

    pub fn position(&mut self, user: &str, auction: AuctionId) -> Option<Bid> {
        let stake = self.home(Slot::of(user)).stake(user, auction)?;
        Some(self.home(auction.slot()).position(stake).unwrap())
    }

    /// The entries of the sealed batches.
    pub fn ledger(&self) -> Vec<LedgerEntry> {
        self.facts().filter_map(|fact| fact.ledger_entry(0, 0)).map(LedgerEntry::into_owned).collect()
    }

    pub fn log(&self) -> Vec<LogEvent> {
        self.facts().filter_map(|fact| fact.log_event(0)).collect()
    }

    /// Those that have been paid for, by serial.
    pub fn awards(&self) -> Vec<Award> {
        let mut awards: Vec<_> = self.ledger().iter().filter_map(LedgerEntry::award).collect();
        awards.sort_by_key(|award| award.gift.serial);
        awards
    }

    /// The user, amount and serial of each.
    pub fn winners(&self) -> Vec<(String, u64, u32)> {
        self.awards().into_iter().map(|award| (award.user, award.amount, award.gift.serial)).collect()
    }

    pub fn pay(&mut self, payment: &Payment) -> Result<Paid, Refusal> {
        self.home(Slot::of(&payment.user)).pay(std::slice::from_ref(payment), "service")[0]
    }

    pub fn create(&mut self, terms: &NewAuction) -> Result<AuctionId, Failure> {
        self.numbers += 1;
        let own_slot = terms.request_id.as_ref().map_or(Slot(self.numbers as u16 - 1), Slot::of);
        let (number, slot) = (self.numbers, terms.collection.map_or(own_slot, Id::slot));
        let created = self.home(slot).create_auction(slot, terms, &"operator".into(), || Some(number));
        self.settle();
        created.map(Option::unwrap)
    }

    pub fn bid(&mut self, offer: OwnedBid) -> Outcome {
        let ticket = self.offer(offer);
        self.settle();
        self.outcome(ticket)
    }

    /// Takes the bid's first step only, and returns its ticket.
    pub fn offer(&mut self, offer: OwnedBid) -> usize {
        self.offer_under(offer, Admission::Open)
    }

    pub fn offer_under(&mut self, offer: OwnedBid, admission: Admission) -> usize {
        self.offers.push((offer, None));
        self.present(self.offers.len() - 1, admission);
        self.offers.len() - 1
    }

    pub fn outcome(&self, ticket: usize) -> Outcome {
        self.offers[ticket].1.expect("an answer")
    }

    /// Moves the clocks, but fires no timer.
    pub fn set_time(&mut self, now: Millis) {
        self.engines.iter_mut().for_each(|engine| engine.set_time(now));
    }

    pub fn pass_time(&mut self, now: Millis) {
        self.set_time(now);
        self.settle();
    }

    /// Works and delivers until there is nothing left to do.
    pub fn settle(&mut self) {
        while self.step() {}
    }

    /// Each shard does one piece of work, commits, and delivers its messages; false if none had any.
    pub fn step(&mut self) -> bool {
        let (count, mut busy) = (self.engines.len(), false);
        for from in 0..count {
            busy |= !self.holds_closes && self.close_due_rounds(from);
            busy |= self.engines[from].work();
            (0..count).for_each(|to| busy |= self.deliver(from, to));
        }
        (0..count).for_each(|shard| self.seal(shard));
        busy
    }

    pub fn close_due_rounds(&mut self, shard: usize) -> bool {
        let due = self.engines[shard].take_due_rounds();
        due.iter().for_each(|&round| self.engines[shard].close(round));
        !due.is_empty()
    }

    pub fn deliver(&mut self, from: usize, to: usize) -> bool {
        let (sender, receiver) = (from as ShardId, to as ShardId);
        let any = self.engines[from].outbox(receiver).backlog() > 0;
        if from == to {
            while self.engines[to].receive_own() {
                self.take_verdicts(to);
            }
        } else if any {
            self.seal(from);
            let parcels: Vec<_> = self.engines[from].outbox(receiver).parcels_from(0).cloned().collect();
            for parcel in parcels {
                self.engines[to].receive(sender, &parcel).unwrap();
                self.take_verdicts(to);
            }
            self.seal(to);
            let applied = self.engines[to].received(sender);
            self.engines[from].acknowledge(receiver, applied);
        }
        any
    }

    /// The shard as its journal alone rebuilds it.
    pub fn replayed(&mut self, shard: usize) -> Engine {
        self.seal_even_if_empty(shard);
        let mut engine = Engine::new(shard as ShardId, self.engines.len() as u16);
        self.journals[shard].iter().for_each(|batch| engine.replay(JOURNAL_FORMAT, batch).unwrap());
        engine
    }

    /// The shard as its snapshot rebuilds it.
    pub fn restored(&mut self, shard: usize) -> Engine {
        self.seal_even_if_empty(shard);
        let mut pages = self.engines[shard].snapshot();
        let mut restoring = Restoring::new(SNAPSHOT_FORMAT, (*pages.next().unwrap()).as_ref()).unwrap().unwrap();
        for table in restoring.tables() {
            while table.lacks_pages() {
                table.restore_page((*pages.next().unwrap()).as_ref()).unwrap();
            }
        }
        assert!(pages.next().is_none());
        restoring.finish()
    }

    fn facts(&self) -> impl Iterator<Item = Fact<'_>> {
        self.journals.iter().flatten().flat_map(|batch| Fact::decode_all(JOURNAL_FORMAT, batch).map(Result::unwrap))
    }

    fn seal(&mut self, shard: usize) {
        if self.engines[shard].unsealed_bytes() > 0 {
            self.seal_even_if_empty(shard);
        }
    }

    fn seal_even_if_empty(&mut self, shard: usize) {
        self.journals[shard].push(self.engines[shard].seal(<[u8]>::to_vec));
        self.events.append(&mut self.engines[shard].events);
    }

    fn present(&mut self, ticket: usize, admission: Admission) {
        let offer = self.offers[ticket].0.clone();
        match self.home(Slot::of(&offer.user)).bid(offer.request(), admission, ticket as u64, true) {
            FirstStep::Sent => {}
            FirstStep::Answered(outcome) => self.offers[ticket].1 = Some(outcome),
            FirstStep::Waits(_, admission) => self.waiting.push((ticket, admission)),
            FirstStep::Repeats(_) => self.waiting.push((ticket, admission)),
            FirstStep::Declined(declined) => {
                self.offers[ticket].1 = Some(Err(self.home(offer.auction.slot()).first_refusal(&declined)));
            }
        }
    }

    fn take_verdicts(&mut self, shard: usize) {
        for Verdict { ticket, outcome, .. } in std::mem::take(&mut self.engines[shard].verdicts) {
            match (ticket, outcome) {
                (Some(ticket), None) => self.waiting.push((ticket as usize, Admission::RAISE)),
                (Some(ticket), outcome) => self.offers[ticket as usize].1 = outcome,
                (None, _) => {}
            }
        }
        self.waiting.sort_by_key(|&(ticket, _)| ticket);
        std::mem::take(&mut self.waiting).into_iter().for_each(|(ticket, admission)| self.present(ticket, admission));
    }
}
