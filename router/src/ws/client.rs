//! Acts on a client's messages, and writes the answers to its bids.

use std::{sync::Arc, task::Context};

use outcry_api::{
    ApiError,
    answer::Wallet,
    event::{Event, SocketError},
    field::Id,
    frame::{self, OpCode},
    message::{Message, SocketBid, Subject},
};
use outcry_types::BidRequest;
use tokio::time::Instant;

use super::{
    Close,
    reader::{Incoming, Reader},
    subscriptions::Subscriptions,
};
use crate::{
    Parts,
    auth::Identity,
    feed::Missed,
    mailbox::Mailbox,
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
}

impl Client {
    pub fn new(parts: &Parts, identity: Identity) -> Self {
        let subscriptions = Subscriptions::new(parts, &identity);
        Self { identity, subscriptions, bids_in_flight: 0, verdicts: Arc::default() }
    }

    /// Handles every message in `input`. Its bids leave together, one batch for each shard.
    pub fn read(
        &mut self,
        parts: &Parts,
        reader: &mut Reader,
        input: &mut [u8],
        now: Instant,
        out: &mut Vec<u8>,
    ) -> Result<(), Close> {
        let Self { identity, subscriptions, verdicts, .. } = self;
        let mut batcher = Batcher::new(&parts.upstream, verdicts, input.len() / BID_BYTES);
        let admit = || if identity.is_bidder() { parts.rate.admit(&identity.user, now) } else { Ok(()) };
        let parsed = reader.parse(input, |incoming| match incoming {
            Incoming::Text(text) => match Message::read(text) {
                Ok(Message::Bid(bid)) => {
                    if let Err(error) = admit().and_then(|()| place(&bid, identity, &mut batcher)) {
                        parts.meters.count_refused_bid(error.code);
                        Event::Error(bid.refused(error)).write_frame(out);
                    }
                }
                Ok(Message::Subscribe { subject, ticker }) => {
                    let allowed = subscriptions.check_room(subject).and_then(|()| admit());
                    allowed.map_or_else(
                        |error| refuse(subject, error, out),
                        |()| subscriptions.add(parts, subject, ticker),
                    );
                }
                Ok(Message::Unsubscribe(subject)) => subscriptions.remove(subject),
                Err(error) => Event::Error(*error).write_frame(out),
            },
            Incoming::Binary => {
                Event::Error(ApiError::invalid("message", "must be text, not binary").into()).write_frame(out)
            }
            Incoming::Ping(payload) => frame::write(out, OpCode::Pong, None, payload),
        });
        self.bids_in_flight += batcher.finish();
        parsed
    }

    pub fn write_verdicts(&mut self, context: &Context<'_>, out: &mut Vec<u8>) {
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
    }

    /// Takes in the feed, and if there is somewhere to write, writes all of it that is due.
    pub fn follow(
        &mut self,
        parts: &Parts,
        context: &Context<'_>,
        now: Instant,
        out: Option<&mut Vec<u8>>,
    ) -> Result<(), Missed> {
        let user = self.identity.is_bidder().then_some(&*self.identity.user);
        self.subscriptions.take_notes(parts, user, context, self.bids_in_flight > 0)?;
        let Some(out) = out else { return Ok(()) };
        self.subscriptions.write(parts, user, now, out)?;
        // A verdict is on its way, so the wallet need not have a write of its own.
        if (self.bids_in_flight == 0 || !out.is_empty())
            && let Some(wallet) = self.subscriptions.take_wallet()
        {
            Event::WalletUpdate(Wallet::new(self.identity.user.clone(), wallet)).write_frame(out);
        }
        Ok(())
    }
}

/// Answers a subscription that failed.
pub fn refuse(subject: Subject, error: ApiError, out: &mut Vec<u8>) {
    let auction_id = if let Subject::Auction(auction) = subject { Some(Id(auction)) } else { None };
    Event::Error(SocketError { auction_id, ..error.into() }).write_frame(out);
}

#[inline]
fn place(bid: &SocketBid<'_>, identity: &Identity, batcher: &mut Batcher<'_>) -> Result<(), ApiError> {
    let request = BidRequest {
        auction: bid.auction_id.0,
        user: identity.bidder(&bid.user_id)?,
        request_id: bid.request_id.as_ref().map(|id| &*id.0),
        offer: bid.offer(),
    };
    Ok(batcher.push(request, 0)?)
}
