//! What each bidder may ask of a router: requests, input, answers and stored refusals. Services have no budget.

use std::{convert::Infallible, sync::Arc, time::Duration};

use outcry_api::{ApiError, Code};
use outcry_types::{BidRequest, Extras};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::time::Instant;

use crate::upstream::Delivery;

/// What a frame or a request costs as input, in bytes, besides any that it is long.
pub const MESSAGE_COST: usize = 4 << 10;
/// Explaining what is wrong with a message is far more work than taking a bid, and an honest client sends none.
pub const MALFORMED_COST: usize = 20 * MESSAGE_COST;

/// A bidder who is forgotten starts again with a full budget. The cache forgets the quietest first.
const REMEMBERED_BIDDERS: usize = 100_000;
/// Requests, input and answers may be spent this far ahead.
const BURST: Duration = Duration::from_secs(2);
/// For each request that a bidder may make: room for its fragments, pings and unsubscribes, or for a head full of cookies.
const INPUT_BYTES_PER_REQUEST: u64 = 4 * MESSAGE_COST as u64;
/// The same for answers: a page of a thousand places.
const ANSWER_BYTES_PER_REQUEST: u64 = 64 << 10;
/// Input and answers are sized for at least this many requests a second, since a lower rate makes no page smaller.
const LEAST_SIZED_RATE: u64 = 50;
/// A debt of input or answers is forgiven past this, so that a client that has been mended soon works again.
const LONGEST_DEBT: Duration = Duration::from_secs(10);

/// What one refusal adds to the journal and to history, if its user id and request id together are short.
const REFUSAL_BYTES: usize = 493;
const SHORT_IDS_BYTES: usize = 64;
/// About how many facts and ledger rows repeat a refused bid's ids.
const COPIES_OF_IDS: usize = 5;
/// More than a person loses in the hottest finish.
const REFUSALS_AT_ONCE: u32 = 1000;
/// 10 MB a day.
const TIME_PER_REFUSAL_BYTE: Duration = Duration::from_micros(8640);

pub struct Budgets {
    requests_per_second: u32,
    bidders: Cache<String, Arc<Budget>>,
}

/// One bidder's, shared by all their connections; or that of one connection's requests without a token.
pub struct Budget(Mutex<Buckets>);

/// What a request asks for, as far as budgets go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    /// A bid, which is the only change that a bidder can make.
    Bid,
    /// A `GET` or a subscription. Large answers hold back only these, and so never a bid.
    Read,
}

struct Buckets {
    requests: Bucket,
    input: Bucket,
    answers: Bucket,
    refusals: Bucket,
}

/// A token bucket as one number, the time at which it is full again: the generic cell rate algorithm.
struct Bucket {
    time_per_unit: Duration,
    burst: Duration,
    full_at: Instant,
}

impl Budgets {
    pub fn new(requests_per_second: u32) -> Self {
        Self { requests_per_second, bidders: Cache::new(REMEMBERED_BIDDERS) }
    }

    pub fn of(&self, bidder: &str) -> Arc<Budget> {
        let Ok(budget) = self.bidders.get_or_insert_with(bidder, || Ok::<_, Infallible>(Arc::new(self.fresh())));
        budget
    }

    /// A full budget that belongs to no bidder.
    pub fn fresh(&self) -> Budget {
        let (rate, full_at) = (u64::from(self.requests_per_second), Instant::now());
        let per_second = |units: u64| {
            let time_per_unit = Duration::from_nanos(1_000_000_000_u64.checked_div(units).unwrap_or(0));
            Bucket { time_per_unit, burst: BURST, full_at }
        };
        let burst = TIME_PER_REFUSAL_BYTE * REFUSAL_BYTES as u32 * REFUSALS_AT_ONCE;
        Budget(Mutex::new(Buckets {
            requests: per_second(rate),
            input: per_second(rate.max(LEAST_SIZED_RATE) * INPUT_BYTES_PER_REQUEST),
            answers: per_second(rate.max(LEAST_SIZED_RATE) * ANSWER_BYTES_PER_REQUEST),
            refusals: Bucket { time_per_unit: TIME_PER_REFUSAL_BYTE, burst, full_at },
        }))
    }
}

impl Budget {
    /// Spends one request, or says at once why not.
    pub fn admit(&self, kind: RequestKind, now: Instant) -> Result<(), ApiError> {
        let mut buckets = self.0.lock();
        match kind {
            _ if !buckets.requests.has(1, now) => Err(Code::RateLimited.into()),
            RequestKind::Bid if !buckets.refusals.has(REFUSAL_BYTES, now) => {
                Err(Code::RateLimited.because("Too many of your bids were refused; try again in a few seconds"))
            }
            RequestKind::Read if !buckets.answers.has(0, now) => {
                Err(Code::RateLimited.because("Too many large answers; try again shortly"))
            }
            RequestKind::Bid | RequestKind::Read => {
                buckets.requests.spend(1, now);
                Ok(())
            }
        }
    }

    /// Pays for input that has been handled. If that leaves a debt, returns the time until which no more is to be read.
    pub fn charge_input(&self, bytes: usize, now: Instant) -> Option<Instant> {
        let input = &mut self.0.lock().input;
        input.borrow(bytes, now);
        (!input.has(0, now)).then(|| input.full_at - input.burst)
    }

    /// Whether input is in debt.
    pub fn is_paused(&self, now: Instant) -> bool {
        !self.0.lock().input.has(0, now)
    }

    /// Pays for the answer to a [`RequestKind::Read`].
    pub fn charge_answer(&self, bytes: usize, now: Instant) {
        self.0.lock().answers.borrow(bytes, now);
    }

    /// Pays for the bids among these whose refusal was stored.
    pub fn charge_refusals(&self, deliveries: &[Delivery], now: Instant) {
        deliveries.iter().flat_map(Delivery::stored_refusals).for_each(|bid| self.charge_refusal(&bid, now));
    }

    fn charge_refusal(&self, bid: &BidRequest<'_>, now: Instant) {
        let id_bytes = bid.user.len() + bid.request_id.map_or(0, str::len);
        let more_bytes = id_bytes.saturating_sub(SHORT_IDS_BYTES) * COPIES_OF_IDS + bid.extras.map_or(0, Extras::bytes);
        self.0.lock().refusals.spend(REFUSAL_BYTES + more_bytes, now);
    }
}

impl Bucket {
    fn has(&self, units: usize, now: Instant) -> bool {
        self.full_after(units, now) <= now + self.burst
    }

    fn spend(&mut self, units: usize, now: Instant) {
        self.full_at = self.full_after(units, now);
    }

    fn borrow(&mut self, units: usize, now: Instant) {
        self.full_at = self.full_after(units, now).min(now + self.burst + LONGEST_DEBT);
    }

    fn full_after(&self, units: usize, now: Instant) -> Instant {
        self.full_at.max(now) + self.time_per_unit * u32::try_from(units).unwrap_or(u32::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 3600);

    fn bid(request_id: &str) -> BidRequest<'_> {
        BidRequest {
            extras: None,
            auction: Default::default(),
            user: "amy",
            request_id: Some(request_id),
            offer: outcry_types::Amount::new(1).unwrap().into(),
        }
    }

    /// How many bids are let in, and then refused, one every 20 ms for `length`.
    fn refusals(budget: &Budget, request_id: &str, start: Instant, length: Duration) -> usize {
        let times = (0..length.as_millis() as u64).step_by(20).map(|ms| start + Duration::from_millis(ms));
        let admitted = times.filter(|&now| budget.admit(RequestKind::Bid, now).is_ok());
        admitted.inspect(|&now| budget.charge_refusal(&bid(request_id), now)).count()
    }

    #[tokio::test(start_paused = true)]
    async fn each_bidder_gets_a_burst_and_then_the_rate() {
        let (budgets, start) = (Budgets::new(50), Instant::now());
        let admitted = |user, after_ms| {
            let now = start + Duration::from_millis(after_ms);
            (0..1000).filter(|_| budgets.of(user).admit(RequestKind::Bid, now).is_ok()).count()
        };
        assert_eq!([admitted("amy", 0), admitted("zed", 0)], [100, 100]);
        assert_eq!([admitted("amy", 1000), admitted("amy", 60_000)], [50, 100]);
        let unlimited = Budgets::new(0).fresh();
        assert!((0..1000).all(|_| unlimited.admit(RequestKind::Bid, start).is_ok()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_at_the_full_rate_with_large_heads_is_never_paused() {
        let (budget, start) = (Budgets::new(50).fresh(), Instant::now());
        let times = [start; 100].into_iter().chain((1..5000).map(|step| start + Duration::from_millis(20) * step));
        assert_eq!(times.filter_map(|now| budget.charge_input(MESSAGE_COST + (8 << 10), now)).count(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_paused_until_it_is_paid_for_or_forgiven() {
        let (budget, now) = (Budgets::new(50).fresh(), Instant::now());
        let pause = |frames| budget.charge_input(frames * MESSAGE_COST, now).map(|end| (end - now).as_millis() / 10);
        assert_eq!([pause(400), pause(201), pause(1_000_000)], [None, Some(100), Some(1000)]);
    }

    #[tokio::test(start_paused = true)]
    async fn large_answers_hold_back_reads_but_no_bid() {
        let (budget, now) = (Budgets::new(50).fresh(), Instant::now());
        budget.charge_answer(100 << 20, now);
        assert!(budget.admit(RequestKind::Read, now).is_err() && budget.admit(RequestKind::Bid, now).is_ok());
        assert!(budget.admit(RequestKind::Read, now + LONGEST_DEBT).is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn stored_refusals_run_out_and_refill_at_ten_megabytes_a_day() {
        let (budget, now) = (Budgets::new(50).fresh(), Instant::now());
        (0..999).for_each(|_| budget.charge_refusal(&bid("r"), now));
        assert!(budget.admit(RequestKind::Bid, now).is_ok());
        budget.charge_refusal(&bid("r"), now);
        assert!(budget.admit(RequestKind::Bid, now).is_err() && budget.admit(RequestKind::Read, now).is_ok());
        assert_eq!(refusals(&budget, "r", now, DAY / 100), 100_000 / 493);
        assert_eq!(refusals(&budget, &"r".repeat(255), now + DAY / 100, DAY / 100), 100_000 / 1463 + 1);
    }
}
