//! Subscribers who follow the auctions, and how well the ticks reach them.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use memchr::memmem::Finder;
use outcry_api::{answer::Auction, event::Event, field::Id};
use parking_lot::Mutex;
use tokio::{
    net::{TcpSocket, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::{
    Report,
    client::{Client, PARALLEL_REQUESTS, each, unix_micros, until},
    inbox::Inbox,
    progress,
    report::Timings,
    socket::Socket,
};

/// Room for a tick with its ticker.
const INBOX_BYTES: usize = 4 << 10;
const STALLED_BUFFER_BYTES: u32 = 2 << 10;

/// The sockets close when this is dropped.
pub struct Audience {
    readers: u32,
    auction_ids: watch::Sender<Vec<Id>>,
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    tick_name: Finder<'static>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    subscribed: u32,
    dropped: u32,
    counting_since: Option<Instant>,
    ticks: u64,
    delays: Timings,
    /// The last tick and its time. Everybody gets the same bytes, so they are parsed once.
    last: (Vec<u8>, u64),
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
            Ok((Socket::upgrade(stream, client, &token, Inbox::new(INBOX_BYTES)).await?, stalls))
        };
        let sockets = each(PARALLEL_REQUESTS, (0..subscribers).map(open)).await?;

        let auction_ids = watch::Sender::new(Vec::new());
        let shared = Arc::new(Shared { tick_name: Finder::new("bid_update"), seen: Mutex::default() });
        let mut tasks = JoinSet::new();
        for (index, (socket, stalls)) in sockets.into_iter().enumerate() {
            let (orders, shared) = (auction_ids.subscribe(), shared.clone());
            tasks.spawn(async move {
                if let Err(error) = listen(socket, index, stalls, orders, &shared).await {
                    tracing::debug!(%error, "a subscriber was dropped");
                    shared.seen.lock().dropped += u32::from(!stalls);
                }
            });
        }
        Ok(Self { readers: subscribers - stalled, auction_ids, shared, _tasks: tasks })
    }

    /// Spreads the subscribers over these auctions, and waits until every reader has the present state.
    pub async fn follow(&self, auctions: &[Auction]) -> Result<()> {
        self.shared.seen.lock().subscribed = 0;
        self.auction_ids.send_replace(auctions.iter().map(|auction| auction.id).collect());
        until("the subscribers", Duration::from_millis(5), || async {
            let seen = self.shared.seen.lock();
            Ok(seen.subscribed + seen.dropped >= self.readers)
        })
        .await
    }

    pub fn start_counting(&self) {
        let mut seen = self.shared.seen.lock();
        (seen.counting_since, seen.ticks, seen.delays) = (Some(Instant::now()), 0, Timings::default());
    }

    pub fn stop_counting(&self, report: &mut Report) {
        let mut seen = self.shared.seen.lock();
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

async fn listen(
    mut socket: Socket,
    index: usize,
    stalls: bool,
    mut orders: watch::Receiver<Vec<Id>>,
    shared: &Shared,
) -> Result<()> {
    let mut awaits_state = false;
    loop {
        tokio::select! {
            changed = orders.changed() => {
                changed?;
                let auction_id = {
                    let auction_ids = orders.borrow_and_update();
                    auction_ids[index % auction_ids.len()]
                };
                socket.subscribe(auction_id).await?;
                if stalls {
                    return std::future::pending().await;
                }
                awaits_state = true;
            }
            read = socket.read() => {
                read?;
                socket.take(|text| shared.note(text, &mut awaits_state)).await?;
            }
        }
    }
}

impl Shared {
    fn note(&self, text: &[u8], awaits_state: &mut bool) -> Result<()> {
        // Ten in eleven messages are the ticker's, and parsing them would cost more than the server spends on a tick.
        if self.tick_name.find(text).is_none() {
            if *awaits_state && let Event::Error(error) = serde_json::from_slice(text)? {
                bail!("a subscription was refused: {}", error.message);
            }
            return Ok(());
        }
        let mut seen = self.seen.lock();
        if seen.last.0 != text {
            let Event::BidUpdate(tick) = serde_json::from_slice(text)? else { return Ok(()) };
            seen.last = (text.to_vec(), tick.server_time);
        }
        if std::mem::take(awaits_state) {
            seen.subscribed += 1;
        } else if seen.counting_since.is_some() {
            let delay = unix_micros().saturating_sub(seen.last.1.saturating_mul(1000));
            seen.delays.record_micros(delay);
            seen.ticks += 1;
        }
        Ok(())
    }
}
