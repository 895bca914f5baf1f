//! What one socket follows: the auctions and the list that it subscribed to, and a bidder's own wallet and bids.

use std::task::Context;

use outcry_api::{
    ApiError, Code,
    answer::Bid,
    event::{Event, SocketError},
    field::Id,
    limits,
    message::Subject,
};
use outcry_link::Topic;
use outcry_types::{self as model, AuctionId};
use smallvec::SmallVec;
use tokio::time::Instant;

use super::{
    close::{Close, REPLACED},
    position::Position,
};
use crate::{
    auth::Identity,
    feed::{Cursor, Membership, Missed, Note, State, Subscriber},
    output::{Output, share_of},
    parts::Parts,
};

pub struct Subscriptions {
    notes: Subscriber,
    list: SmallVec<Subscription, 1>,
    last_ticket: u64,
    bidder: Option<Bidder>,
}

struct Subscription {
    subject: Subject,
    membership: Membership,
    /// Tells its state from that of an earlier subscription to the same subject.
    ticket: u64,
    ticker: bool,
    /// Subscribing again while a state is owed earns one more, however often it is done.
    states_owed: u8,
    /// Has arrived, and waits to be written.
    state: Option<Result<State, ApiError>>,
    /// `None` until the first state is written.
    cursor: Option<Cursor>,
    position: Option<Box<Position>>,
}

struct Bidder {
    _membership: Membership,
    wallet: model::Wallet,
    is_wallet_due: bool,
}

impl Subscriptions {
    pub fn new(parts: &Parts, identity: &Identity) -> Self {
        let notes = Subscriber::default();
        let bidder = identity.is_bidder().then(|| {
            let membership = parts.feed.join(Topic::User(identity.user.clone()), &notes);
            membership.replace_oldest(parts.config.bidder_sockets);
            membership.ask_state(0);
            Bidder { _membership: membership, wallet: Default::default(), is_wallet_due: false }
        });
        Self { notes, list: SmallVec::new(), last_ticket: 0, bidder }
    }

    pub fn check_room(&self, subject: Subject) -> Result<(), ApiError> {
        if self.list.len() >= limits::SUBSCRIPTIONS && self.list.iter().all(|known| known.subject != subject) {
            return Err(
                Code::TooLarge.because(format!("A connection has at most {} subscriptions", limits::SUBSCRIPTIONS))
            );
        }
        Ok(())
    }

    pub fn add(&mut self, parts: &Parts, subject: Subject, ticker: bool) {
        if let Some(known) = self.find(subject) {
            if known.states_owed == 0 {
                known.membership.ask_state(known.ticket);
            }
            (known.ticker, known.states_owed) = (ticker, known.states_owed.min(1) + 1);
            return;
        }
        let topic = match subject {
            Subject::Auction(auction) => Topic::Auction(auction),
            Subject::List => Topic::List,
        };
        self.last_ticket += 1;
        let (membership, ticket) = (parts.feed.join(topic, &self.notes), self.last_ticket);
        membership.ask_state(ticket);
        self.list.reserve_exact(1);
        self.list.push(Subscription {
            subject,
            membership,
            ticket,
            ticker,
            states_owed: 1,
            state: None,
            cursor: None,
            position: None,
        });
    }

    pub fn remove(&mut self, subject: Subject) {
        self.list.retain(|known| known.subject != subject);
    }

    /// Leaves every channel, and so no longer counts among its bidder's sockets.
    pub fn clear(&mut self) {
        (self.list, self.bidder) = Default::default();
    }

    /// What the states that wait to be written hold.
    pub fn held_bytes(&self) -> usize {
        let states = self.list.iter().filter_map(|known| known.state.as_ref()?.as_ref().ok());
        states.flat_map(|state| &state.frames).map(share_of).sum()
    }

    /// `user` is the bidder, if this is a bidder's socket. One that awaits a verdict is not woken for its wallet.
    pub fn take_notes(
        &mut self,
        parts: &Parts,
        user: Option<&str>,
        context: &Context<'_>,
        awaits_verdict: bool,
    ) -> Result<(), Close> {
        self.notes.set_runs_soon(awaits_verdict);
        self.notes.take_and_watch(context).into_iter().try_for_each(|note| self.take(parts, user, note))
    }

    /// Writes all that is due from the subscriptions. Returns how many of the bytes are states that were asked for.
    pub fn write(
        &mut self,
        parts: &Parts,
        user: Option<&str>,
        now: Instant,
        out: &mut Output,
    ) -> Result<usize, Missed> {
        let mut state_bytes = 0;
        for subscription in &mut self.list {
            state_bytes += subscription.write(parts, user, &self.notes, now, out)?;
        }
        self.list.retain(|subscription| subscription.cursor.is_some() || subscription.states_owed > 0);
        Ok(state_bytes)
    }

    /// The wallet, if it has changed since the last call.
    pub fn take_wallet(&mut self) -> Option<model::Wallet> {
        let bidder = self.bidder.as_mut()?;
        std::mem::take(&mut bidder.is_wallet_due).then_some(bidder.wallet)
    }

    /// When something falls due without anything arriving.
    pub fn next_due(&self) -> Option<Instant> {
        self.list.iter().filter_map(|subscription| subscription.position.as_ref()?.next_due()).min()
    }

    fn take(&mut self, parts: &Parts, user: Option<&str>, note: Note) -> Result<(), Close> {
        match note {
            Note::State { ticket, state } => {
                if let Some(known) = self.list.iter_mut().find(|known| known.ticket == ticket) {
                    known.state = Some(state);
                }
            }
            Note::Watching(wallet) => self.see_wallet(wallet, false),
            Note::Changed(wallet, stake) => {
                self.see_wallet(wallet, true);
                stake.into_iter().for_each(|stake| self.see_stake(stake));
            }
            Note::Rewatching(wallet) => {
                self.see_wallet(wallet, true);
                self.list.iter().for_each(|known| known.ask_stake(parts, user, &self.notes));
            }
            Note::Stake(stake) => self.see_stake(stake),
            Note::Position { auction, bid } => {
                if let Some(Some(position)) = self.position(auction) {
                    position.see_answer(bid);
                }
            }
            Note::Lost => return Err(Missed.into()),
            Note::Replaced => {
                return Err(Close(REPLACED, "You have opened too many sockets; this was the oldest".into()));
            }
        }
        Ok(())
    }

    fn see_wallet(&mut self, wallet: model::Wallet, is_news: bool) {
        if let Some(bidder) = self.bidder.as_mut().filter(|bidder| wallet.version > bidder.wallet.version) {
            bidder.wallet = wallet;
            bidder.is_wallet_due |= is_news;
        }
    }

    fn see_stake(&mut self, stake: model::Stake) {
        match self.position(stake.bid.auction) {
            Some(Some(position)) => position.see_stake(stake),
            Some(position) => *position = Some(Box::new(Position::new(stake))),
            None => {}
        }
    }

    fn position(&mut self, auction: AuctionId) -> Option<&mut Option<Box<Position>>> {
        self.find(Subject::Auction(auction)).map(|known| &mut known.position)
    }

    fn find(&mut self, subject: Subject) -> Option<&mut Subscription> {
        self.list.iter_mut().find(|known| known.subject == subject)
    }
}

impl Subscription {
    fn write(
        &mut self,
        parts: &Parts,
        user: Option<&str>,
        notes: &Subscriber,
        now: Instant,
        out: &mut Output,
    ) -> Result<usize, Missed> {
        let mut state_bytes = 0;
        if let Some(state) = self.state.take() {
            self.states_owed -= 1;
            if self.states_owed > 0 {
                self.membership.ask_state(self.ticket);
            }
            match state {
                Ok(State { frames, cursor }) => {
                    // One who subscribes again is still owed the events up to here.
                    self.pull(parts, out)?;
                    frames.iter().for_each(|piece| out.append(piece));
                    state_bytes = frames.iter().map(|piece| piece.len()).sum();
                    self.cursor.get_or_insert(cursor);
                    self.position = None;
                    self.ask_stake(parts, user, notes);
                }
                Err(error) => refuse(self.subject, error, &mut out.tail),
            }
        }
        self.pull(parts, out)?;
        if let (Some(cursor), Some(position), Some(user)) = (&self.cursor, &mut self.position, user) {
            if let Some(bid) = position.next_update(now) {
                Event::PositionUpdate(Bid::new(user, bid)).write_frame(&mut out.tail);
            }
            if let Some(stake) = position.next_question(cursor.line, now) {
                parts.feed.ask_position(stake, notes);
            }
        }
        Ok(state_bytes)
    }

    fn pull(&mut self, parts: &Parts, out: &mut Output) -> Result<(), Missed> {
        let Some(cursor) = &mut self.cursor else { return Ok(()) };
        let ticks = self.membership.channel.pull(cursor, self.ticker, out)?;
        if ticks > 1 {
            parts.meters.skipped_ticks.increment(ticks - 1);
        }
        if let Some(position) = self.position.as_mut().filter(|_| ticks > 0) {
            position.see_tick();
        }
        Ok(())
    }

    fn ask_stake(&self, parts: &Parts, user: Option<&str>, notes: &Subscriber) {
        if let (Subject::Auction(auction), Some(user)) = (self.subject, user) {
            parts.feed.ask_stake(user, auction, notes);
        }
    }
}

/// Answers a subscription that failed.
pub fn refuse(subject: Subject, error: ApiError, out: &mut Vec<u8>) {
    let auction_id = if let Subject::Auction(auction) = subject { Some(Id(auction)) } else { None };
    Event::Error(SocketError { auction_id, ..error.into() }).write_frame(out);
}
