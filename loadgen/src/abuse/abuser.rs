//! What each kind of abuser does. One whom the server drops comes back after a pause.

use std::time::Duration;

use anyhow::Result;
use outcry_api::frame::OpCode;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpStream,
    time::{interval, sleep},
};

use super::targets::{BUSY_USER, POOR_USER, Targets};
use crate::{
    buffer::ReadBuffer,
    client::{Client, path},
    socket::{self, Socket, message},
};

const COMEBACK_PAUSE: Duration = Duration::from_secs(5);
/// The most that the default rate limit lets in.
const BID_PAUSE: Duration = Duration::from_millis(20);
const MESSAGES_PER_WRITE: usize = 1000;
/// Just under the limit on a head.
static UNFINISHED_HEAD: [u8; 120_000] = [b'a'; _];

#[derive(Clone, Copy)]
pub enum Kind {
    /// Bids with one coin, in turn on an auction that does not exist and on one that does.
    RefusedBids,
    /// Raises of the user who is in many auctions, which keep the auction with the long schedule changing.
    Raises,
    /// The gifts, the bids and an ended auction's dashboard, of both those users.
    HistoryReads,
    /// `{}` without pause, each socket with a token of its own.
    MalformedMessages,
    /// All with one token.
    Sockets,
    /// Subscribes to the list of auctions, and never reads.
    UnreadLists,
    /// Follows the list and the auction with the long schedule, and reads.
    LongSchedules,
    UnfinishedHeads,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::RefusedBids,
        Self::Raises,
        Self::HistoryReads,
        Self::MalformedMessages,
        Self::Sockets,
        Self::UnreadLists,
        Self::LongSchedules,
        Self::UnfinishedHeads,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::RefusedBids => "refusedBids",
            Self::Raises => "raises",
            Self::HistoryReads => "historyReads",
            Self::MalformedMessages => "malformedThousands",
            Self::Sockets => "socketsOfOneToken",
            Self::UnreadLists => "unreadLists",
            Self::LongSchedules => "longSchedules",
            Self::UnfinishedHeads => "unfinishedHeads",
        }
    }

    pub fn abusers(self, size: u32) -> u32 {
        match self {
            Self::RefusedBids | Self::Raises => 1,
            Self::HistoryReads => 6,
            Self::MalformedMessages | Self::Sockets | Self::UnreadLists => size,
            Self::LongSchedules => size.div_ceil(10),
            Self::UnfinishedHeads => 4 * size,
        }
    }
}

/// Never ends. `count` is called for each thing that has been sent.
pub async fn run(kind: Kind, index: u32, client: &Client, targets: &Targets, count: impl Fn()) {
    loop {
        if let Err(error) = connect_and_abuse(kind, index, client, targets, &count).await {
            tracing::debug!(%error, kind = kind.name(), "an abuser was dropped");
        }
        sleep(COMEBACK_PAUSE).await;
    }
}

async fn connect_and_abuse(kind: Kind, index: u32, client: &Client, targets: &Targets, count: impl Fn()) -> Result<()> {
    let own_user = format!("abuser-{}-{index}", kind.name());
    let open = async |user: &str| {
        let socket = Socket::open(client, &client.bidder_token(user), ReadBuffer::new(512)).await?;
        anyhow::Ok(socket.into_parts().0)
    };
    let (long, list) = (json!(targets.long.id), message("subscribe", json!({"auctionId": "*"})));
    let bid = |auction: &Value, amount: u64| message("bid", json!({"auctionId": auction, "amount": amount}));
    match kind {
        Kind::RefusedBids => {
            let auctions = [json!("f".repeat(24)), long];
            let next = |turn| bid(&auctions[turn as usize % 2], 2);
            keep_sending(open(POOR_USER).await?, Some(BID_PAUSE), next, count).await
        }
        // At half the rate, which leaves the other half for that user's reads.
        Kind::Raises => keep_sending(open(BUSY_USER).await?, Some(2 * BID_PAUSE), |turn| bid(&long, turn), count).await,
        Kind::HistoryReads => {
            let user = [POOR_USER, BUSY_USER][index as usize % 2];
            let paths =
                [format!("/users/{user}/gifts"), format!("/users/{user}/bids"), path(&targets.ended, "/dashboard")];
            let token = client.bidder_token(user);
            loop {
                count();
                client.get_as::<IgnoredAny>(&token, &paths[index as usize % 3]).await?;
            }
        }
        Kind::MalformedMessages => {
            let many = socket::client_frame(OpCode::Text, b"{}").repeat(MESSAGES_PER_WRITE);
            keep_sending(open(&own_user).await?, None, |_| many.clone(), count).await
        }
        Kind::Sockets => send_and_drain(open("abuser-sockets").await?, &[], count).await,
        Kind::UnreadLists => {
            let stream = client.connect_with_small_buffer().await?;
            let socket = Socket::upgrade(stream, client, &client.bidder_token(&own_user), ReadBuffer::new(512)).await?;
            let (mut stream, _) = socket.into_parts();
            stream.write_all(&list).await?;
            count();
            // Pongs keep the socket alive, and show when the server has dropped it.
            loop {
                sleep(COMEBACK_PAUSE).await;
                stream.write_all(&socket::client_frame(OpCode::Pong, &[])).await?;
            }
        }
        Kind::LongSchedules => {
            send_and_drain(open(&own_user).await?, &[list, socket::subscription(targets.long.id)].concat(), count).await
        }
        Kind::UnfinishedHeads => {
            let mut stream = client.connect().await?;
            stream.write_all(b"GET /healthz HTTP/1.1\r\nx-long: ").await?;
            send_and_drain(stream, &UNFINISHED_HEAD, count).await
        }
    }
}

/// Sends what `next` makes of each turn's number, and throws the answers away.
async fn keep_sending(
    mut stream: TcpStream,
    pause: Option<Duration>,
    next: impl Fn(u64) -> Vec<u8>,
    count: impl Fn(),
) -> Result<()> {
    /// The kernel would otherwise take megabytes for each socket that the server has stopped reading.
    const SEND_BUFFER_BYTES: usize = 16 << 10;

    rustix::net::sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER_BYTES)?;
    let ((mut answers, mut requests), mut sink) = (stream.split(), io::sink());
    let sending = async {
        let (mut ticks, mut turn) = (pause.map(interval), 0);
        loop {
            if let Some(ticks) = &mut ticks {
                ticks.tick().await;
            }
            turn += 1;
            if let Err(error) = requests.write_all(&next(turn)).await {
                break error;
            }
            count();
        }
    };
    tokio::select! {
        error = sending => Err(error.into()),
        drained = io::copy(&mut answers, &mut sink) => Ok(drained.map(drop)?),
    }
}

async fn send_and_drain(mut stream: TcpStream, bytes: &[u8], count: impl Fn()) -> Result<()> {
    stream.write_all(bytes).await?;
    count();
    Ok(io::copy(&mut stream, &mut io::sink()).await.map(drop)?)
}
