//! Subscribers who follow the auctions, and how well the ticks reach them.

mod reader;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use outcry_api::field::Id;
use parking_lot::Mutex;

use self::reader::{Progress, Reader, Subscriber};
use crate::{
    Report,
    buffer::ReadBuffer,
    client::{Client, PARALLEL_REQUESTS, each, until},
    progress,
    report::Timings,
    socket::Socket,
};

const HANDSHAKE_BYTES: usize = 512;

/// The sockets close when this is dropped.
pub struct Subscribers {
    readers: u32,
    progress: Arc<Mutex<Progress>>,
}

impl Subscribers {
    /// Opens `subscribers` sockets, of which `stalled`, spread among the rest, stop reading once they have subscribed.
    pub async fn connect(client: &Client, subscribers: u32, stalled: u32) -> Result<Self> {
        let bar = &progress::bar("subscribers", subscribers.into());
        let open = |index| async move {
            bar.inc(1);
            let stalls = u64::from(index) * u64::from(stalled) % u64::from(subscribers) < stalled.into();
            let stream = if stalls { client.connect_with_small_buffer().await? } else { client.connect().await? };
            let token = client.bidder_token(&format!("subscriber-{index}"));
            let (stream, buffer) =
                Socket::upgrade(stream, client, &token, ReadBuffer::new(HANDSHAKE_BYTES)).await?.into_parts();
            Ok(Subscriber::new(stream.into_std()?, buffer.unread(), stalls))
        };
        let reader = Reader::new(each(PARALLEL_REQUESTS, (0..subscribers).map(open)).await?)?;
        let progress = Arc::default();
        let shared = Arc::downgrade(&progress);
        std::thread::Builder::new().name("subscribers".into()).spawn(move || reader.run(shared))?;
        Ok(Self { readers: subscribers - stalled, progress })
    }

    /// Spreads the subscribers over these auctions, and waits until every reader has the present state.
    pub async fn follow(&self, auctions: &[Id]) -> Result<()> {
        {
            let mut progress = self.progress.lock();
            (progress.to_follow, progress.subscribed) = (auctions.to_vec(), 0);
        }
        until("the subscribers", Duration::from_millis(5), || async {
            let progress = self.progress.lock();
            Ok(progress.subscribed + progress.dropped >= self.readers)
        })
        .await
    }

    pub fn start_counting(&self) {
        let mut progress = self.progress.lock();
        (progress.counting_since, progress.ticks, progress.delays) = (Some(Instant::now()), 0, Timings::default());
    }

    pub fn stop_counting(&self, report: &mut Report) {
        let mut progress = self.progress.lock();
        let seconds = progress.counting_since.take().map_or(0.0, |since| since.elapsed().as_secs_f64());
        report.ticks_per_second = Some(progress.ticks as f64 / f64::from(self.readers.max(1)) / seconds);
        report.tick_delay_ms = Some(progress.delays.latency());
        report.subscribers_dropped = Some(progress.dropped);
    }
}
