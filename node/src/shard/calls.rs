//! Answers every request but a bid.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use outcry_link::{Answer, Connection, Frame, Query, ToRouter};
use outcry_types::{Failure, Refusal, limits};
use outcry_store::StoreError;
use tokio::time::Instant;

use super::{Shard, feed::one_frame_of, outputs::Output};
use crate::history::Reader;

/// Calls that may wait for a sequence number, or be reading history.
const MOST_WAITING: usize = 16_384;
const MOST_READING: usize = 4096;
/// How long a call waits for a sequence number, and how often it looks if nothing wakes the shard.
const NUMBER_PATIENCE: Duration = Duration::from_secs(3);
const NUMBER_RETRY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Calls {
    /// Those that need a sequence number, oldest first.
    waiting: VecDeque<(Call, Query, Instant)>,
    /// Each read of history holds a clone.
    reading: Arc<()>,
}

#[derive(Clone)]
struct Call {
    connection: Connection,
    request: u64,
}

enum Outcome {
    Now(Answer),
    /// A background task will answer.
    Later,
    NeedsNumber,
}

impl Calls {
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= MOST_WAITING
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && Arc::strong_count(&self.reading) == 1
    }

    pub fn next_retry(&self, now: Instant) -> Option<Instant> {
        self.waiting.front().map(|_| now + NUMBER_RETRY)
    }
}

impl Shard {
    pub(super) fn take_call(&mut self, connection: Connection, request: u64, query: Query) {
        let call = Call { connection, request };
        if !self.try_call(&call, &query) {
            self.calls.waiting.push_back((call, query, Instant::now() + NUMBER_PATIENCE));
        }
    }

    /// Tries the oldest call that waits for a number; false if there is none, or it must wait on.
    pub(super) fn resume_call(&mut self) -> bool {
        let Some((call, query, until)) = self.calls.waiting.pop_front() else { return false };
        if until <= Instant::now() {
            self.reply(
                &call.connection,
                ToRouter::Answer { request: call.request, result: Err(Refusal::Unavailable.into()) },
            );
        } else if !self.try_call(&call, &query) {
            self.calls.waiting.push_front((call, query, until));
            return false;
        }
        true
    }

    /// False if the call needs a sequence number, and nothing was done.
    fn try_call(&mut self, call: &Call, query: &Query) -> bool {
        let result = match self.answer(call, query) {
            Ok(Outcome::NeedsNumber) => return false,
            Ok(Outcome::Later) => return true,
            Ok(Outcome::Now(answer)) => Ok(answer),
            Err(failure) => Err(failure),
        };
        self.progress.calls.fetch_add(1, Ordering::Relaxed);
        self.reply(&call.connection, ToRouter::Answer { request: call.request, result });
        true
    }

    fn answer(&mut self, call: &Call, query: &Query) -> Result<Outcome, Failure> {
        let (engine, numbers) = (&mut self.engine, &self.context.numbers);
        let page = |limit: u32| limit.clamp(1, limits::PAGE_ITEMS + 1) as usize;
        Ok(Outcome::Now(match *query {
            Query::Pay(ref payments) if payments.len() > limits::BATCH_ITEMS => return Err(Failure::Internal),
            Query::Pay(ref payments) => Answer::Paid(engine.pay(payments)),
            Query::Wallet { ref user } => Answer::Wallet(engine.wallet(user)),
            Query::Stake { ref user, auction } => {
                let (stake, wallet) = (engine.stake(user, auction), engine.wallet(user));
                if stake.is_none() && wallet.version > 0 && engine.may_have_forgotten(auction) {
                    let user = user.clone();
                    return self
                        .read(call, move |history| async move { history.old_stake(&user, wallet, auction).await });
                }
                Answer::Stake { stake, wallet }
            }
            Query::Ledger { ref user, after, limit } => {
                let (last, user) = (engine.wallet(user).version, user.clone());
                return self
                    .read(call, move |history| async move { history.ledger(&user, last, after, page(limit)).await });
            }
            Query::Bids { ref user, after, limit } => {
                let (last, live, user) = (engine.wallet(user).version, engine.stakes(user), user.clone());
                return self.read(call, move |history| async move {
                    history.bids(&user, last, &live, after, page(limit)).await
                });
            }
            Query::Gifts { ref user, after, limit } => {
                let (last, user) = (engine.wallet(user).version, user.clone());
                return self
                    .read(call, move |history| async move { history.gifts(&user, last, after, page(limit)).await });
            }
            Query::Winners { auction, after, limit } => {
                let (serials, all_sent) = (engine.serials(auction)?, !engine.auction(auction)?.settling);
                return self.read(call, move |history| async move {
                    history.winners(auction, serials, all_sent, after, page(limit)).await
                });
            }
            Query::Awards { after, limit } => {
                let paid = engine.captures();
                return self.read(call, move |history| async move { history.awards(paid, after, page(limit)).await });
            }

            Query::Collection(id) => Answer::Collection(engine.collection(id)?.clone()),
            Query::Auction(id) => Answer::Auction(engine.auction(id)?.into()),
            Query::Cancel(id) => {
                engine.cancel(id)?;
                Answer::Auction(engine.auction(id)?.into())
            }
            Query::Leaderboard { auction, offset, limit } => {
                let (places, active_bids) = engine.leaderboard(auction, offset, page(limit))?;
                Answer::Leaderboard { places, active_bids }
            }
            Query::Positions { ref stakes, .. } => {
                Answer::Positions(stakes.iter().map(|&stake| engine.position(stake)).collect::<Result<_, _>>()?)
            }
            Query::Dashboard { auction, stake } => Answer::Dashboard {
                auction: engine.auction(auction)?.into(),
                top: engine.top(auction)?,
                bid: stake.map(|stake| engine.position(stake)).transpose()?,
                time: engine.now(),
            },
            Query::Rounds { auction, after, limit } => Answer::Rounds(
                engine.closed_rounds(auction)?.iter().skip(after as usize).take(page(limit)).copied().collect(),
            ),

            Query::CreateCollection { slot, .. } | Query::CreateAuction { slot, .. }
                if slot.shard(engine.shards()) != self.id =>
            {
                return Err(Failure::Internal);
            }
            Query::CreateCollection { slot, ref new } => {
                let id = engine.create_collection(slot, new)?;
                Answer::Collection(engine.collection(id)?.clone())
            }
            Query::CreateAuction { slot, ref new } => {
                let Some(id) = engine.create_auction(slot, new, || numbers.take())? else {
                    return Ok(Outcome::NeedsNumber);
                };
                Answer::Auction(engine.auction(id)?.into())
            }
            Query::Sequence(ref key) => {
                let Some((number, existing)) = engine.number(key, || numbers.take()) else {
                    return Ok(Outcome::NeedsNumber);
                };
                Answer::Sequence { number, existing }
            }

            Query::Totals => Answer::Totals(engine.totals()),
            Query::Collections { after, limit } => {
                Answer::Collections(engine.collections(after).take(page(limit)).cloned().collect())
            }
            Query::Auctions { status, collection, after, limit } => {
                let mut auctions = engine.auctions(status, collection, after).take(page(limit)).peekable();
                let listed = one_frame_of(&mut auctions);
                if auctions.peek().is_some() {
                    return Err(Failure::Invalid("limit: these auctions list too many rounds for one page".into()));
                }
                Answer::Auctions(listed)
            }
            Query::Subscribe(ref topic) => self.subscribe(&call.connection, topic)?,
        }))
    }

    /// Answers from history, once what the shard knows now is durable.
    fn read<Read>(&mut self, call: &Call, read: impl FnOnce(Reader) -> Read) -> Result<Outcome, Failure>
    where
        Read: Future<Output = Result<Answer, StoreError>> + Send + 'static,
    {
        if Arc::strong_count(&self.calls.reading) > MOST_READING {
            return Err(Refusal::Unavailable.into());
        }
        let (shard, Call { connection, request }, reading) = (self.id, call.clone(), self.calls.reading.clone());
        let position = self.journal.end() + u64::from(self.engine.unsealed_bytes() > 0);
        let read = read(Reader { context: self.context.clone(), progress: self.progress.clone(), shard, position });
        let task = read.map(move |result| {
            let result = result.map_err(|error| {
                tracing::error!(shard, %error, "could not read history");
                if matches!(error, StoreError::Unavailable(_)) {
                    Refusal::Unavailable.into()
                } else {
                    Failure::Internal
                }
            });
            connection.send(Frame::ToRouter { shard, message: ToRouter::Answer { request, result } });
            drop(reading);
        });
        self.held.push(Output::Task(task.boxed()));
        Ok(Outcome::Later)
    }
}
