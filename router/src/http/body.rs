//! Reads and unpacks requests' bodies, within limits on each and on all together.

use std::{io::Read, time::Duration};

use axum::body::{Body, HttpBody};
use flate2::bufread::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::{HeaderMap, header::CONTENT_ENCODING};
use outcry_api::{
    ApiError, Code,
    limits::{BIDDER_BODY_BYTES, BODY_BYTES},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout, timeout_at},
};

use crate::upstream::PATIENCE;

/// A body of up to this size takes no room, so a bidder's never waits. The cap on connections bounds those.
const SMALL_BYTES: usize = BIDDER_BODY_BYTES;
/// Larger bodies in memory at once, from reading them to answering. Further ones wait, which slows batches down.
const ROOM_BYTES: usize = 4 * BODY_BYTES;

pub struct Bodies {
    room: Semaphore,
    timeout: Duration,
}

/// The room that one body takes.
pub type Room<'a> = Option<SemaphorePermit<'a>>;

impl Bodies {
    pub fn new(timeout: Duration) -> Self {
        Self { room: Semaphore::new(ROOM_BYTES), timeout }
    }

    /// The limit holds both for what is sent and for what that unpacks to.
    pub async fn read(
        &self,
        headers: &HeaderMap,
        mut body: Body,
        is_bidder: bool,
    ) -> Result<(Vec<u8>, Room<'_>), ApiError> {
        let (whose, limit) = if is_bidder { ("A bidder's", BIDDER_BODY_BYTES) } else { ("A", BODY_BYTES) };
        let too_large =
            || Code::TooLarge.because(format!("{whose} request body is at most {limit} bytes, packed or not"));
        let (is_packed, announced) = (is_gzip(headers)?, body.size_hint().exact().map(|bytes| bytes as usize));
        let (least_bytes, most_bytes) = (announced.unwrap_or(0), announced.filter(|_| !is_packed).unwrap_or(limit));
        let mut room = None;
        // Room is taken once, for the most that may come: bodies that each held some and waited for more could deadlock.
        let mut grow_to = async |bytes: usize| {
            if bytes > limit {
                return Err(too_large());
            }
            if bytes > SMALL_BYTES && room.is_none() {
                let waited = timeout(PATIENCE, self.room.acquire_many(most_bytes as u32)).await;
                room = Some(waited.ok().and_then(Result::ok).ok_or(Code::Unavailable)?);
            }
            Ok(())
        };

        if least_bytes > limit {
            return Err(too_large());
        }
        let (mut whole, deadline) = (Vec::new(), Instant::now() + self.timeout);
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| Code::RequestTimeout)? {
            let chunk = frame.map_err(|_| ApiError::invalid("body", "was cut short"))?.into_data().unwrap_or_default();
            whole.extend_from_slice(&chunk);
            // A head alone takes no room, and bids that have arrived whole wait for none.
            if whole.len() > limit || !body.is_end_stream() {
                grow_to(whole.len()).await?;
            }
        }
        if is_packed && !whole.is_empty() {
            let packed = std::mem::take(&mut whole);
            let mut unpacked = Box::new(MultiGzDecoder::new(&*packed));
            for stop in [SMALL_BYTES + 1, limit + 1] {
                let read = unpacked.by_ref().take((stop - whole.len()) as u64).read_to_end(&mut whole);
                read.map_err(|error| ApiError::invalid("body", format_args!("is not valid gzip: {error}")))?;
                grow_to(whole.len()).await?;
            }
        }
        whole.shrink_to_fit();
        let room = room.and_then(|mut most| most.split(whole.len()));
        Ok((whole, room))
    }
}

fn is_gzip(headers: &HeaderMap) -> Result<bool, ApiError> {
    let listed = headers.get_all(CONTENT_ENCODING).into_iter().flat_map(|list| list.as_bytes().split(|&it| it == b','));
    let mut applied =
        listed.map(<[u8]>::trim_ascii).filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case(b"identity"));
    match (applied.next(), applied.next()) {
        (None, _) => Ok(false),
        (Some(it), None) if it.eq_ignore_ascii_case(b"gzip") || it.eq_ignore_ascii_case(b"x-gzip") => Ok(true),
        _ => Err(Code::UnsupportedEncoding.into()),
    }
}
