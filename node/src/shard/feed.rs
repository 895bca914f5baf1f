//! The routers that are attached, what each subscribes to, and the ticks and events that they are sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::FutureExt;
use outcry_link::{Connection, Frame, ToRouter, Topic, query::Subscribed};
use outcry_types::{Auction, AuctionEvent, AuctionId, Event, Refusal, Schedule, Tick, Wallet, limits};
use tokio::time::Instant;

use super::{Shard, outputs::Output};

const TICK: Duration = Duration::from_millis(100);
const LIST_TICK: Duration = Duration::from_secs(1);
/// An auction may list 10,000 rounds of 16 bytes. These keep a frame well under the link's 64 MiB even then.
const FRAME_ITEMS: usize = 256;
const FRAME_ROUNDS: usize = 2_000_000;

pub struct Feed {
    /// By connection id.
    routers: BTreeMap<u64, Router>,
    next_tick: Instant,
    /// The auctions that the list's subscribers have not been told of.
    unlisted: BTreeSet<AuctionId>,
    next_list: Instant,
}

struct Router {
    connection: Connection,
    auctions: foldhash::HashSet<AuctionId>,
    users: foldhash::HashSet<String>,
    list: bool,
}

impl Feed {
    pub fn new() -> Self {
        Self {
            routers: BTreeMap::new(),
            next_tick: Instant::now(),
            unlisted: BTreeSet::new(),
            next_list: Instant::now(),
        }
    }

    pub fn watched_users(&self) -> usize {
        self.routers.values().map(|router| router.users.len()).sum()
    }

    fn router(&mut self, connection: &Connection) -> Result<&mut Router, Refusal> {
        self.routers.get_mut(&connection.id()).ok_or(Refusal::Unavailable)
    }
}

impl Shard {
    pub(super) fn attach(&mut self, connection: Connection) {
        self.drop_routers(|router| router.connection.is_closed() || router.connection.id() == connection.id());
        self.reply(&connection, ToRouter::Attached { epoch: self.epoch });
        let router = Router { connection, auctions: Default::default(), users: Default::default(), list: false };
        self.feed.routers.insert(router.connection.id(), router);
    }

    pub(super) fn detach_routers(&self) {
        for router in self.feed.routers.values() {
            router
                .connection
                .send(Frame::ToRouter { shard: self.id, message: ToRouter::Detached { epoch: self.epoch } });
        }
    }

    pub(super) fn subscribe_auction(&mut self, connection: &Connection, id: AuctionId) -> Result<Subscribed, Refusal> {
        let auction = self.engine.auction(id)?.into();
        self.feed.router(connection)?.auctions.insert(id);
        Ok(Subscribed { auction, tick: self.engine.tick(id)?, last_event: self.engine.last_event(id)? })
    }

    pub(super) fn subscribe_list(&mut self, connection: &Connection) -> Result<Vec<Auction>, Refusal> {
        self.feed.router(connection)?.list = true;
        Ok(one_frame_of(&mut self.engine.live_auctions().take(limits::PAGE_ITEMS as usize)))
    }

    pub(super) fn subscribe_user(&mut self, connection: &Connection, user: &str) -> Result<Wallet, Refusal> {
        self.feed.router(connection)?.users.insert(user.into());
        self.engine.set_watched(user, true);
        Ok(self.engine.wallet(user))
    }

    pub(super) fn unsubscribe(&mut self, connection: &Connection, topic: &Topic) {
        let Some(router) = self.feed.routers.get_mut(&connection.id()) else { return };
        match topic {
            Topic::Auction(id) => _ = router.auctions.remove(id),
            Topic::List => router.list = false,
            Topic::User(user) => {
                router.users.remove(user);
                self.unwatch_if_unwanted(user);
            }
        }
    }

    /// Passes on the events of the last step, so that they keep their order with the answers around them.
    pub(super) fn announce(&mut self) {
        if self.engine.events.is_empty() {
            return;
        }
        let events = std::mem::take(&mut self.engine.events);
        for AuctionEvent { auction, time, event, .. } in &events {
            if let (Event::RoundClosed(result), Ok(rounds)) = (event, self.engine.closed_rounds(*auction)) {
                self.gauges
                    .closed(Duration::from_millis(time.saturating_sub(rounds[result.round as usize - 1].ended_at)));
            }
        }
        self.send_each(&events, |router, event| router.auctions.contains(&event.auction), ToRouter::Events);
        self.held.push(Output::Task(async move { events.iter().for_each(log) }.boxed()));
    }

    pub(super) fn publish(&mut self, now: Instant) {
        if self.held.is_full() {
            return;
        }
        if self.engine.has_news() && self.feed.next_tick <= now {
            // A steady stream keeps the beat; after a pause, the first change goes out at once.
            let on_beat = self.feed.next_tick + TICK;
            self.feed.next_tick = if on_beat > now + TICK / 2 { on_beat } else { now + TICK };
            self.tick();
        }
        if !self.feed.unlisted.is_empty() && self.feed.next_list <= now {
            self.feed.next_list = now + LIST_TICK;
            let changed = std::mem::take(&mut self.feed.unlisted);
            let auctions: Vec<_> = changed.into_iter().filter_map(|id| self.engine.auction(id).ok()).collect();
            self.send_each(&auctions, |router, _| router.list, ToRouter::Changed);
        }
    }

    pub(super) fn next_publication(&self) -> Option<Instant> {
        let tick = self.engine.has_news().then_some(self.feed.next_tick);
        let list = self.feed.unlisted.first().map(|_| self.feed.next_list);
        tick.into_iter().chain(list).min().filter(|_| !self.held.is_full())
    }

    fn tick(&mut self) {
        self.drop_routers(|router| router.connection.is_closed());
        let (changed, routers) = (self.engine.take_changed(), &self.feed.routers);
        let mut ticks = Vec::new();
        for &id in &changed {
            let placed = self.engine.take_placed(id);
            if routers.values().any(|router| router.auctions.contains(&id)) {
                ticks.extend(self.engine.tick(id).map(|tick| Tick { placed, ..tick }));
            }
        }
        if routers.values().any(|router| router.list) {
            self.feed.unlisted.extend(changed);
        }
        let notices = self.engine.take_notices();
        self.send_each(&notices, |router, notice| router.users.contains(&notice.user), ToRouter::Users);
        self.send_each(&ticks, |router, tick| router.auctions.contains(&tick.auction), ToRouter::Ticks);
    }

    /// Sends each router the items that it wants, in frames of a bounded size.
    fn send_each<T: Clone>(&mut self, items: &[T], wants: impl Fn(&Router, &T) -> bool, frame: fn(Vec<T>) -> ToRouter) {
        for router in self.feed.routers.values() {
            for some in items.chunks(FRAME_ITEMS) {
                let wanted: Vec<T> = some.iter().filter(|item| wants(router, item)).cloned().collect();
                if !wanted.is_empty() {
                    self.held.send(router.connection.clone(), frame(wanted));
                }
            }
        }
    }

    fn drop_routers(&mut self, is_gone: impl Fn(&Router) -> bool) {
        let gone: Vec<_> = self.feed.routers.extract_if(.., |_, router| is_gone(router)).collect();
        gone.iter().flat_map(|(_, router)| &router.users).for_each(|user| self.unwatch_if_unwanted(user));
    }

    fn unwatch_if_unwanted(&mut self, user: &str) {
        if !self.feed.routers.values().any(|router| router.users.contains(user)) {
            self.engine.set_watched(user, false);
        }
    }
}

/// Takes as many of the auctions as surely fit one frame.
pub fn one_frame_of(auctions: &mut impl Iterator<Item = Auction>) -> Vec<Auction> {
    let (mut taken, mut rounds) = (Vec::new(), 0);
    while rounds < FRAME_ROUNDS
        && let Some(auction) = auctions.next()
    {
        if let Schedule::Listed(listed) = &auction.settings.schedule {
            rounds += listed.len();
        }
        taken.push(auction);
    }
    taken
}

fn log(AuctionEvent { auction, event, .. }: &AuctionEvent) {
    match *event {
        Event::RoundStarted { round, ends_at, gifts } => {
            tracing::info!(auctionId = %auction, roundNumber = round, roundEndTs = ends_at, gifts, "round started");
        }
        Event::RoundExtended { round, ends_at, reason } => {
            tracing::info!(auctionId = %auction, roundNumber = round, roundEndTs = ends_at, reason = format!("{reason:?}").to_lowercase(), "round extended");
        }
        Event::RoundClosed(ref result) => {
            tracing::info!(auctionId = %auction, roundNumber = result.round, winnerCount = result.winner_count, "round closed");
        }
        Event::RoundSettled(ref result) => {
            tracing::info!(auctionId = %auction, roundNumber = result.round, "round settled")
        }
        Event::StatusChanged(ref view) => {
            tracing::info!(auctionId = %auction, status = format!("{:?}", view.status).to_lowercase(), "auction status changed");
        }
        Event::Finished(_) => {}
    }
}
