//! Asks for an auction's public view as fast as it is answered, on many connections and without a token.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use outcry_api::field::Id;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::JoinSet,
    time::timeout,
};

use crate::{
    buffer::ReadBuffer,
    client::{Client, TIMEOUT, whole_response},
};

/// The round is made longer by as much.
pub const TIME: Duration = Duration::from_secs(3);
/// As a CDN's many caches would ask. Each has a budget of a few thousand requests a second.
pub const CONNECTIONS: usize = 128;

/// Whole answers a second.
pub async fn measure(client: &Client, auction: Id) -> Result<f64> {
    let request = format!("GET /public/auctions/{} HTTP/1.1\r\nhost: {}\r\n\r\n", auction.0, client.address);
    let (started, mut askers) = (Instant::now(), JoinSet::new());
    for _ in 0..CONNECTIONS {
        askers.spawn(timeout(TIME + TIMEOUT, ask(client.clone(), request.clone(), started + TIME)));
    }
    let mut answers = 0;
    while let Some(count) = askers.join_next().await {
        answers += count???;
    }
    Ok(f64::from(answers) / started.elapsed().as_secs_f64())
}

async fn ask(client: Client, request: String, end: Instant) -> Result<u32> {
    let (mut stream, mut buffer, mut answers) = (client.connect().await?, ReadBuffer::new(16 << 10), 0);
    while Instant::now() < end {
        stream.write_all(request.as_bytes()).await?;
        let (is_success, _, length) = loop {
            let count = stream.read(buffer.room()?).await?;
            buffer.filled(count)?;
            if let Some(response) = whole_response(buffer.unread())? {
                break response;
            }
        };
        ensure!(is_success, "the public view was refused: {}", String::from_utf8_lossy(buffer.unread()));
        buffer.consume(length);
        answers += 1;
    }
    Ok(answers)
}
