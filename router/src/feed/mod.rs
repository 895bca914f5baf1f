//! What shards publish, on its way to sockets.
//!
//! Each topic that a socket follows has one [`Channel`], into which ticks and events are encoded once. Sockets pull
//! from channels at their own pace, so a slow one costs nothing, and `fanout` wakes them for what is urgent. A plain tick
//! needs no task: `sweeper` writes it.

mod channel;
mod fanout;
mod list;
mod note;
mod outlet;
mod schedule;
mod sweeper;
mod tick;
mod topics;
mod watcher;

use std::sync::Arc;

pub use channel::Missed;
pub use note::{Note, State, Subscriber};
use outcry_api::{ApiError, event::Event, message::View};
use outcry_link::{
    ToRouter, Topic,
    query::{GetStake, SubscribeAuction, SubscribeList, SubscribeUser, Subscribed},
};
use outcry_types::{AuctionId, BidStatus, Failure, ShardId, Stake, Standing, UserNotice};
pub use outlet::Outlet;
use parking_lot::Mutex;
pub use tick::EncodedTick;
pub use watcher::Progress;

use self::{channel::Channel, fanout::Fanout, list::List, sweeper::Sweeper, topics::Topics, watcher::Watcher};
use crate::{
    meters,
    tasks::Tasks,
    upstream::{Listener, Upstream},
};

pub struct Feed {
    topics: Arc<Topics>,
    list: Arc<List>,
}

/// A socket's place among a channel's subscribers. Dropping it leaves the channel.
pub struct Membership {
    feed: Arc<Feed>,
    pub channel: Arc<Channel>,
    pub watcher: Arc<Watcher>,
    key: usize,
}

impl Feed {
    pub fn start(upstream: Arc<Upstream>, tasks: &Tasks) -> Arc<Self> {
        let sweeper = Sweeper::start(&meters::skipped_ticks()).expect("a few more threads");
        let (fanout, list) = (Fanout::new(sweeper), Arc::<List>::default());
        tasks.spawn(fanout::run(fanout.clone(), upstream.clone()));
        let topics = Arc::new(Topics { upstream, channels: Default::default(), fanout });
        tasks.spawn(list.clone().send_updates(topics.clone()));
        tasks.spawn(list.clone().send_states(topics.clone()));
        Arc::new(Self { topics, list })
    }

    /// Nothing flows until [`Membership::ask_state`] is called.
    pub fn join(self: &Arc<Self>, topic: Topic, subscriber: &Subscriber, outlet: &Arc<Mutex<Outlet>>) -> Membership {
        let watcher = Arc::new(Watcher::new(subscriber.clone(), outlet.clone()));
        let channel = self.topics.channels.entry(topic.clone()).or_insert_with(|| Arc::new(Channel::new(topic)));
        let key = channel.add(watcher.clone());
        Membership { feed: self.clone(), channel: channel.clone(), watcher, key }
    }

    /// Brings `subscriber` a [`Note::Stake`] if the user has a bid in the auction.
    pub fn ask_stake(&self, user: &str, auction: AuctionId, subscriber: &Subscriber) {
        let subscriber = subscriber.clone();
        // If this fails, the shard is away, and `Note::Rewatching` will have the socket ask again.
        self.topics.upstream.call(GetStake { user: user.to_owned(), auction }, move |answer| {
            if let Ok((Some(stake), _)) = answer {
                subscriber.post(Note::Stake(stake));
            }
        });
    }

    pub fn ask_position(&self, stake: Stake, subscriber: &Subscriber) {
        self.topics.fanout.ask_position(stake, subscriber);
    }

    /// A bid that has ended or may be winning is told at once. Other news is spread out like a tick, and shares its write.
    fn tell_users(&self, notices: Vec<UserNotice>) {
        let is_urgent = |Stake { bid, .. }| {
            let tick = self.topics.channel(&Topic::Auction(bid.auction)).and_then(|channel| channel.newest_tick());
            let at_best = Standing { amount: bid.amount, order: 0, paddle: bid.paddle };
            bid.status != BidStatus::Active || tick.is_none_or(|newest| newest.tick.is_winning(at_best))
        };
        let mut later = Vec::new();
        for UserNotice { user, wallet, stake, seq } in notices {
            // A bidder who awaits a verdict gets their wallet with it.
            match self.topics.channel(&Topic::User(user)).filter(|it| it.tell(|| Note::Changed(wallet, stake, seq))) {
                Some(channel) if stake.is_some_and(is_urgent) => self.topics.fanout.wake(&channel),
                Some(channel) => later.extend_from_slice(&channel.watchers()),
                None => {}
            }
        }
        self.topics.fanout.sweeper.sweep(None, &later.into());
    }
}

impl Listener for Feed {
    fn attached(self: Arc<Self>, shard: ShardId) {
        let on_shard =
            self.topics.channels.iter().filter(|channel| self.topics.shards_of(&channel.topic).contains(&shard));
        let channels: Vec<_> = on_shard.map(|channel| channel.clone()).collect();
        for channel in &channels {
            match channel.topic.clone() {
                Topic::Auction(auction) => {
                    self.topics.renew(shard, channel, SubscribeAuction { auction }, |_, channel, state| {
                        channel.align(state.last_event);
                        // What changed while the shard was away may never come as a tick.
                        channel.set_tick(state.tick);
                    })
                }
                Topic::User(user) => self.topics.renew(shard, channel, SubscribeUser { user }, |_, channel, wallet| {
                    channel.tell(|| Note::Rewatching(wallet));
                }),
                Topic::List => {
                    let list = self.list.clone();
                    self.topics
                        .renew(shard, channel, SubscribeList {}, move |topics, _, live| list.renew(topics, shard, live))
                }
            }
        }
    }

    fn published(&self, message: ToRouter) {
        match message {
            ToRouter::Ticks(ticks) => {
                for tick in ticks {
                    if let Some(channel) = self.topics.channel(&Topic::Auction(tick.auction)) {
                        channel.set_tick(tick);
                        self.topics.fanout.spread_tick(&channel);
                    }
                }
            }
            ToRouter::Events(events) => {
                for event in events {
                    self.topics.publish(&Topic::Auction(event.auction), |channel| channel.publish(event));
                }
            }
            ToRouter::Users(notices) => self.tell_users(notices),
            ToRouter::Changed(auctions) => self.list.changed(auctions),
            _ => {}
        }
    }
}

impl Membership {
    /// Starts the flow. The subscriber gets a [`Note::State`] with `ticket`, or for a user a [`Note::Watching`].
    pub fn ask_state(&self, ticket: u64, view: View) {
        let (shard, subscriber) =
            (self.feed.topics.shards_of(&self.channel.topic).start, self.watcher.subscriber.clone());
        match self.channel.topic.clone() {
            Topic::Auction(auction) => self.feed.topics.subscribe(
                shard,
                &self.channel,
                SubscribeAuction { auction },
                move |_, channel, answer| {
                    subscriber.post(Note::State { ticket, state: auction_state(channel, answer, view) });
                },
            ),
            Topic::User(user) => self.feed.topics.subscribe(
                shard,
                &self.channel,
                SubscribeUser { user },
                move |topics, channel, answer| match answer {
                    Ok(wallet) => subscriber.leave(Note::Watching(wallet)),
                    Err(_) => topics.failed(shard, channel),
                },
            ),
            Topic::List => self.feed.list.ask_state(subscriber, ticket),
        }
    }

    /// Closes all but the newest `most` sockets that follow this topic.
    pub fn replace_oldest(&self, most: usize) {
        self.channel.replace_oldest(most);
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        // A sweep may still hold the watcher.
        self.watcher.progress.lock().cursor = None;
        // Under the entry's lock, so that the next to join subscribes after this unsubscribes.
        let feed = &self.feed;
        feed.topics.channels.remove_if(&self.channel.topic, |topic, channel| {
            let is_deserted = channel.remove(self.key) == 0;
            if is_deserted {
                feed.topics.shards_of(topic).for_each(|shard| feed.topics.upstream.unsubscribe(shard, topic.clone()));
            }
            if is_deserted && *topic == Topic::List {
                feed.list.forget();
            }
            is_deserted
        });
    }
}

fn auction_state(channel: &Channel, answer: Result<Subscribed, Failure>, view: View) -> Result<State, ApiError> {
    let Subscribed { auction, tick, last_event } = answer?;
    let cursor = channel.align(last_event);
    let mut frames = channel.first_update(*auction, tick.time);
    frames.push(Event::bid_update(&tick, view.top).to_frame().into());
    frames.extend(view.ladder.then(|| Event::ladder_update(&tick).to_frame().into()));
    Ok(State { frames, cursor })
}
