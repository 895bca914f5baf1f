//! The frames that wait to be written to one socket. Large ones are shared with the other sockets, not copied.

use std::{
    collections::VecDeque,
    io, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use tokio::io::AsyncWrite;

/// Up to this size, a copy costs less than a write of its own.
const COPIED_BYTES: usize = 4 << 10;

/// Encoded once, for any number of sockets.
pub type Shared = Arc<[u8]>;

#[derive(Default)]
pub struct Output {
    /// What goes before `tail`.
    queue: VecDeque<Shared>,
    /// Where new frames are written.
    pub tail: Vec<u8>,
    /// How much of the first in `queue` is written, or if there is none, of `tail`.
    written: usize,
}

impl Output {
    pub fn append(&mut self, bytes: &Shared) {
        if bytes.len() <= COPIED_BYTES {
            return self.tail.extend_from_slice(bytes);
        }
        if !self.tail.is_empty() {
            self.queue.push_back(mem::take(&mut self.tail).into());
        }
        self.queue.push_back(bytes.clone());
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tail.is_empty() && self.queue.is_empty()
    }

    pub fn held_bytes(&self) -> usize {
        self.tail.capacity() + self.queue.iter().map(share_of).sum::<usize>()
    }

    /// Ready once all is written.
    pub fn poll_flush(
        &mut self,
        context: &mut Context<'_>,
        stream: &mut (impl AsyncWrite + Unpin),
    ) -> Poll<io::Result<()>> {
        while let Some(first) = self.queue.front() {
            self.written += ready!(Pin::new(&mut *stream).poll_write(context, &first[self.written..]))?;
            if self.written == first.len() {
                self.queue.pop_front();
                self.written = 0;
            }
        }
        while self.written < self.tail.len() {
            let Poll::Ready(written) = Pin::new(&mut *stream).poll_write(context, &self.tail[self.written..])? else {
                if self.written > self.tail.len() / 2 {
                    self.tail.drain(..mem::take(&mut self.written));
                }
                return Poll::Pending;
            };
            self.written += written;
        }
        self.written = 0;
        self.tail.clear();
        Poll::Ready(Ok(()))
    }
}

/// One holder's part of the memory, so that the parts of all add up to the whole.
pub fn share_of(bytes: &Shared) -> usize {
    bytes.len() / Arc::strong_count(bytes)
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use futures_util::FutureExt;
    use tokio::io::AsyncReadExt;

    use super::*;

    #[test]
    fn bytes_keep_their_order_however_little_the_peer_takes() {
        let mut random = fastrand::Rng::with_seed(1);
        let ((mut near, mut far), mut output) = (tokio::io::duplex(3000), Output::default());
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        while sent.len() < 500_000 || received.len() < sent.len() {
            if sent.len() < 500_000 && random.u8(..4) == 0 {
                let bytes: Shared = (0..random.usize(..2 * COPIED_BYTES)).map(|_| random.u8(..)).collect();
                output.append(&bytes);
                sent.extend_from_slice(&bytes);
            }
            let _ = output.poll_flush(&mut Context::from_waker(Waker::noop()), &mut near);
            (&mut far).take(random.u64(1..3000)).read_buf(&mut received).now_or_never();
        }
        assert!(sent == received && output.is_empty());
    }

    #[test]
    fn a_large_frame_counts_once_among_all_who_hold_it() {
        let (frame, mut outputs): (Shared, [Output; 10]) = (vec![0; 100_000].into(), Default::default());
        outputs.iter_mut().for_each(|output| output.append(&frame));
        drop(frame);
        assert_eq!(outputs.iter().map(Output::held_bytes).sum::<usize>(), 100_000);
    }
}
