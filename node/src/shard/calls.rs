//! Answers every request but a bid.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use outcry_link::{Answer, Ask, Connection, Frame, Query, ToRouter, query::*};
use outcry_store::StoreError;
use outcry_types::{Failure, Refusal, Slot, limits};
use tokio::time::Instant;

use super::{Shard, feed::one_frame_of, outputs::Output};
use crate::history::Reader;

/// Calls that may wait for a sequence number, or be reading history.
const MOST_WAITING: usize = 16_384;
const MOST_READING: usize = 4096;
/// How long a call waits for a sequence number.
const NUMBER_PATIENCE: Duration = Duration::from_secs(3);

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
        let (id, shards) = (self.id, engine.shards());
        let check_home = |slot: Slot| if slot.shard(shards) == id { Ok(()) } else { Err(Failure::Internal) };
        Ok(Outcome::Now(match query {
            Query::Pay(query) if query.payments.len() > limits::BATCH_ITEMS => return Err(Failure::Internal),
            Query::Pay(query) => query.answer(engine.pay(&query.payments)),
            Query::GetWallet(query) => query.answer(engine.wallet(&query.user)),
            Query::GetStake(query) => {
                let (stake, wallet) = (engine.stake(&query.user, query.auction), engine.wallet(&query.user));
                if stake.is_none() && wallet.version > 0 && engine.may_have_forgotten(query.auction) {
                    return self.read(call, query, async move |history, GetStake { user, auction }| {
                        history.old_stake(&user, wallet, auction).await
                    });
                }
                query.answer((stake, wallet))
            }
            Query::ListLedger(query) => {
                let last = engine.wallet(&query.user).version;
                return self.read(call, query, async move |history, ListLedger { user, after, limit }| {
                    history.ledger(&user, last, after, page(limit)).await
                });
            }
            Query::ListBids(query) => {
                let (last, live) = (engine.wallet(&query.user).version, engine.stakes(&query.user));
                return self.read(call, query, move |history, ListBids { user, after, limit }| async move {
                    history.bids(&user, last, &live, after, page(limit)).await
                });
            }
            Query::ListGifts(query) => {
                let last = engine.wallet(&query.user).version;
                return self.read(call, query, async move |history, ListGifts { user, after, limit }| {
                    history.gifts(&user, last, after, page(limit)).await
                });
            }
            Query::ListWinners(query) => {
                let (serials, all_sent) = (engine.serials(query.auction)?, !engine.auction(query.auction)?.settling);
                return self.read(call, query, move |history, ListWinners { auction, after, limit }| async move {
                    history.winners(auction, serials, all_sent, after, page(limit)).await
                });
            }
            Query::ListAwards(query) => {
                let paid = engine.captures();
                return self.read(call, query, async move |history, ListAwards { after, limit }| {
                    history.awards(paid, after, page(limit)).await
                });
            }

            Query::CreateCollection(query) => {
                check_home(query.slot)?;
                let id = engine.create_collection(query.slot, &query.new)?;
                query.answer(engine.collection(id)?.clone())
            }
            Query::CreateAuction(query) => {
                check_home(query.slot)?;
                let Some(id) = engine.create_auction(query.slot, &query.new, || numbers.take())? else {
                    return Ok(Outcome::NeedsNumber);
                };
                query.answer(engine.auction(id)?.into())
            }
            Query::Cancel(query) => {
                engine.cancel(query.auction)?;
                query.answer(engine.auction(query.auction)?.into())
            }
            Query::GetCollection(query) => query.answer(engine.collection(query.collection)?.clone()),
            Query::GetAuction(query) => query.answer(engine.auction(query.auction)?.into()),
            Query::IsOver(query) => query.answer(engine.is_over(query.auction)?),
            Query::RankRefusals(query) => {
                query.answer(query.bids.iter().map(|&bid| engine.first_refusal(bid)).collect())
            }
            Query::ListPlaces(query) => {
                query.answer(engine.leaderboard(query.auction, query.after, query.offset, page(query.limit))?)
            }
            Query::GetPositions(query) => {
                query.answer(query.stakes.iter().map(|&stake| engine.position(stake)).collect::<Result<_, _>>()?)
            }
            Query::GetDashboard(query) => query.answer(Dashboard {
                auction: engine.auction(query.auction)?.into(),
                top: engine.top(query.auction)?,
                bid: query.stake.map(|stake| engine.position(stake)).transpose()?,
                time: engine.now(),
            }),
            Query::ListRounds(query) => {
                let rounds = engine.closed_rounds(query.auction)?.iter().skip(query.after as usize);
                query.answer(rounds.take(page(query.limit)).copied().collect())
            }
            Query::DrawNumber(query) => {
                let Some(number) = engine.number(&query.key, || numbers.take()) else {
                    return Ok(Outcome::NeedsNumber);
                };
                query.answer(number)
            }

            Query::Detach(query) => {
                self.closes.forget_router(&call.connection);
                query.answer(())
            }
            Query::GetTotals(query) => query.answer(engine.totals()),
            Query::ListCollections(query) => {
                query.answer(engine.collections(query.after).take(page(query.limit)).cloned().collect())
            }
            Query::ListAuctions(query @ ListAuctions { status, collection, after, limit }) => {
                let mut auctions = engine.auctions(*status, *collection, *after).take(page(*limit)).peekable();
                let listed = one_frame_of(&mut auctions);
                if auctions.peek().is_some() {
                    return Err(Failure::Invalid("limit: these auctions list too many rounds for one page".into()));
                }
                query.answer(listed)
            }
            Query::SubscribeAuction(query) => query.answer(self.subscribe_auction(&call.connection, query.auction)?),
            Query::SubscribeUser(query) => query.answer(self.subscribe_user(&call.connection, &query.user)?),
            Query::SubscribeList(query) => query.answer(self.subscribe_list(&call.connection)?),
        }))
    }

    /// Answers from history, once what the shard knows now is durable.
    fn read<Q: Ask, Read>(
        &mut self,
        call: &Call,
        query: &Q,
        read: impl FnOnce(Reader, Q) -> Read,
    ) -> Result<Outcome, Failure>
    where
        Read: Future<Output = Result<Q::Answer, StoreError>> + Send + 'static,
    {
        if Arc::strong_count(&self.calls.reading) > MOST_READING {
            return Err(Refusal::Unavailable.into());
        }
        let (shard, Call { connection, request }, reading) = (self.id, call.clone(), self.calls.reading.clone());
        let position = self.journal.end() + u64::from(self.engine.unsealed_bytes() > 0);
        let read = read(
            Reader { context: self.context.clone(), progress: self.progress.clone(), shard, position },
            query.clone(),
        );
        let query = query.clone();
        let task = read.map(move |result| {
            let result = result.map(|answer| query.answer(answer)).map_err(|error| {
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

fn page(limit: u32) -> usize {
    limit.clamp(1, limits::PAGE_ITEMS + 1) as usize
}
