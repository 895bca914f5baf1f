//! What the feed tells one socket.

use std::sync::Arc;

use outcry_api::ApiError;
use outcry_types::{AuctionId, Bid, Stake, Wallet};

use crate::{mailbox::Mailbox, output::Shared};

/// A socket, as the feed knows it.
pub type Subscriber = Arc<Mailbox<Note>>;

/// What concerns one socket alone.
pub enum Note {
    /// The answer to `Membership::ask_state`.
    State { ticket: u64, state: Result<State, ApiError> },
    /// The user's wallet as it was when they were first watched.
    Watching(Wallet),
    /// The wallet changed, or the bid, or both; with the `seq` of a bid that was just accepted.
    Changed(Wallet, Option<Stake>, Option<u64>),
    /// The answer to `Feed::ask_stake`.
    Stake(Stake),
    /// The user's shard moved, and notices may have been lost.
    Rewatching(Wallet),
    /// The answer to `Feed::ask_position`.
    Position { auction: AuctionId, bid: Option<Bid> },
    /// A topic can no longer be followed.
    Lost,
    /// The bidder has opened too many sockets since this one.
    Replaced,
}

/// A topic's present state as frames, and the place in its channel from which to go on.
#[derive(Clone)]
pub struct State {
    /// To be written one after another.
    pub frames: Vec<Shared>,
    pub cursor: Cursor,
}

/// How far a socket has read a channel.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    pub(super) last_event: u64,
    pub(super) last_tick: u64,
}
