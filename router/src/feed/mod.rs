//! What shards publish, on its way to sockets.
//!
//! Each topic that a socket follows has one [`Channel`], into which ticks and events are encoded once. Sockets pull
//! from channels at their own pace, so a slow one costs nothing; `fanout` wakes them when there is something to pull.

mod channel;
mod fanout;
mod list;
mod note;
mod schedule;
mod topics;

use std::sync::Arc;

pub use channel::Missed;
pub use note::{Cursor, Note, State, Subscriber};
use outcry_api::{ApiError, event::Event};
use outcry_link::{
    ToRouter, Topic,
    query::{GetStake, SubscribeAuction, SubscribeList, SubscribeUser, Subscribed},
};
use outcry_types::{AuctionId, Failure, ShardId, Stake, UserNotice};

use self::{channel::Channel, fanout::Fanout, list::List, topics::Topics};
use crate::{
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
    subscriber: Subscriber,
    key: usize,
}

impl Feed {
    pub fn start(upstream: Arc<Upstream>, tasks: &Tasks) -> Arc<Self> {
        let (fanout, list) = (Arc::<Fanout>::default(), Arc::<List>::default());
        tasks.spawn(fanout::run(fanout.clone(), upstream.clone()));
        let topics = Arc::new(Topics { upstream, channels: Default::default(), fanout });
        tasks.spawn(list.clone().send_updates(topics.clone()));
        tasks.spawn(list.clone().send_states(topics.clone()));
        Arc::new(Self { topics, list })
    }

    /// Nothing flows until [`Membership::ask_state`] is called.
    pub fn join(self: &Arc<Self>, topic: Topic, subscriber: &Subscriber) -> Membership {
        let channel = self.topics.channels.entry(topic.clone()).or_insert_with(|| Arc::new(Channel::new(topic)));
        let key = channel.add(subscriber);
        Membership { feed: self.clone(), channel: channel.clone(), subscriber: subscriber.clone(), key }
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
                        channel.align(state.last_event, &state.tick);
                        // What changed while the shard was away may never come as a tick.
                        channel.set_tick(&state.tick);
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
                    self.topics.publish(&Topic::Auction(tick.auction), |channel| channel.set_tick(&tick));
                }
            }
            ToRouter::Events(events) => {
                for event in events {
                    self.topics.publish(&Topic::Auction(event.auction), |channel| channel.publish(event));
                }
            }
            ToRouter::Users(notices) => {
                for UserNotice { user, wallet, stake } in notices {
                    // A bidder who awaits a verdict gets their wallet with it.
                    if let Some(channel) = self.topics.channels.get(&Topic::User(user))
                        && channel.tell(|| Note::Changed(wallet, stake))
                    {
                        self.topics.fanout.wake(&channel);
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
        let (shard, subscriber) = (self.feed.topics.shards_of(&self.channel.topic).start, self.subscriber.clone());
        match self.channel.topic.clone() {
            Topic::Auction(auction) => self.feed.topics.subscribe(
                shard,
                &self.channel,
                SubscribeAuction { auction },
                move |_, channel, answer| {
                    subscriber.post(Note::State { ticket, state: auction_state(channel, answer) });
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

fn auction_state(channel: &Channel, answer: Result<Subscribed, Failure>) -> Result<State, ApiError> {
    let Subscribed { auction, tick, last_event } = answer?;
    let cursor = channel.align(last_event, &tick);
    let mut frames = channel.first_update(*auction, tick.time);
    frames.push(Event::bid_update(&tick).to_frame().into());
    Ok(State { frames, cursor })
}
