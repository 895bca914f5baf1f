//! The list of auctions: merges the shards' changes into one update a second.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outcry_api::{ApiError, Code, answer, event::Event};
use outcry_link::{
    Topic,
    query::{GetAuction, SubscribeList},
};
use outcry_types::{Auction, AuctionId, RoundPlan, ShardId, Status, limits};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::sleep,
};

use super::{
    channel::Channel,
    note::{Note, State, Subscriber},
    schedule,
    topics::Topics,
};
use crate::mailbox::Mailbox;

const UPDATE_PAUSE: Duration = Duration::from_secs(1);
/// States are made at 4 MB a second at most, however many ask: under a tenth of a core.
const PAUSE_PER_STATE_BYTE: Duration = Duration::from_nanos(250);

#[derive(Default)]
pub struct List {
    unsent: Mutex<BTreeMap<AuctionId, Auction>>,
    has_unsent: Notify,
    /// The auctions that subscribers believe have not ended.
    live: Mutex<BTreeSet<AuctionId>>,
    /// The long schedules that every subscriber has been sent. `None` until the first subscriber has been sent anything.
    schedules: Mutex<Option<BTreeMap<AuctionId, Vec<RoundPlan>>>>,
    /// Those who wait for the state, with their tickets.
    waiting: Mailbox<(Subscriber, u64)>,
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
        *self.schedules.lock() = None;
    }

    pub fn ask_state(&self, subscriber: Subscriber, ticket: u64) {
        self.waiting.post((subscriber, ticket));
    }

    pub async fn send_updates(self: Arc<Self>, topics: Arc<Topics>) {
        loop {
            self.has_unsent.notified().await;
            let unsent = std::mem::take(&mut *self.unsent.lock());
            if !unsent.is_empty() {
                let auctions = unsent.into_values().map(|auction| self.show(auction)).collect();
                topics.publish(&Topic::List, |channel| channel.append(None, &Event::AuctionsListUpdate { auctions }));
                sleep(UPDATE_PAUSE).await;
            }
        }
    }

    /// All who ask while one state is being made share the next, so each gets one that is no older than their request.
    pub async fn send_states(self: Arc<Self>, topics: Arc<Topics>) {
        loop {
            let waiting = self.waiting.receive().await;
            let Some(channel) = topics.channel(&Topic::List) else { continue };
            let made = self.state(&topics, &channel).await;
            let bytes: usize = made.iter().flat_map(|state| &state.frames).map(|piece| piece.len()).sum();
            waiting
                .into_iter()
                .for_each(move |(subscriber, ticket)| subscriber.post(Note::State { ticket, state: made.clone() }));
            sleep(PAUSE_PER_STATE_BYTE * bytes as u32).await;
        }
    }

    /// Subscribes at every shard. The state is the newest auctions that have not ended, oldest first.
    async fn state(&self, topics: &Arc<Topics>, channel: &Arc<Channel>) -> Result<State, ApiError> {
        let subscribe = |shard| {
            let (reply, answer) = oneshot::channel();
            topics.subscribe(shard, channel, SubscribeList {}, |_, _, auctions| drop(reply.send(auctions)));
            answer
        };
        let (cursor, mut live) = (channel.end(), Vec::new());
        for answer in Vec::from_iter(topics.upstream.every_shard().map(subscribe)) {
            live.extend(answer.await.map_err(|_| Code::Unavailable)??);
        }
        live.sort_unstable_by_key(|auction| auction.id);
        let newest = live.split_off(live.len().saturating_sub(limits::PAGE_ITEMS as usize));
        self.track(&newest);
        // A later state may hold a schedule that earlier subscribers are yet to be sent.
        self.schedules.lock().get_or_insert_with(|| {
            newest.iter().filter_map(|auction| Some((auction.id, schedule::long(auction)?.to_vec()))).collect()
        });
        let update = Event::AuctionsListUpdate { auctions: newest.into_iter().map(Into::into).collect() };
        Ok(State { frames: vec![update.to_frame().into()], cursor })
    }

    /// After a shard has moved: any of its auctions may have changed, and those that it no longer lists have ended.
    pub fn renew(self: &Arc<Self>, topics: &Arc<Topics>, shard: ShardId, live: Vec<Auction>) {
        let listed: BTreeSet<_> = live.iter().map(|auction| auction.id).collect();
        let is_here = |auction: &AuctionId| topics.upstream.shard_of(auction.slot()) == shard;
        let missing: Vec<_> = self.live.lock().difference(&listed).copied().filter(is_here).collect();
        self.changed(live);
        for auction in missing {
            let (list, asker) = (self.clone(), topics.clone());
            topics.upstream.call(GetAuction { auction }, move |answer| match answer {
                Ok(auction) => list.changed(vec![*auction]),
                Err(_) => asker.publish(&Topic::List, |channel| _ = channel.tell(|| Note::Lost)),
            });
        }
    }

    /// The auction as an update shows it: with a long schedule only if that is news.
    fn show(&self, auction: Auction) -> answer::Auction {
        let (mut schedules, rounds) = (self.schedules.lock(), schedule::long(&auction));
        let Some(schedules) = &mut *schedules else { return auction.into() };
        let before = match rounds {
            Some(rounds) if !has_ended(&auction) => schedules.insert(auction.id, rounds.to_vec()),
            _ => schedules.remove(&auction.id),
        };
        if rounds.is_some() && before.as_deref() == rounds { schedule::without_rounds(auction) } else { auction.into() }
    }

    fn track(&self, auctions: &[Auction]) {
        let mut live = self.live.lock();
        for auction in auctions {
            if has_ended(auction) {
                live.remove(&auction.id)
            } else {
                live.insert(auction.id)
            };
        }
    }
}

fn has_ended(auction: &Auction) -> bool {
    matches!(auction.status, Status::Finished | Status::Cancelled)
}
