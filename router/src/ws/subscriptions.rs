//! What one socket follows: the auctions and the list that it subscribed to, and a bidder's own wallet and bids.

use std::{sync::Arc, task::Context, time::Duration};

use outcry_api::{
    ApiError, Code,
    answer::Bid,
    event::{Event, SocketError},
    field::Id,
    limits,
    message::{Subject, View},
};
use outcry_link::Topic;
use outcry_types::{self as types, AuctionId};
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::time::Instant;

use super::{
    close::{Close, REPLACED},
    position::{PAUSE, Position},
};
use crate::{
    auth::Identity,
    feed::{EncodedTick, Membership, Missed, Note, Outlet, Progress, State, Subscriber},
    output::{Output, share_of},
    parts::Parts,
};

/// What falls due by the clock waits this long for a tick to go with, which costs no write or timer of its own.
const TICK_WAIT: Duration = Duration::from_millis(400);

pub struct Subscriptions {
    notes: Subscriber,
    pub outlet: Arc<Mutex<Outlet>>,
    list: SmallVec<Subscription, 1>,
    last_ticket: u64,
    bidder: Option<Bidder>,
}

struct Subscription {
    subject: Subject,
    membership: Membership,
    /// Tells its state from that of an earlier subscription to the same subject.
    ticket: u64,
    /// Subscribing again while a state is owed earns one more, however often it is done.
    states_owed: u8,
    /// Has arrived, and waits to be written.
    state: Option<Result<State, ApiError>>,
    /// Whether the first state has been written.
    has_begun: bool,
    /// The rank and the ladder are looked at once a second: when that next is, and the version that was last seen.
    next_look: Option<Instant>,
    seen_version: u64,
    ladder_number: u64,
    position: Option<Box<Position>>,
}

struct Bidder {
    _membership: Membership,
    wallet: types::Wallet,
    is_wallet_due: bool,
}

impl Subscriptions {
    pub fn new(parts: &Parts, identity: &Identity) -> Self {
        let (notes, outlet) = (Subscriber::default(), Arc::default());
        let bidder = identity.is_bidder().then(|| {
            let membership = parts.feed.join(Topic::User(identity.user.clone()), &notes, &outlet);
            membership.replace_oldest(parts.config.bidder_sockets);
            membership.ask_state(0, View::default());
            Bidder { _membership: membership, wallet: Default::default(), is_wallet_due: false }
        });
        Self { notes, outlet, list: SmallVec::new(), last_ticket: 0, bidder }
    }

    pub fn check_room(&self, subject: Subject) -> Result<(), ApiError> {
        if self.list.len() >= limits::SUBSCRIPTIONS && self.list.iter().all(|known| known.subject != subject) {
            return Err(
                Code::TooLarge.because(format!("A connection has at most {} subscriptions", limits::SUBSCRIPTIONS))
            );
        }
        Ok(())
    }

    pub fn add(&mut self, parts: &Parts, subject: Subject, view: View) {
        if let Some(known) = self.find(subject) {
            if known.states_owed == 0 {
                known.membership.ask_state(known.ticket, view);
            }
            known.membership.watcher.progress.lock().view = view;
            known.states_owed = known.states_owed.min(1) + 1;
            return;
        }
        let topic = match subject {
            Subject::Auction(auction) => Topic::Auction(auction),
            Subject::List => Topic::List,
        };
        self.last_ticket += 1;
        let (membership, ticket) = (parts.feed.join(topic, &self.notes, &self.outlet), self.last_ticket);
        membership.watcher.progress.lock().view = view;
        membership.ask_state(ticket, view);
        self.list.reserve_exact(1);
        self.list.push(Subscription {
            subject,
            membership,
            ticket,
            states_owed: 1,
            state: None,
            has_begun: false,
            next_look: None,
            seen_version: 0,
            ladder_number: 0,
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
    /// If a write is sure to follow, a tick alone is left to that.
    pub fn write(
        &mut self,
        parts: &Parts,
        user: Option<&str>,
        now: Instant,
        writes_soon: bool,
        out: &mut Output,
    ) -> Result<usize, Missed> {
        let mut state_bytes = 0;
        for subscription in &mut self.list {
            state_bytes += subscription.write(parts, user, &self.notes, now, writes_soon, out)?;
        }
        self.list.retain(|subscription| subscription.has_begun || subscription.states_owed > 0);
        Ok(state_bytes)
    }

    /// The wallet, if it has changed since the last call.
    pub fn take_wallet(&mut self) -> Option<types::Wallet> {
        let bidder = self.bidder.as_mut()?;
        std::mem::take(&mut bidder.is_wallet_due).then_some(bidder.wallet)
    }

    /// When something falls due without anything arriving.
    pub fn next_due(&self) -> Option<Instant> {
        self.list.iter().filter_map(Subscription::next_due).min().map(|due| due + TICK_WAIT)
    }

    fn take(&mut self, parts: &Parts, user: Option<&str>, note: Note) -> Result<(), Close> {
        match note {
            Note::State { ticket, state } => {
                if let Some(known) = self.list.iter_mut().find(|known| known.ticket == ticket) {
                    known.state = Some(state);
                }
            }
            Note::Watching(wallet) => self.see_wallet(wallet, false),
            Note::Changed(wallet, stake, seq) => {
                self.see_wallet(wallet, true);
                stake.into_iter().for_each(|stake| self.see_stake(stake, seq));
            }
            Note::Rewatching(wallet) => {
                self.see_wallet(wallet, true);
                self.list.iter().for_each(|known| known.ask_stake(parts, user, &self.notes));
            }
            Note::Stake(stake) => self.see_stake(stake, None),
            Note::Position { auction, bid } => {
                if let Some(Some(position)) = self.position(auction) {
                    position.see_answer(bid, Instant::now());
                }
            }
            Note::Lost => return Err(Missed.into()),
            Note::Replaced => {
                return Err(Close(REPLACED, "You have opened too many sockets; this was the oldest".into()));
            }
        }
        Ok(())
    }

    fn see_wallet(&mut self, wallet: types::Wallet, is_news: bool) {
        if let Some(bidder) = self.bidder.as_mut().filter(|bidder| wallet.version > bidder.wallet.version) {
            bidder.wallet = wallet;
            bidder.is_wallet_due |= is_news;
        }
    }

    fn see_stake(&mut self, stake: types::Stake, seq: Option<u64>) {
        match self.position(stake.bid.auction) {
            Some(Some(position)) => position.see_stake(stake, seq),
            Some(position) => *position = Some(Box::new(Position::new(stake, seq))),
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
        writes_soon: bool,
        out: &mut Output,
    ) -> Result<usize, Missed> {
        let (watcher, mut state_bytes) = (self.membership.watcher.clone(), 0);
        // Held throughout, so that the fan-out sees either a tick that was taken in here, or the bid as it is after that.
        let progress = &mut *watcher.progress.lock();
        if let Some(state) = self.state.take() {
            self.states_owed -= 1;
            if self.states_owed > 0 {
                self.membership.ask_state(self.ticket, progress.view);
            }
            match state {
                Ok(State { frames, cursor }) => {
                    // One who subscribes again is still owed the events up to here.
                    self.pull(parts, progress, out)?;
                    frames.iter().for_each(|piece| out.append(piece));
                    state_bytes = frames.iter().map(|piece| piece.len()).sum();
                    progress.cursor.get_or_insert(cursor);
                    (self.has_begun, self.position) = (true, None);
                    self.next_look = progress.view.ladder.then(|| now + PAUSE);
                    self.ask_stake(parts, user, notes);
                }
                Err(error) => refuse(self.subject, error, &mut out.tail),
            }
        }
        let has_events = || progress.cursor.is_some_and(|cursor| self.membership.channel.has_events_after(cursor));
        if !writes_soon || !out.is_empty() || has_events() {
            self.pull(parts, progress, out)?;
        }
        progress.bid = None;
        let is_looking = self.has_begun && (self.position.is_some() || progress.view.ladder);
        let newest = is_looking.then(|| self.membership.channel.newest_tick()).flatten();
        if let (Some(position), Some(user)) = (self.position.as_mut().filter(|_| is_looking), user) {
            let tick = newest.as_ref().map(|newest| &newest.tick);
            if let Some(stake) = position.follow(tick, now) {
                parts.feed.ask_position(stake, notes);
            }
            if let Some((bid, rank_estimated)) = position.next_update(now) {
                Event::PositionUpdate(Bid { rank_estimated, ..Bid::new(user, bid) }).write_frame(&mut out.tail);
                if !progress.view.ladder {
                    // No other rank may be told before then.
                    self.next_look = Some(now + PAUSE);
                }
            }
            progress.bid = position.place(tick.map(|tick| tick.ties).unwrap_or_default());
        }
        self.next_look.take_if(|time| now >= *time);
        newest.iter().for_each(|newest| self.look(newest, progress.view, now, out));
        let wants_any_tick = self.next_look.is_none() && (progress.bid.is_some() || progress.view.ladder);
        progress.wants_tick_from = if wants_any_tick { Some(now) } else { self.next_due() };
        Ok(state_bytes)
    }

    fn next_due(&self) -> Option<Instant> {
        self.next_look.into_iter().chain(self.position.as_ref().and_then(|position| position.next_due())).min()
    }

    /// If a second has passed and the book has changed, writes the ladder and starts the next second.
    fn look(&mut self, newest: &EncodedTick, view: View, now: Instant, out: &mut Output) {
        if self.next_look.is_none() && newest.tick.version > self.seen_version {
            (self.next_look, self.seen_version) = (Some(now + PAUSE), newest.tick.version);
            if view.ladder && std::mem::replace(&mut self.ladder_number, newest.ladder_number) != newest.ladder_number {
                out.tail.extend_from_slice(newest.ladder_frame());
            }
        }
    }

    fn pull(&self, parts: &Parts, progress: &mut Progress, out: &mut Output) -> Result<(), Missed> {
        let Some(cursor) = &mut progress.cursor else { return Ok(()) };
        let skipped = self.membership.channel.pull(cursor, progress.view, out)?;
        if skipped > 0 {
            parts.meters.skipped_ticks.increment(skipped);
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
