//! Requests that change something. A client that gets no answer sometimes tries again, and sometimes gives up.

use std::time::Duration;

use outcry_link::query::*;
use outcry_model::{OwnedBid, terms};
use outcry_types::{
    Amount, AuctionId, Direction, Failure, Id, NewAuction, NewCollection, Payment, Refusal, SequenceKey, Slot,
};
use tokio::time::sleep;

use super::{Attempt, RETRY, Told, Workload, controls::operator, is_indefinite};
use crate::router::Router;

impl Workload {
    pub(super) async fn fund(&self, user: &str) {
        let mut payments = vec![self.new_payment(user, Direction::Deposit, self.world.number(30..200))];
        if self.world.one_in(20) {
            // History indexes a ledger from its 257th entry on, so this user's bids lie on both sides of that.
            self.world.count("path: a ledger grows into its indexes");
            payments.extend((0..self.world.number(240..260)).map(|_| self.new_payment(user, Direction::Deposit, 1)));
        }
        while !self.try_payments(&payments).await {
            sleep(RETRY).await;
        }
    }

    pub(super) async fn pay(&self, user: &str) {
        let world = &self.world;
        let direction = if world.one_in(3) { Direction::Withdrawal } else { Direction::Deposit };
        let mut payment = self.new_payment(user, direction, world.number(1..80));
        if let Some(Attempt { request: old, .. }) = world.pick(&self.told.lock().payments).filter(|_| world.one_in(4)) {
            payment = if world.one_in(3) { Payment { direction, ..old } } else { old };
        }
        // Some ride along again, of which history may have some and memory others.
        let mut payments = vec![payment];
        for _ in 0..world.number(..12) {
            let old = world.pick(&self.told.lock().payments).map(|attempt| attempt.request);
            payments.extend(old.filter(|old| old.user == payments[0].user));
        }
        while !self.try_payments(&payments).await && !world.one_in(3) {
            sleep(RETRY).await;
        }
    }

    pub(super) async fn bid(&self, user: &str, auction: AuctionId) {
        let world = &self.world;
        let is_own = |offer: &OwnedBid| offer.auction == auction && offer.user == user;
        let last = self.told.lock().bids.iter().rfind(|it| is_own(&it.request) && it.outcome.is_ok()).cloned();
        let paddle = last.as_ref().and_then(|last| last.outcome.ok()).map(|accepted| accepted.paddle);
        let mut amount =
            last.filter(|_| !world.one_in(5)).map_or_else(|| 5 * world.number(..7), |it| it.request.amount);
        let pipelined = (0..if world.one_in(4) { 3 } else { 1 }).map(|_| {
            amount = amount.saturating_add_signed([1, 5, 5, 10, 10, -3][world.random().usize(..6)]).max(1);
            OwnedBid {
                auction: if world.one_in(50) { Id::auction(0, 0, Slot::of(user)) } else { auction },
                user: user.into(),
                amount,
                request_id: (!world.one_in(4)).then(|| self.request_id()),
                round: world.one_in(10).then(|| world.random().u32(1..3)),
                paddle: paddle.filter(|_| world.one_in(6)),
                by_bidder: world.one_in(2),
                extras: terms::random_extras(&mut world.random(), &self.users),
            }
        });
        let offers = pipelined.collect();
        self.place(offers).await;
    }

    /// Just in time, just too late, or in between.
    pub(super) async fn bid_at_the_deadline(&self, user: &str, auction: AuctionId) {
        let Some(deadline) = self.read_auction(auction).await.and_then(|auction| auction.round_end) else { return };
        self.bid(user, auction).await;
        let time = deadline + self.world.number(..500) - 300;
        // Under a wrong clock, the deadline may be an hour away.
        sleep(Duration::from_millis(time.saturating_sub(self.world.now()).min(5000))).await;
        self.bid(user, auction).await;
    }

    pub(super) async fn repeat_a_bid(&self) {
        let old = self.world.pick(&self.told.lock().bids);
        if let Some(Attempt { request: offer, .. }) = old {
            let amount = offer.amount + u64::from(self.world.one_in(4));
            self.place(vec![OwnedBid { amount, ..offer }]).await;
        }
    }

    pub(super) async fn create_auction(&self) {
        let world = &self.world;
        let mut collection = world.pick(&self.told.lock().collections).filter(|_| world.one_in(2));
        if collection.is_none() && world.one_in(2) {
            let (name, total_gifts) = (self.request_id(), world.random().u32(3..9));
            let (slot, request_id) = (Slot::of(&name), Some(name.clone()));
            let new = NewCollection { name, total_gifts, image_url: None, description: None, request_id };
            let answer = self.insist(self.shard(slot), CreateCollection { slot, new, actor: operator() }).await;
            let Ok(made) = answer else { panic!("creating a collection gave {answer:?}") };
            self.told.lock().collections.push(made.id);
            collection = Some(made.id);
        }
        let name = self.request_id();
        let terms = terms::random(&mut world.random(), world.now(), collection);
        let terms = NewAuction { name: Some(name.clone()), request_id: Some(name.clone()), ..terms };
        self.told.lock().terms.insert(name.clone(), terms.clone());
        let slot = collection.map_or(Slot::of(&name), Id::slot);
        match self.insist(self.shard(slot), CreateAuction { slot, new: terms.into(), actor: operator() }).await {
            Ok(made) => {
                self.told.lock().auctions.push((name, made.id));
                self.told.lock().open.insert(made.id, made.settings.starts_at);
                if made.settings.starts_at > world.now() && world.one_in(3) {
                    self.edit_terms(made.id).await;
                }
            }
            Err(Failure::Refused(Refusal::CollectionBusy | Refusal::SoldOut)) => {}
            other => world.expect(false, || format!("answers: creating an auction gave {other:?}")),
        }
    }

    pub(super) async fn cancel(&self, auction: AuctionId) {
        if self.call(self.shard(auction.slot()), Cancel { auction, actor: operator() }).await.is_ok() {
            self.told.lock().cancelled.push(auction);
        }
    }

    pub(super) async fn draw_number(&self) {
        let entity_type = if self.world.one_in(2) { "gift" } else { "order" }.into();
        let key = SequenceKey { entity_type, uuid: [self.world.random().u8(..6); 16] };
        let answer = self.call(self.shard(key.slot()), DrawNumber { key: key.clone() }).await;
        if let Ok((number, existing)) = answer {
            self.told.lock().numbers.push((key, number, existing));
        }
    }

    fn new_payment(&self, user: &str, direction: Direction, amount: u64) -> Payment {
        let amount = Amount::new(amount).expect("a small amount");
        Payment { user: user.into(), direction, amount, request_id: self.request_id() }
    }

    /// The payments are one user's. True if they got a definite answer.
    async fn try_payments(&self, payments: &[Payment]) -> bool {
        let (router, user) = (self.router().await, &payments[0].user);
        let first = self.begin(&router, |told| &mut told.payments, payments);
        let outcomes = match router
            .call(self.shard(Slot::of(user)), Pay { payments: payments.into(), actor: "shop".into() })
            .await
        {
            Ok(outcomes) => outcomes,
            Err(Failure::Refused(refusal)) => vec![Err(refusal); payments.len()],
            other => panic!("a payment gave {other:?}"),
        };
        outcomes.iter().flatten().for_each(|paid| self.saw_wallet(user, paid.wallet));
        for (attempt, &outcome) in self.told.lock().payments[first..].iter_mut().zip(&outcomes) {
            (attempt.outcome, attempt.answered_at) = (outcome, self.world.now());
        }
        !outcomes.iter().any(|outcome| outcome.is_err_and(is_indefinite))
    }

    /// The bids are one user's.
    async fn place(&self, mut bids: Vec<OwnedBid>) {
        while !bids.is_empty() {
            let (router, sent_at) = (self.router().await, self.world.now());
            let first = self.begin(&router, |told| &mut told.bids, &bids);
            let answers = router.bid(&bids).await;
            let seqs =
                answers.iter().filter_map(|(outcome, _)| outcome.ok()).filter(|it| !it.duplicate).map(|it| it.seq);
            self.world.expect(seqs.is_sorted(), || format!("order: pipelined bids gave {answers:?}"));
            for ((bid, place), (outcome, answered_at)) in
                std::mem::take(&mut bids).into_iter().zip(first..).zip(answers)
            {
                outcome.inspect(|accepted| self.saw_seq(bid.auction, accepted.seq)).ok();
                let told = &mut *self.told.lock();
                (told.bids[place].outcome, told.bids[place].answered_at) = (outcome, answered_at);
                if outcome == Err(Refusal::AuctionNotActive) {
                    told.open.retain(|&id, &mut starts_at| id != bid.auction || sent_at < starts_at);
                }
                if outcome.is_err_and(is_indefinite) && bid.request_id.is_some() && !self.world.one_in(3) {
                    bids.push(bid);
                }
            }
            if !bids.is_empty() {
                sleep(RETRY).await;
            }
        }
    }

    /// Records attempts before they are made, with no outcome yet, and returns the place of the first.
    fn begin<Request: Clone, Success>(
        &self,
        router: &Router,
        list: impl FnOnce(&mut Told) -> &mut Vec<Attempt<Request, Success>>,
        requests: &[Request],
    ) -> usize {
        let (mut told, now) = (self.told.lock(), self.world.now());
        let list = list(&mut told);
        list.extend(requests.iter().cloned().map(|request| Attempt {
            request,
            outcome: Err(Refusal::OutcomeUnknown),
            router: router.machine,
            read_at: now,
            answered_at: now,
        }));
        list.len() - requests.len()
    }
}
