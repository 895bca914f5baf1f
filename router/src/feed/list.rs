//! The list of auctions: merges the shards' changes into one update a second.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outcry_api::{ApiError, event::Event};
use outcry_link::{
    Topic,
    query::{GetAuction, SubscribeList},
};
use outcry_types::{Auction, AuctionId, ShardId, Status, limits};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Feed, Note, State, channel::Channel};

const UPDATE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct List {
    unsent: Mutex<BTreeMap<AuctionId, Auction>>,
    has_unsent: Notify,
    /// The auctions that subscribers believe have not ended.
    live: Mutex<BTreeSet<AuctionId>>,
}

impl List {
    pub fn changed(&self, auctions: Vec<Auction>) {
        self.track(&auctions);
        self.unsent.lock().extend(auctions.into_iter().map(|auction| (auction.id, auction)));
        self.has_unsent.notify_one();
    }

    /// Nobody follows the list any more.
    pub fn forget(&self) {
        self.live.lock().clear();
    }

    fn track(&self, auctions: &[Auction]) {
        let mut live = self.live.lock();
        for auction in auctions {
            match auction.status {
                Status::Finished | Status::Cancelled => live.remove(&auction.id),
                _ => live.insert(auction.id),
            };
        }
    }
}

pub async fn run(feed: Arc<Feed>) {
    loop {
        feed.list.has_unsent.notified().await;
        let unsent = std::mem::take(&mut *feed.list.unsent.lock());
        if !unsent.is_empty() {
            feed.publish(&Topic::List, |channel| channel.append(None, &update(unsent.into_values())));
            tokio::time::sleep(UPDATE_PAUSE).await;
        }
    }
}

/// Subscribes at every shard. The state is the newest auctions that have not ended, oldest first.
pub fn state(feed: &Arc<Feed>, channel: &Arc<Channel>) -> impl Future<Output = Result<State, ApiError>> + use<> {
    let (feed, cursor) = (feed.clone(), channel.end());
    let shards = feed.upstream.every_shard();
    let answers: Vec<_> = shards.map(|shard| feed.upstream.ask_shard(shard, SubscribeList {})).collect();
    async move {
        let mut live = Vec::new();
        for answer in answers {
            live.extend(answer.await?);
        }
        live.sort_unstable_by_key(|auction| auction.id);
        let newest = live.split_off(live.len().saturating_sub(limits::PAGE_ITEMS as usize));
        feed.list.track(&newest);
        let mut frames = Vec::new();
        update(newest).write_frame(&mut frames);
        Ok(State { frames, cursor })
    }
}

/// After a shard has moved: any of its auctions may have changed, and those that it no longer lists have ended.
pub fn renew(feed: &Arc<Feed>, shard: ShardId, live: Vec<Auction>) {
    let listed: BTreeSet<_> = live.iter().map(|auction| auction.id).collect();
    let is_here = |auction: &AuctionId| feed.upstream.shard_of(auction.slot()) == shard;
    let missing: Vec<_> = feed.list.live.lock().difference(&listed).copied().filter(is_here).collect();
    feed.list.changed(live);
    for auction in missing {
        let asker = feed.clone();
        feed.upstream.call(GetAuction { auction }, move |answer| match answer {
            Ok(auction) => asker.list.changed(vec![*auction]),
            Err(_) => asker.publish(&Topic::List, |channel| _ = channel.tell(|| Note::Lost)),
        });
    }
}

fn update(auctions: impl IntoIterator<Item = Auction>) -> Event<'static> {
    Event::AuctionsListUpdate { auctions: auctions.into_iter().map(Into::into).collect() }
}
