//! Tells users that they have won or are outbid, from Outcry's events, and answers their commands.

mod message;
mod queue;

use std::{sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use tokio::time::{Instant, sleep};

use self::queue::{OUTBID_GAP, Queue};
use crate::{
    Bridge,
    outcry::Event,
    retry::{Failure, insist},
    state::{Place, State},
    texts::Command,
    unix_ms,
    user::UserId,
};

/// Each rests a second after Telegram's answer. So however the network bunches messages, fewer than 30 arrive in a second.
const SENDERS: usize = 28;
const SENDER_REST: Duration = Duration::from_secs(1);
/// How soon an idle sender looks at the queue again. Notices also fall due by the clock, so it cannot just be woken.
const IDLE_REST: Duration = Duration::from_millis(200);

/// Equal notices are one: an outbid notice holds no figures, which are looked up as it is sent.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Notice {
    pub user: UserId,
    pub topic: Topic,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    Won { auction: String, serial: u32, price: u64 },
    Gift { auction: String, serial: u32, note: Option<String> },
    Reply(Command),
    Outbid { auction: String },
}

/// The unsent notices. The state has a copy of each, until it has been sent.
pub struct Notices {
    queue: Mutex<Queue>,
    state: Arc<State>,
}

/// What became of a notice.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Sent,
    /// It may have been sent. It is repeated, since a notice twice is better than none.
    Unanswered,
    Postponed,
    Dropped,
}

/// Returns only if the state fails.
pub async fn run(bridge: &Bridge) -> anyhow::Result<()> {
    let senders = try_join_all((0..SENDERS).map(|_| keep_sending(bridge)));
    tokio::try_join!(follow_events(bridge), senders).map(drop)
}

impl Notices {
    pub fn new(state: Arc<State>) -> anyhow::Result<Self> {
        // Who had the latest outbid notices before a restart is not kept, so everybody's gap is waited out.
        let passed = Duration::from_millis(unix_ms().saturating_sub(state.latest_outbid_ms()?));
        let mut queue = Queue::new(Instant::now() + OUTBID_GAP.saturating_sub(passed));
        for notice in state.notices() {
            queue.push(notice?);
        }
        Ok(Self { queue: Mutex::new(queue), state })
    }

    pub fn add(&self, mut notices: Vec<Notice>, place: Option<&Place>) -> anyhow::Result<()> {
        let mut queue = self.queue.lock();
        notices.retain(|notice| queue.takes(notice));
        self.state.add(&notices, place)?;
        notices.into_iter().for_each(|notice| queue.push(notice));
        Ok(())
    }

    fn finish(&self, notice: &Notice, fate: Fate) -> anyhow::Result<()> {
        let mut queue = self.queue.lock();
        queue.finish(notice, fate, Instant::now());
        if queue.has(notice) { Ok(()) } else { self.state.remove(notice) }
    }
}

async fn follow_events(bridge: &Bridge) -> anyhow::Result<()> {
    let mut place = bridge.state.place()?;
    loop {
        while bridge.notices.queue.lock().is_full() {
            sleep(SENDER_REST).await;
        }
        let read = || async {
            match bridge.outcry.events(place.since_ms, place.cursor.as_deref()).await {
                Err(Failure::Refused(refusal)) if place.cursor.is_some() => Ok(Err(refusal)),
                page => page.map(Ok),
            }
        };
        match insist("read events", read).await {
            Ok(page) => {
                let notices = page.data.into_iter().flat_map(notices_of).collect();
                place.cursor = page.next_cursor;
                bridge.notices.add(notices, Some(&place))?;
            }
            Err(refusal) => {
                tracing::warn!(cause = %refusal, "Outcry's store is not the one that it was, so notices begin anew");
                place = Place::now();
            }
        }
    }
}

fn notices_of(event: Event) -> impl Iterator<Item = Notice> {
    let Event { auction_id: auction, user_id, amount: price, recipient, note, .. } = event;
    let topics = match event.serial.filter(|_| event.kind == "won") {
        None => vec![(user_id, Topic::Outbid { auction })],
        Some(serial) => {
            let recipient = recipient.filter(|recipient| *recipient != user_id);
            let gift = recipient.map(|user| (user, Topic::Gift { auction: auction.clone(), serial, note }));
            [(user_id, Topic::Won { auction, serial, price })].into_iter().chain(gift).collect()
        }
    };
    topics.into_iter().filter_map(|(user, topic)| Some(Notice { user: UserId::from_outcry(&user)?, topic }))
}

async fn keep_sending(bridge: &Bridge) -> anyhow::Result<()> {
    loop {
        let next = bridge.notices.queue.lock().pop(Instant::now());
        let Some(notice) = next else {
            sleep(IDLE_REST).await;
            continue;
        };
        let (fate, rest) = send(bridge, &notice).await?;
        bridge.notices.finish(&notice, fate)?;
        sleep(rest).await;
    }
}

/// Also says how long the sender must rest.
async fn send(bridge: &Bridge, notice: &Notice) -> anyhow::Result<(Fate, Duration)> {
    let user = notice.user;
    let profile = bridge.state.profile(user)?;
    if profile.is_unreachable {
        return Ok((Fate::Dropped, Duration::ZERO));
    }
    let message = match message::write(bridge, notice, profile.language).await {
        Ok(Some(message)) => message,
        Ok(None) | Err(Failure::Refused(_)) => return Ok((Fate::Dropped, Duration::ZERO)),
        // The reader of events reports that Outcry is down.
        Err(_) => return Ok((Fate::Postponed, SENDER_REST)),
    };
    if matches!(notice.topic, Topic::Outbid { .. }) {
        bridge.state.mark_outbid()?;
    }
    Ok(match bridge.bot.call::<IgnoredAny>("sendMessage", &message).await {
        Ok(_) => (Fate::Sent, SENDER_REST),
        Err(Failure::Throttled(wait)) => (Fate::Postponed, wait.max(SENDER_REST)),
        Err(Failure::Unanswered(cause)) => {
            tracing::warn!(%user, cause, "cannot send a notice yet");
            (Fate::Unanswered, SENDER_REST)
        }
        Err(Failure::Refused(refusal)) => {
            if refusal.status == 403 || refusal.description.contains("chat not found") {
                tracing::debug!(%user, cause = %refusal, "a user takes no notices");
                bridge.state.change_profile(user, |profile| profile.is_unreachable = true);
            } else {
                tracing::warn!(%user, cause = %refusal, "Telegram refused a notice");
            }
            (Fate::Dropped, SENDER_REST)
        }
    })
}
