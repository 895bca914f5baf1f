//! Subscribers who follow the auctions, and how well the ticks reach them.

mod ears;

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use outcry_api::{answer::Auction, field::Id};
use parking_lot::Mutex;
use tokio::net::{TcpSocket, TcpStream};

use self::ears::{Ears, Subscriber};
use crate::{
    Report,
    client::{Client, PARALLEL_REQUESTS, each, until},
    inbox::Inbox,
    progress,
    report::Timings,
    socket::Socket,
};

const HANDSHAKE_BYTES: usize = 512;
const STALLED_BUFFER_BYTES: u32 = 2 << 10;

/// The sockets close when this is dropped.
pub struct Audience {
    readers: u32,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    /// The auctions over which the subscribers are to spread next.
    to_follow: Vec<Id>,
    subscribed: u32,
    dropped: u32,
    counting_since: Option<Instant>,
    ticks: u64,
    delays: Timings,
}

impl Audience {
    /// Opens `subscribers` sockets, of which `stalled`, spread among the rest, stop reading once they have subscribed.
    pub async fn connect(client: &Client, subscribers: u32, stalled: u32) -> Result<Self> {
        let bar = &progress::bar("subscribers", subscribers.into());
        let address = client.connect().await?.peer_addr()?;
        let open = |index| async move {
            bar.inc(1);
            let stalls = u64::from(index) * u64::from(stalled) % u64::from(subscribers) < stalled.into();
            let stream = if stalls { connect_narrowly(address).await? } else { client.connect().await? };
            let token = client.bidder_token(&format!("subscriber-{index}"));
            let (stream, inbox) =
                Socket::upgrade(stream, client, &token, Inbox::new(HANDSHAKE_BYTES)).await?.into_parts();
            Ok(Subscriber::new(stream.into_std()?, inbox.unread(), stalls))
        };
        let ears = Ears::new(each(PARALLEL_REQUESTS, (0..subscribers).map(open)).await?)?;
        let seen = Arc::default();
        let shared = Arc::downgrade(&seen);
        std::thread::Builder::new().name("audience".into()).spawn(move || ears.listen(shared))?;
        Ok(Self { readers: subscribers - stalled, seen })
    }

    /// Spreads the subscribers over these auctions, and waits until every reader has the present state.
    pub async fn follow(&self, auctions: &[Auction]) -> Result<()> {
        {
            let mut seen = self.seen.lock();
            (seen.to_follow, seen.subscribed) = (auctions.iter().map(|auction| auction.id).collect(), 0);
        }
        until("the subscribers", Duration::from_millis(5), || async {
            let seen = self.seen.lock();
            Ok(seen.subscribed + seen.dropped >= self.readers)
        })
        .await
    }

    pub fn start_counting(&self) {
        let mut seen = self.seen.lock();
        (seen.counting_since, seen.ticks, seen.delays) = (Some(Instant::now()), 0, Timings::default());
    }

    pub fn stop_counting(&self, report: &mut Report) {
        let mut seen = self.seen.lock();
        let seconds = seen.counting_since.take().map_or(0.0, |since| since.elapsed().as_secs_f64());
        report.ticks_per_second = Some(seen.ticks as f64 / f64::from(self.readers.max(1)) / seconds);
        report.tick_delay_ms = Some(seen.delays.latency());
        report.subscribers_dropped = Some(seen.dropped);
    }
}

/// With the usual buffers, the kernel would take minutes of ticks before the server noticed that nobody reads them.
async fn connect_narrowly(address: SocketAddr) -> Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_recv_buffer_size(STALLED_BUFFER_BYTES)?;
    Ok(socket.connect(address).await?)
}
