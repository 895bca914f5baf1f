//! The channels that have subscribers, and this router's subscriptions to them at the shards.

use std::sync::Arc;

use dashmap::{DashMap, Entry};
use outcry_link::{Ask, Topic};
use outcry_types::{Failure, ShardId, Slot};

use super::{channel::Channel, fanout::Fanout, note::Note};
use crate::upstream::Upstream;

pub struct Topics {
    pub upstream: Arc<Upstream>,
    pub channels: DashMap<Topic, Arc<Channel>, foldhash::fast::RandomState>,
    pub fanout: Arc<Fanout>,
}

impl Topics {
    pub fn channel(&self, topic: &Topic) -> Option<Arc<Channel>> {
        self.channels.get(topic).map(|channel| channel.clone())
    }

    pub fn shards_of(&self, topic: &Topic) -> std::ops::Range<ShardId> {
        let shard = match topic {
            Topic::Auction(auction) => self.upstream.shard_of(auction.slot()),
            Topic::User(user) => self.upstream.shard_of(Slot::of(user)),
            Topic::List => return self.upstream.every_shard(),
        };
        shard..shard + 1
    }

    /// Subscribes at a shard. `reply` runs after all that is older than the answer, and before all that is newer.
    pub fn subscribe<Q: Ask>(
        self: &Arc<Self>,
        shard: ShardId,
        channel: &Arc<Channel>,
        query: Q,
        reply: impl FnOnce(&Arc<Self>, &Arc<Channel>, Result<Q::Answer, Failure>) + Send + 'static,
    ) {
        let (topics, channel) = (self.clone(), channel.clone());
        self.upstream.call_shard(shard, query, move |answer| {
            // The call may have been sent again after its last subscriber had left.
            if let Entry::Vacant(vacant) = topics.channels.entry(channel.topic.clone()) {
                topics.upstream.unsubscribe(shard, vacant.key().clone());
            }
            reply(&topics, &channel, answer);
        });
    }

    /// Subscribes again after a shard has moved, and hands the topic's state to `catch_up`.
    pub fn renew<Q: Ask>(
        self: &Arc<Self>,
        shard: ShardId,
        channel: &Arc<Channel>,
        query: Q,
        catch_up: impl FnOnce(&Arc<Self>, &Channel, Q::Answer) + Send + 'static,
    ) {
        self.subscribe(shard, channel, query, move |topics, channel, answer| {
            match answer {
                Ok(state) => catch_up(topics, channel, state),
                Err(_) => topics.failed(shard, channel),
            }
            topics.fanout.wake(channel);
        });
    }

    /// Subscribing failed. If the shard is away, its return brings another try.
    pub fn failed(&self, shard: ShardId, channel: &Arc<Channel>) {
        if self.upstream.is_attached_to(shard) {
            channel.tell(|| Note::Lost);
            self.fanout.wake(channel);
        }
    }

    pub fn publish(&self, topic: &Topic, write: impl FnOnce(&Channel)) {
        if let Some(channel) = self.channel(topic) {
            write(&channel);
            self.fanout.wake(&channel);
        }
    }
}
