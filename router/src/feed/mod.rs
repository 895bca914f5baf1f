//! What shards publish, on its way to sockets.
//!
//! Each topic that a socket follows has one [`Channel`], into which ticks and events are encoded once. Sockets pull
//! from channels at their own pace, so a slow one costs nothing; `fanout` wakes them when there is something to pull.

mod channel;
mod fanout;
mod list;

use std::sync::Arc;

pub use channel::{Cursor, Missed};
use dashmap::{DashMap, Entry};
use outcry_api::{ApiError, event::Event};
use outcry_link::{
    Ask, ToRouter, Topic,
    query::{GetStake, SubscribeAuction, SubscribeList, SubscribeUser, Subscribed},
};
use outcry_types::{AuctionId, Bid, Failure, ShardId, Slot, Stake, UserNotice, Wallet};

use self::{channel::Channel, fanout::Fanout, list::List};
use crate::{
    Tasks,
    mailbox::Mailbox,
    upstream::{Listener, Upstream},
};

pub struct Feed {
    upstream: Arc<Upstream>,
    channels: DashMap<Topic, Arc<Channel>, foldhash::fast::RandomState>,
    fanout: Fanout,
    list: List,
}

/// A socket, as the feed knows it.
pub type Subscriber = Arc<Mailbox<Note>>;

/// What concerns one socket alone.
pub enum Note {
    /// The answer to [`Membership::ask_state`].
    State { ticket: u64, state: Result<State, ApiError> },
    /// The user's wallet as it was when they were first watched.
    Watching(Wallet),
    /// The wallet changed, or the bid, or both.
    Changed(Wallet, Option<Stake>),
    /// The answer to [`Feed::ask_stake`].
    Stake(Stake),
    /// The user's shard moved, and notices may have been lost.
    Rewatching(Wallet),
    /// The answer to [`Feed::ask_position`].
    Position { auction: AuctionId, bid: Option<Bid> },
    /// A topic can no longer be followed.
    Lost,
}

/// A topic's present state as frames, and the place in its channel from which to go on.
pub struct State {
    pub frames: Vec<u8>,
    pub cursor: Cursor,
}

/// A socket's place among a channel's subscribers. Dropping it leaves the channel.
pub struct Membership {
    feed: Arc<Feed>,
    pub channel: Arc<Channel>,
    subscriber: Subscriber,
    key: usize,
}

impl Feed {
    pub fn start(upstream: Arc<Upstream>, tasks: &Tasks) -> Arc<Self> {
        let feed =
            Arc::new(Self { upstream, channels: DashMap::default(), fanout: Fanout::default(), list: List::default() });
        tasks.spawn(fanout::run(feed.clone()));
        tasks.spawn(list::run(feed.clone()));
        feed
    }

    /// Nothing flows until [`Membership::ask_state`] is called.
    pub fn join(self: &Arc<Self>, topic: Topic, subscriber: &Subscriber) -> Membership {
        let channel = self.channels.entry(topic.clone()).or_insert_with(|| Arc::new(Channel::new(topic)));
        let key = channel.add(subscriber);
        Membership { feed: self.clone(), channel: channel.clone(), subscriber: subscriber.clone(), key }
    }

    /// Brings `subscriber` a [`Note::Stake`] if the user has a bid in the auction.
    pub fn ask_stake(&self, user: &str, auction: AuctionId, subscriber: &Subscriber) {
        let subscriber = subscriber.clone();
        // If this fails, the shard is away, and `Note::Rewatching` will have the socket ask again.
        self.upstream.call(GetStake { user: user.to_owned(), auction }, move |answer| {
            if let Ok((Some(stake), _)) = answer {
                subscriber.post(Note::Stake(stake));
            }
        });
    }

    pub fn ask_position(&self, stake: Stake, subscriber: &Subscriber) {
        self.fanout.ask_position(stake, subscriber);
    }

    fn channel(&self, topic: &Topic) -> Option<Arc<Channel>> {
        self.channels.get(topic).map(|channel| channel.clone())
    }

    fn shards_of(&self, topic: &Topic) -> std::ops::Range<ShardId> {
        let shard = match topic {
            Topic::Auction(auction) => self.upstream.shard_of(auction.slot()),
            Topic::User(user) => self.upstream.shard_of(Slot::of(user)),
            Topic::List => return self.upstream.every_shard(),
        };
        shard..shard + 1
    }

    /// Subscribes at a shard. `reply` runs after all that is older than the answer, and before all that is newer.
    fn subscribe<Q: Ask>(
        self: &Arc<Self>,
        shard: ShardId,
        channel: &Arc<Channel>,
        query: Q,
        reply: impl FnOnce(&Arc<Self>, &Arc<Channel>, Result<Q::Answer, Failure>) + Send + 'static,
    ) {
        let (feed, channel) = (self.clone(), channel.clone());
        self.upstream.call_shard(shard, query, move |answer| {
            // The call may have been sent again after its last subscriber had left.
            if let Entry::Vacant(vacant) = feed.channels.entry(channel.topic.clone()) {
                feed.upstream.unsubscribe(shard, vacant.key().clone());
            }
            reply(&feed, &channel, answer);
        });
    }

    /// Subscribes again after a shard has moved, and hands the topic's state to `catch_up`.
    fn renew<Q: Ask>(
        self: &Arc<Self>,
        shard: ShardId,
        channel: &Arc<Channel>,
        query: Q,
        catch_up: impl FnOnce(&Arc<Self>, &Channel, Q::Answer) + Send + 'static,
    ) {
        self.subscribe(shard, channel, query, move |feed, channel, answer| {
            match answer {
                Ok(state) => catch_up(feed, channel, state),
                Err(_) => feed.failed(shard, channel),
            }
            feed.fanout.wake(channel);
        });
    }

    /// Subscribing failed. If the shard is away, its return brings another try.
    fn failed(&self, shard: ShardId, channel: &Arc<Channel>) {
        if self.upstream.is_attached_to(shard) {
            channel.tell(|| Note::Lost);
            self.fanout.wake(channel);
        }
    }

    fn publish(&self, topic: &Topic, write: impl FnOnce(&Channel)) {
        if let Some(channel) = self.channel(topic) {
            write(&channel);
            self.fanout.wake(&channel);
        }
    }
}

impl Listener for Feed {
    fn attached(self: Arc<Self>, shard: ShardId) {
        let on_shard = self.channels.iter().filter(|channel| self.shards_of(&channel.topic).contains(&shard));
        let channels: Vec<_> = on_shard.map(|channel| channel.clone()).collect();
        for channel in &channels {
            match channel.topic.clone() {
                Topic::Auction(auction) => {
                    self.renew(shard, channel, SubscribeAuction { auction }, |_, channel, state| {
                        channel.align(state.last_event, &state.tick);
                        // What changed while the shard was away may never come as a tick.
                        channel.set_tick(&state.tick);
                    })
                }
                Topic::User(user) => self.renew(shard, channel, SubscribeUser { user }, |_, channel, wallet| {
                    channel.tell(|| Note::Rewatching(wallet));
                }),
                Topic::List => {
                    self.renew(shard, channel, SubscribeList {}, move |feed, _, live| list::renew(feed, shard, live))
                }
            }
        }
    }

    fn published(&self, message: ToRouter) {
        match message {
            ToRouter::Ticks(ticks) => {
                for tick in ticks {
                    self.publish(&Topic::Auction(tick.auction), |channel| channel.set_tick(&tick));
                }
            }
            ToRouter::Events(events) => {
                for event in events {
                    let (topic, number) = (Topic::Auction(event.auction), event.number);
                    self.publish(&topic, |channel| channel.append(Some(number), &event.into()));
                }
            }
            ToRouter::Users(notices) => {
                for UserNotice { user, wallet, stake } in notices {
                    // A bidder who awaits a verdict gets their wallet with it.
                    if let Some(channel) = self.channels.get(&Topic::User(user))
                        && channel.tell(|| Note::Changed(wallet, stake))
                    {
                        self.fanout.wake(&channel);
                    }
                }
            }
            ToRouter::Changed(auctions) => self.list.changed(auctions),
            _ => {}
        }
    }
}

impl Membership {
    /// Starts the flow. The subscriber gets a [`Note::State`] with `ticket`, or for a user a [`Note::Watching`].
    pub fn ask_state(&self, ticket: u64) {
        let (shard, subscriber) = (self.feed.shards_of(&self.channel.topic).start, self.subscriber.clone());
        match self.channel.topic.clone() {
            Topic::Auction(auction) => {
                self.feed.subscribe(shard, &self.channel, SubscribeAuction { auction }, move |_, channel, answer| {
                    subscriber.post(Note::State { ticket, state: auction_state(channel, answer) });
                })
            }
            Topic::User(user) => {
                self.feed.subscribe(shard, &self.channel, SubscribeUser { user }, move |feed, channel, answer| {
                    match answer {
                        Ok(wallet) => subscriber.leave(Note::Watching(wallet)),
                        Err(_) => feed.failed(shard, channel),
                    }
                })
            }
            Topic::List => {
                let state = list::state(&self.feed, &self.channel);
                tokio::spawn(async move { subscriber.post(Note::State { ticket, state: state.await }) });
            }
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        // Under the entry's lock, so that the next to join subscribes after this unsubscribes.
        let feed = &self.feed;
        feed.channels.remove_if(&self.channel.topic, |topic, channel| {
            let is_deserted = channel.remove(self.key) == 0;
            if is_deserted {
                feed.shards_of(topic).for_each(|shard| feed.upstream.unsubscribe(shard, topic.clone()));
            }
            if is_deserted && *topic == Topic::List {
                feed.list.forget();
            }
            is_deserted
        });
    }
}

fn auction_state(channel: &Channel, answer: Result<Subscribed, Failure>) -> Result<State, ApiError> {
    let Subscribed { auction, tick, last_event } = answer?;
    let cursor = channel.align(last_event, &tick);
    let mut frames = Vec::new();
    Event::auction_update(*auction, tick.time).write_frame(&mut frames);
    Event::bid_update(&tick).write_frame(&mut frames);
    Ok(State { frames, cursor })
}
