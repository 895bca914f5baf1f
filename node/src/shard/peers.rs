//! Delivers numbered messages to other shards, again and again until they are acknowledged, and takes theirs.

use std::time::Duration;

use outcry_engine::{Arrival, Engine};
use outcry_link::Peer;
use outcry_types::{Parcel, ShardId};
use tokio::time::Instant;

use super::{Halt, Shard, outputs::Output};

/// Messages that may be on their way to one shard. It bounds what a resend costs, and the receiver's queue.
const WINDOW_MESSAGES: u64 = 65_536;
/// Unacknowledged messages are sent again after this long without progress.
const RESEND: Duration = Duration::from_millis(500);
/// Bids that may await one shard's verdicts; and the lower bound once it has been silent this long.
const CREDIT: usize = 262_144;
const SILENT_CREDIT: usize = 1024;
const SILENCE: Duration = Duration::from_secs(5);

pub struct Peers(Vec<Channel>);

/// Counts of this shard's messages to one other: `sent` ≤ `durable` ≤ `sealed`.
struct Channel {
    sent: u64,
    durable: u64,
    sealed: u64,
    /// Since when messages have been outstanding with none acknowledged, and when they are next sent again.
    waiting: Option<(Instant, Instant)>,
    acknowledgement_due: bool,
    /// Whether to ask the peer to send again from what is missing, and how many messages there were when last asked.
    resend_wanted: bool,
    resend_asked_at: Option<u64>,
}

impl Peers {
    /// What an earlier owner sent or received is not known, so each peer is asked to start from what is stored.
    pub fn new(engine: &Engine, own: ShardId) -> Self {
        let channel = |peer| {
            let outbox = engine.outbox(peer);
            Channel {
                sent: outbox.count(),
                durable: outbox.count(),
                sealed: outbox.count(),
                waiting: (peer != own && outbox.backlog() > 0).then(|| (Instant::now(), Instant::now())),
                acknowledgement_due: true,
                resend_wanted: true,
                resend_asked_at: None,
            }
        };
        Self((0..engine.shards()).map(channel).collect())
    }

    /// What went to the peer's former node is lost, so both sides start again from what is stored, and at once.
    pub fn moved(&mut self, peer: ShardId) {
        let channel = &mut self.0[usize::from(peer)];
        (channel.acknowledgement_due, channel.resend_wanted) = (true, true);
        channel.waiting.iter_mut().for_each(|(_, again)| *again = Instant::now());
    }

    pub fn sealed(&mut self, engine: &Engine) {
        (0..).zip(&mut self.0).for_each(|(peer, channel)| channel.sealed = engine.outbox(peer).count());
    }
}

impl Shard {
    pub(super) fn take_from_peer(&mut self, peer: ShardId, message: Peer) -> Result<(), Halt> {
        match message {
            Peer::Parcel { parcel, applied } => {
                self.check_not_behind(peer, applied)?;
                self.take_parcel(peer, &parcel);
            }
            Peer::Ack { applied, resend } => self.take_acknowledgement(peer, applied, resend)?,
            Peer::Marker(marker) => self.take_marker(marker, None),
            Peer::MarkerBack { marker, router, outage } => {
                self.take_outage(peer, outage);
                if marker.epoch == self.epoch {
                    self.closes.marker_returned(peer, marker.number, router);
                }
            }
            Peer::Outage(outage) => self.take_outage(peer, outage),
        }
        Ok(())
    }

    /// Whether `peer` may be sent more bids. Only clients are held back, never a numbered message.
    pub(super) fn has_credit(&self, peer: ShardId) -> bool {
        let pending = self.engine.pending_bids(peer);
        let is_silent = || self.peers.0[usize::from(peer)].waiting.is_some_and(|(since, _)| since.elapsed() > SILENCE);
        pending < SILENT_CREDIT || (pending < CREDIT && !is_silent())
    }

    pub(super) fn has_unsealed_messages(&self) -> bool {
        (0..)
            .zip(&self.peers.0)
            .any(|(peer, channel)| peer != self.id && channel.sealed < self.engine.outbox(peer).count())
    }

    pub(super) fn hold_acknowledgements(&mut self) {
        for (peer, channel) in (0..).zip(&mut self.peers.0) {
            if std::mem::take(&mut channel.acknowledgement_due) && peer != self.id {
                let (applied, resend) = (self.engine.received(peer), std::mem::take(&mut channel.resend_wanted));
                self.held.push(Output::Peer(peer, Peer::Ack { applied, resend }));
            }
        }
    }

    pub(super) fn send_sealed_parcels(&mut self) {
        for peer in 0..self.engine.shards() {
            let channel = &mut self.peers.0[usize::from(peer)];
            channel.durable = channel.sealed;
            self.send_parcels(peer);
        }
    }

    pub(super) fn resend(&mut self, now: Instant) {
        for peer in 0..self.engine.shards() {
            let channel = &mut self.peers.0[usize::from(peer)];
            if let Some((_, again)) = channel.waiting.as_mut().filter(|(_, again)| *again <= now) {
                *again = now + RESEND;
                channel.sent = self.engine.outbox(peer).acknowledged();
                self.send_parcels(peer);
            }
        }
    }

    pub(super) fn next_resend(&self) -> Option<Instant> {
        self.peers.0.iter().filter_map(|channel| Some(channel.waiting?.1)).min()
    }

    fn take_parcel(&mut self, peer: ShardId, parcel: &Parcel) {
        let messages_before = self.engine.outbox(peer).count();
        let arrival = self.engine.receive(peer, parcel);
        self.journal.owes_peer |= self.engine.outbox(peer).count() > messages_before;
        let (channel, received) = (&mut self.peers.0[usize::from(peer)], self.engine.received(peer));
        channel.acknowledgement_due = true;
        match arrival {
            Ok(Arrival::Applied) => self.take_verdicts(peer),
            Ok(Arrival::Repeat) => {}
            // Every parcel after a lost one is early; asking once for the gap is enough.
            Ok(Arrival::Early) => channel.resend_wanted |= channel.resend_asked_at.replace(received) != Some(received),
            Err(error) => tracing::error!(shard = self.id, peer, %error, "dropped another shard's parcel"),
        }
    }

    /// An owner that has been fenced, and does not know it yet, may hear the replies to its successor's messages. It
    /// must not take them for verdicts on its own bids.
    fn check_not_behind(&self, peer: ShardId, applied: u64) -> Result<(), Halt> {
        let sent = self.peers.0[usize::from(peer)].durable;
        if applied > sent { Err(Halt::PeerAhead { peer, applied, sent }) } else { Ok(()) }
    }

    fn take_acknowledgement(&mut self, peer: ShardId, applied: u64, resend: bool) -> Result<(), Halt> {
        self.check_not_behind(peer, applied)?;
        let channel = &mut self.peers.0[usize::from(peer)];
        if applied > self.engine.outbox(peer).acknowledged() {
            self.engine.acknowledge(peer, applied);
            channel.waiting = None;
        }
        let acknowledged = self.engine.outbox(peer).acknowledged();
        channel.sent = if resend { acknowledged } else { channel.sent.max(acknowledged) };
        channel.acknowledgement_due |= resend;
        // A shard that has just started asks, and has heard of no outage yet.
        if resend {
            self.tell_outage(peer);
        }
        self.send_parcels(peer);
        Ok(())
    }

    fn send_parcels(&mut self, peer: ShardId) {
        let (channel, outbox) = (&mut self.peers.0[usize::from(peer)], self.engine.outbox(peer));
        if peer == self.id || outbox.acknowledged() == channel.durable {
            return;
        }
        channel.waiting.get_or_insert_with(|| (Instant::now(), Instant::now() + RESEND));
        let applied = self.engine.received(peer);
        let is_due = |parcel: &&Parcel| {
            parcel.end() <= channel.durable && parcel.first < outbox.acknowledged() + WINDOW_MESSAGES
        };
        for parcel in outbox.parcels_from(channel.sent).take_while(is_due) {
            channel.sent = parcel.end();
            self.context.mail.send(self.id, peer, Peer::Parcel { parcel: parcel.clone(), applied });
        }
    }
}
