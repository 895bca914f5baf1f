//! Acts on a client's messages, and writes the answers to its bids.

use std::{sync::Arc, task::Context};

use outcry_api::{
    ApiError,
    answer::Wallet,
    event::Event,
    frame::{self, OpCode},
    message::Message,
};
use tokio::time::Instant;

use super::{
    close::Close,
    reader::{Incoming, Reader},
    subscriptions::{Subscriptions, refuse},
};
use crate::{
    Parts,
    auth::Identity,
    mailbox::Mailbox,
    output::Output,
    rate::{Budget, MALFORMED_COST, MESSAGE_COST, RequestKind},
    upstream::{Batcher, Delivery},
};

/// About the size of a bid's frame and of its answer's, to size buffers by.
const BID_BYTES: usize = 120;
const ANSWER_BYTES: usize = 220;

pub struct Client {
    pub identity: Identity,
    pub subscriptions: Subscriptions,
    pub bids_in_flight: usize,
    verdicts: Arc<Mailbox<Delivery>>,
    /// `None` for a service.
    budget: Option<Arc<Budget>>,
}

impl Client {
    pub fn new(parts: &Parts, identity: Identity, budget: Option<Arc<Budget>>) -> Self {
        let subscriptions = Subscriptions::new(parts, &identity);
        Self { identity, subscriptions, bids_in_flight: 0, verdicts: Arc::default(), budget }
    }

    /// Handles every message in `input`. Its bids leave together, one batch for each shard.
    /// Returns the time until which the sender is not to be read, if that was more than their budget.
    pub fn read(
        &mut self,
        parts: &Parts,
        reader: &mut Reader,
        input: &mut [u8],
        now: Instant,
        out: &mut Vec<u8>,
    ) -> Result<Option<Instant>, Close> {
        let Self { identity, subscriptions, verdicts, budget, .. } = self;
        let mut batcher = Batcher::new(&parts.upstream, verdicts, input.len() / BID_BYTES);
        let admit = |kind| budget.as_ref().map_or(Ok(()), |budget| budget.admit(kind, now));
        let mut malformed = 0;
        let parsed = reader.parse(input, |incoming| match incoming {
            Incoming::Text(text) => match Message::read(text) {
                Ok(Message::Bid(auction, bid)) => {
                    let request_id = bid.request_id.as_ref().map(|id| &*id.0);
                    let place = |()| identity.bid(auction, &bid, request_id, |bid| batcher.push(bid, 0));
                    if let Err(error) = admit(RequestKind::Bid).and_then(place) {
                        parts.meters.count_refused_bid(error.code);
                        Event::Error(bid.refused(auction, error)).write_frame(out);
                    }
                }
                Ok(Message::Subscribe { subject, view }) => {
                    let allowed = subscriptions.check_room(subject).and_then(|()| admit(RequestKind::Read));
                    allowed
                        .map_or_else(|error| refuse(subject, error, out), |()| subscriptions.add(parts, subject, view));
                }
                Ok(Message::Unsubscribe(subject)) => subscriptions.remove(subject),
                Err(error) => {
                    malformed += 1;
                    Event::Error(*error).write_frame(out);
                }
            },
            Incoming::Binary => {
                malformed += 1;
                Event::Error(ApiError::invalid("message", "must be text, not binary").into()).write_frame(out)
            }
            Incoming::Ping(payload) => frame::write(out, OpCode::Pong, None, payload),
        });
        self.bids_in_flight += batcher.finish();
        // A bidder's read is short, so the cost of one frame covers its bytes.
        let cost = reader.frames.max(1) * MESSAGE_COST + malformed * MALFORMED_COST;
        let paused_until = budget.as_ref().and_then(|budget| budget.charge_input(cost, now));
        parsed.map(|()| paused_until)
    }

    pub fn write_verdicts(&mut self, context: &Context<'_>, now: Instant, out: &mut Vec<u8>) {
        if self.bids_in_flight == 0 {
            return;
        }
        let deliveries = self.verdicts.take_and_watch(context);
        let verdicts: usize = deliveries.iter().map(Delivery::len).sum();
        self.bids_in_flight -= verdicts;
        out.reserve(verdicts * ANSWER_BYTES);
        for (_, bid, outcome) in deliveries.iter().flat_map(Delivery::iter) {
            Event::write_verdict(out, bid, outcome);
        }
        if let Some(budget) = &self.budget {
            budget.charge_refusals(&deliveries, now);
        }
    }

    /// Leaves the feed at once. The future charges for the bids still in flight, which hanging up must not make free.
    pub fn leave(self) -> impl Future<Output = ()> {
        let Self { mut bids_in_flight, verdicts, budget, .. } = self;
        async move {
            let Some(budget) = budget else { return };
            while bids_in_flight > 0 {
                let deliveries = verdicts.receive().await;
                bids_in_flight -= deliveries.iter().map(Delivery::len).sum::<usize>();
                budget.charge_refusals(&deliveries, Instant::now());
            }
        }
    }

    /// Takes in the feed, and if there is somewhere to write, writes all of it that is due.
    pub fn follow(
        &mut self,
        parts: &Parts,
        context: &Context<'_>,
        now: Instant,
        has_just_bid: bool,
        out: Option<&mut Output>,
    ) -> Result<(), Close> {
        let user = self.identity.is_bidder().then_some(&*self.identity.user);
        self.subscriptions.take_notes(parts, user, context, self.bids_in_flight > 0)?;
        let Some(out) = out else { return Ok(()) };
        let state_bytes = self.subscriptions.write(parts, user, now, has_just_bid, out)?;
        if let Some(budget) = self.budget.as_ref().filter(|_| state_bytes > 0) {
            budget.charge_answer(state_bytes, now);
        }
        // A verdict is on its way, so the wallet need not have a write of its own.
        if (self.bids_in_flight == 0 || !out.is_empty())
            && let Some(wallet) = self.subscriptions.take_wallet()
        {
            Event::WalletUpdate(Wallet::new(self.identity.user.clone(), wallet)).write_frame(&mut out.tail);
        }
        Ok(())
    }
}
