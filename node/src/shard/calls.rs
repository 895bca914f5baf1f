//! Answers every request but a bid.

use std::{collections::VecDeque, time::Duration};

use outcry_engine::fact::OldAuction;
use outcry_link::{Answer, Ask, Connection, Query, ToRouter, query::*};
use outcry_types::{Failure, Refusal, Slot, limits};
use tokio::time::Instant;

use super::Shard;

/// Calls that may wait, for a sequence number or for other shards.
const MOST_WAITING: usize = 16_384;
/// How long a call waits for a sequence number.
const NUMBER_PATIENCE: Duration = Duration::from_secs(3);
const EFFECTS_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Calls {
    /// Those that need a sequence number, oldest first.
    waiting: VecDeque<(Call, Query, Instant)>,
    awaiting: Vec<Awaiting>,
}

struct Awaiting {
    call: Call,
    query: AwaitEffects,
    /// How many messages each shard had been sent.
    sent: Vec<u64>,
    until: Instant,
}

#[derive(Clone)]
pub struct Call {
    pub connection: Connection,
    pub request: u64,
}

enum Outcome {
    Now(Answer),
    /// A background task will answer.
    Later,
    NeedsNumber,
}

impl Calls {
    pub fn is_full(&self) -> bool {
        self.waiting.len() + self.awaiting.len() >= MOST_WAITING
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.awaiting.is_empty()
    }
}

impl Shard {
    pub(super) fn take_call(&mut self, connection: Connection, request: u64, query: Query) {
        let call = Call { connection, request };
        if matches!(query, Query::Pay(_) | Query::ChargeBack(_)) {
            self.take_payments(call, query);
        } else if !self.try_call(&call, &query) {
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

    pub(super) fn answer_awaiting(&mut self, now: Instant) {
        let engine = &self.engine;
        let is_done = |Awaiting { query, sent, until, .. }: &mut Awaiting| {
            let is_shown = (0..).zip(&*sent).all(|(peer, &sent)| engine.outbox(peer).acknowledged() >= sent);
            *until <= now || (is_shown && !query.user.as_ref().is_some_and(|user| engine.is_voiding(user)))
        };
        for Awaiting { call, query, .. } in self.calls.awaiting.extract_if(.., is_done) {
            self.held.send(call.connection, ToRouter::Answer { request: call.request, result: Ok(query.answer(())) });
        }
    }

    /// False if the call needs a sequence number, and nothing was done.
    pub(super) fn try_call(&mut self, call: &Call, query: &Query) -> bool {
        self.try_call_with(call, query, &[])
    }

    /// `old` are the auctions that history has given for it so far.
    pub(super) fn try_call_with(&mut self, call: &Call, query: &Query, old: &[OldAuction]) -> bool {
        self.engine.take_wanted();
        self.engine.lend(old);
        let outcome = self.answer(call, query);
        self.engine.end_loans();
        let wanted = self.engine.take_wanted();
        let result = match outcome {
            Err(_) if !wanted.is_empty() => {
                self.fetch(call, query, wanted, old);
                return true;
            }
            Ok(Outcome::NeedsNumber) => return false,
            Ok(Outcome::Later) => return true,
            Ok(Outcome::Now(answer)) => Ok(answer),
            Err(failure) => Err(failure),
        };
        self.reply(&call.connection, ToRouter::Answer { request: call.request, result });
        true
    }

    fn answer(&mut self, call: &Call, query: &Query) -> Result<Outcome, Failure> {
        self.engine.shortage = self.context.shortages.now();
        let (engine, numbers) = (&mut self.engine, &self.context.numbers);
        let (id, shards, asked) = (self.id, engine.shards(), (&call.connection, call.request));
        let check_home = |slot: Slot| if slot.shard(shards) == id { Ok(()) } else { Err(Failure::Internal) };
        Ok(Outcome::Now(match query {
            Query::Pay(query) if query.payments.len() > limits::BATCH_PAYMENTS => return Err(Failure::Internal),
            Query::Pay(query) => query.answer(engine.pay(&query.payments, &query.actor)),
            Query::GetWallet(query) => query.answer(engine.wallet(&query.user)),
            Query::GetStake(query) => {
                let wallet = engine.wallet(&query.user);
                let Some(received) = engine.forgotten(query.auction) else {
                    return Ok(Outcome::Now(query.answer((engine.stake(&query.user, query.auction), wallet))));
                };
                let ledger = self.ledger(&query.user);
                self.read(asked, query, Some(&query.user), move |history, query| async move {
                    Ok(history.old_bid(&ledger, query.auction, received).await?.map(|stake| (stake, wallet)))
                })?;
                return Ok(Outcome::Later);
            }
            Query::ListLedger(query) => {
                let ledger = self.ledger(&query.user);
                self.read(asked, query, Some(&query.user), |history, query| async move {
                    history.ledger(&ledger, query.after, page(query.limit)).await.map(Some)
                })?;
                return Ok(Outcome::Later);
            }
            Query::ListLedgerBackwards(query) => {
                let ledger = self.ledger(&query.user);
                self.read(asked, query, Some(&query.user), |history, query| async move {
                    history.ledger_backwards(&ledger, query.before, query.offset, page(query.limit)).await.map(Some)
                })?;
                return Ok(Outcome::Later);
            }
            Query::ListBids(query) => {
                let ledger = self.ledger(&query.user);
                self.read(asked, query, Some(&query.user), |history, query| async move {
                    history.bids(&ledger, query.after, page(query.limit)).await.map(Some)
                })?;
                return Ok(Outcome::Later);
            }
            Query::ListGifts(query) => {
                let ledger = self.ledger(&query.user);
                self.read(asked, query, Some(&query.user), |history, query| async move {
                    history.gifts(&ledger, query.after, page(query.limit)).await.map(Some)
                })?;
                return Ok(Outcome::Later);
            }
            Query::ListWinners(query) => {
                let (serials, all_sent) = (engine.serials(query.auction)?, !engine.auction(query.auction)?.settling);
                self.read(asked, query, query.bidder.as_deref(), move |history, query| async move {
                    history.winners(query.auction, serials, all_sent, query.after, page(query.limit)).await.map(Some)
                })?;
                return Ok(Outcome::Later);
            }
            Query::ListAwards(query) => {
                let paid = engine.captures();
                // A cursor of format 1 names no batch to check.
                let most = if query.after.batches == 0 { engine.captures_of_format_1 } else { paid };
                if query.after.passed > most {
                    return Err(Refusal::CursorGone.into());
                }
                self.read_on(asked, query, query.after, move |history, query| async move {
                    history.awards(paid, query.after.passed, page(query.limit)).await
                })?;
                return Ok(Outcome::Later);
            }
            Query::AreGiftsWritten(query) if self.progress.has_gifts() => query.answer(true),
            Query::AreGiftsWritten(query) => {
                self.read(asked, query, Some(&query.user), |history, _| async move {
                    Ok(Some(history.gifts_are_written().await))
                })?;
                return Ok(Outcome::Later);
            }
            Query::FindAward(query) => {
                let (auction, serials) =
                    engine.auction_of_serial(query.collection, query.serial).ok_or(Refusal::AwardNotFound)?;
                self.read(asked, query, None, move |history, FindAward { serial, .. }| async move {
                    let up_to_it = serials.start..serial + 1;
                    Ok(history.winners(auction, up_to_it, false, serial - 1, 1).await?.items.pop().map(Box::new))
                })?;
                return Ok(Outcome::Later);
            }
            Query::SearchEvents(query) => {
                self.read_on(asked, query, query.search.after, |history, query| async move {
                    history.events(query.search).await
                })?;
                return Ok(Outcome::Later);
            }
            Query::SearchLedger(query) => {
                self.read_on(asked, query, query.search.after, |history, query| async move {
                    history.all_entries(query.search).await
                })?;
                return Ok(Outcome::Later);
            }

            Query::CreateCollection(query) => {
                check_home(query.slot)?;
                let id = engine.create_collection(query.slot, &query.new, &query.actor)?;
                query.answer(engine.collection(id)?.clone())
            }
            Query::CreateAuction(query) => {
                check_home(query.slot)?;
                let Some(id) = engine.create_auction(query.slot, &query.new, &query.actor, || numbers.take())? else {
                    return Ok(Outcome::NeedsNumber);
                };
                query.answer(engine.auction(id)?.into())
            }
            Query::PreviewAuction(query) => query.answer(engine.preview_auction(&query.new)?.into()),
            Query::GetCollection(query) => query.answer(engine.collection(query.collection)?.clone()),
            Query::GetAuction(query) => query.answer(engine.auction(query.auction)?.into()),
            Query::GetGlance(query) => {
                query.answer((engine.auction(query.auction)?.into(), engine.tick(query.auction)?))
            }
            Query::IsOver(query) => query.answer(engine.is_over(query.auction)?),
            Query::RankRefusals(query) => {
                query.answer(query.bids.iter().map(|bid| engine.first_refusal(bid)).collect())
            }
            Query::ListPlaces(query) => {
                query.answer(engine.leaderboard(query.auction, query.after, query.offset, page(query.limit))?)
            }
            Query::GetPositions(query) => {
                // Each is looked for, so that all the old auctions are fetched at once.
                let bids: Vec<_> = query.stakes.iter().map(|&stake| engine.position(stake)).collect();
                query.answer(bids.into_iter().collect::<Result<_, _>>()?)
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

            Query::Cancel(query) => {
                engine.cancel(query.auction, &query.actor)?;
                query.answer(engine.auction(query.auction)?.into())
            }
            Query::Pause(query) => {
                engine.pause(query.auction, &query.actor)?;
                query.answer(engine.auction(query.auction)?.into())
            }
            Query::Resume(query) => {
                engine.resume(query.auction, &query.actor)?;
                query.answer(engine.auction(query.auction)?.into())
            }
            Query::EditAuction(query) => {
                engine.edit_auction(query.auction, &query.edit, &query.actor)?;
                query.answer(engine.auction(query.auction)?.into())
            }
            Query::EditCollection(query) => {
                engine.edit_collection(query.collection, &query.edit, &query.actor)?;
                query.answer(engine.collection(query.collection)?.clone())
            }
            Query::Void(query @ Void { stake, actor }) => {
                engine.void(stake.bid.auction, stake.row, actor)?;
                query.answer(engine.position(*stake)?)
            }
            Query::Freeze(query) => {
                engine.freeze(&query.user, query.void_bids, &query.actor)?;
                query.answer(engine.wallet(&query.user))
            }
            Query::Unfreeze(query) => {
                engine.unfreeze(&query.user, &query.actor);
                query.answer(engine.wallet(&query.user))
            }
            Query::ChargeBack(query) => query.answer(engine.charge_back(&query.chargeback, &query.actor)?),
            Query::Revoke(query) => query.answer(engine.revoke(&query.award, query.refund, &query.actor)?),
            Query::AwaitEffects(query) => {
                let sent = (0..shards).map(|peer| engine.outbox(peer).count()).collect();
                let (call, until) = (call.clone(), Instant::now() + EFFECTS_PATIENCE);
                self.calls.awaiting.push(Awaiting { call, query: query.clone(), sent, until });
                return Ok(Outcome::Later);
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
            Query::ListAuctions(query @ ListAuctions { status, collection, after, newest_first, limit }) => {
                query.answer(engine.auctions(*status, *collection, *after, *newest_first, page(*limit))?)
            }
            Query::SubscribeAuction(query) => query.answer(self.subscribe_auction(&call.connection, query.auction)?),
            Query::SubscribeUser(query) => query.answer(self.subscribe_user(&call.connection, &query.user)?),
            Query::SubscribeList(query) => query.answer(self.subscribe_list(&call.connection)?),
        }))
    }
}

fn page(limit: u32) -> usize {
    limit.clamp(1, limits::PAGE_ITEMS + 1) as usize
}
