//! The auctions' part in a close: markers go out at the deadline, and the round closes when they are back by every
//! path. `outcry_link::Marker` has the protocol.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use outcry_engine::DueRound;
use outcry_link::{Closing, Connection, Frame, Marker, Peer, Release, RouterId, ToRouter};
use outcry_types::{AuctionId, ShardId};
use tokio::time::Instant;

use super::{Shard, outputs::Output};

/// How often a new marker leaves while a close waits.
const REPEAT: Duration = Duration::from_millis(100);
/// How long a router may be silent, or take to attach again, before closes go on without it.
const ROUTER_PATIENCE: Duration = Duration::from_secs(1);

pub struct Closes {
    /// A marker's number is the time since then in microseconds, so it also tells when the marker left.
    started: Instant,
    last_marker: u64,
    /// The rounds that wait, with the first marker that left after their deadline.
    due: BTreeMap<AuctionId, (DueRound, u64)>,
    /// The same by marker. It may also name rounds that no longer wait.
    in_order: VecDeque<(u64, AuctionId)>,
    /// For each shard, the latest marker that came straight back.
    returned: Vec<u64>,
    routers: BTreeMap<RouterId, Router>,
}

struct Router {
    connection: Connection,
    /// For each shard, the latest marker that came back through this router.
    returned: Vec<u64>,
    /// When the first marker left that it has not said it has seen.
    silent_since: Option<Instant>,
    /// When its connection was found closed.
    lost_at: Option<Instant>,
}

impl Closes {
    pub fn new(shards: u16) -> Self {
        metrics::counter!("outcry_silent_routers_total").increment(0);
        Self {
            started: Instant::now(),
            last_marker: 0,
            due: BTreeMap::new(),
            in_order: VecDeque::new(),
            returned: vec![0; shards.into()],
            routers: BTreeMap::new(),
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn next_marker(&self) -> Option<Instant> {
        self.is_waiting().then(|| self.left_at(self.last_marker) + REPEAT)
    }

    pub fn router_of(&self, connection: &Connection) -> Option<RouterId> {
        self.routers.iter().find(|(_, router)| router.connection.id() == connection.id()).map(|(&id, _)| id)
    }

    /// The router has drained, and is not waited for.
    pub fn forget_router(&mut self, connection: &Connection) {
        self.routers.retain(|_, router| router.connection.id() != connection.id());
    }

    pub fn marker_returned(&mut self, from: ShardId, number: u64, router: Option<RouterId>) {
        let returned = match router {
            Some(router) => self.routers.get_mut(&router).map(|router| &mut router.returned),
            None => Some(&mut self.returned),
        };
        if let Some(latest) = returned.map(|returned| &mut returned[usize::from(from)]) {
            *latest = number.max(*latest);
        }
    }

    fn left_at(&self, marker: u64) -> Instant {
        self.started + Duration::from_micros(marker)
    }

    fn next_number(&mut self, now: Instant) -> u64 {
        self.last_marker = ((now - self.started).as_micros() as u64).max(self.last_marker + 1);
        self.last_marker
    }
}

impl Shard {
    /// From now on closes wait for this router too. It learns which rounds are closing before it can send a bid.
    pub(super) fn await_router(&mut self, id: RouterId, connection: &Connection) {
        let new = Router {
            connection: connection.clone(),
            returned: vec![0; self.engine.shards().into()],
            silent_since: None,
            lost_at: None,
        };
        if let Some(old) = self.closes.routers.insert(id, new) {
            self.closes.routers.entry(id).and_modify(|new| new.silent_since = old.silent_since);
            // What is still on its way there must not arrive behind a later marker.
            if old.connection.id() != connection.id() {
                old.connection.close();
            }
        }
        if self.closes.is_waiting() {
            let marker = self.new_marker(Instant::now());
            let closing = self.closes.due.values().map(|&(round, _)| self.closing(round)).collect();
            connection.send(Frame::ToRouter { shard: self.id, message: ToRouter::Marker { marker, closing } });
        }
    }

    /// Sends the markers that are due. This waits for no commit, and needs no room in the batch.
    pub(super) fn watch_deadlines(&mut self, now: Instant) {
        self.take_moved_deadlines();
        self.drop_silent_routers(now);
        let rounds = self.engine.take_due_rounds();
        if rounds.is_empty() && self.closes.next_marker().is_none_or(|time| now < time) {
            return;
        }
        let marker = self.new_marker(now);
        let closing: Vec<_> = rounds.iter().map(|&round| self.closing(round)).collect();
        for round in rounds {
            self.closes.due.insert(round.auction, (round, marker.number));
            self.closes.in_order.push_back((marker.number, round.auction));
        }
        for router in self.closes.routers.values_mut() {
            router.silent_since.get_or_insert(now);
            let message = ToRouter::Marker { marker, closing: closing.clone() };
            router.connection.send(Frame::ToRouter { shard: self.id, message });
        }
        (0..self.engine.shards()).for_each(|shard| self.context.mail.send(self.id, shard, Peer::Marker(marker)));
    }

    /// Closes the next round whose marker is back by every path; false if there is none.
    pub(super) fn close_next(&mut self) -> bool {
        let closes = &mut self.closes;
        let Some(&(number, auction)) = closes.in_order.front() else { return false };
        if let Some(&(round, _)) = closes.due.get(&auction).filter(|(_, current)| *current == number) {
            // A new owner does not know the routers yet. They may hold bids that were in time.
            let least = number.max(ROUTER_PATIENCE.as_micros() as u64);
            let mut paths = closes.routers.values().flat_map(|router| &router.returned).chain(&closes.returned);
            if paths.any(|&returned| returned < least) {
                return false;
            }
            self.engine.close(round);
        }
        closes.in_order.pop_front();
        true
    }

    /// Tells the coordinator of new deadlines, and the routers of rounds that no longer wait.
    fn take_moved_deadlines(&mut self) {
        let moved = self.engine.take_moved_deadlines();
        if moved.is_empty() {
            return;
        }
        let releases = moved.iter().filter_map(|&auction| {
            let (waited, is_over) = (self.closes.due.remove(&auction), self.engine.is_over(auction) == Ok(true));
            (waited.is_some() || is_over).then_some(Release { auction, number: self.closes.last_marker, is_over })
        });
        let releases: Vec<_> = releases.collect();
        for router in self.closes.routers.values().filter(|_| !releases.is_empty()) {
            self.held.send(router.connection.clone(), ToRouter::Released(releases.clone()));
        }
        self.held.push(Output::Deadlines(moved.into_iter().map(|id| (id, self.engine.deadline(id))).collect()));
        if !self.closes.is_waiting() {
            self.closes.in_order.clear();
            self.closes.routers.values_mut().for_each(|router| router.silent_since = None);
        }
    }

    /// A router says that it has seen a marker only while it reaches every shard. So its silence is held against it
    /// only for time in which every shard is known to have been up.
    fn drop_silent_routers(&mut self, now: Instant) {
        let is_waiting = self.closes.is_waiting();
        let seen = if is_waiting { self.mailbox.take_markers_seen() } else { Vec::new() };
        let all_up_at = || self.closes.left_at(self.closes.returned.iter().copied().min().unwrap_or(0));
        let up = is_waiting.then(|| self.outages.last_ended()..all_up_at());
        let gone = self.closes.routers.extract_if(.., |_, router| {
            if seen.contains(&router.connection.id()) {
                router.silent_since = None;
            }
            match &up {
                Some(up) => router.silent_since.is_some_and(|since| since.max(up.start) + ROUTER_PATIENCE <= up.end),
                None => router.connection.is_closed() && *router.lost_at.get_or_insert(now) + ROUTER_PATIENCE <= now,
            }
        });
        let gone: Vec<_> = gone.collect();
        if is_waiting && !gone.is_empty() {
            tracing::warn!(shard = self.id, routers = gone.len(), "cut off routers that held up a round's close");
            metrics::counter!("outcry_silent_routers_total").increment(gone.len() as u64);
            gone.iter().for_each(|(_, router)| router.connection.close());
            self.outage(now - ROUTER_PATIENCE, now);
        }
    }

    fn new_marker(&mut self, now: Instant) -> Marker {
        Marker { shard: self.id, epoch: self.epoch, number: self.closes.next_number(now) }
    }

    fn closing(&self, DueRound { auction, round, deadline }: DueRound) -> Closing {
        Closing { auction, round, since_ms: self.context.clock.now().saturating_sub(deadline) }
    }
}
