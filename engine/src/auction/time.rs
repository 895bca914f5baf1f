//! Deadlines when time goes wrong: an outage gives time back, and a clock that was ahead returns to true time.

use outcry_types::{Event, ExtensionReason, Message, Millis};
use serde::{Deserialize, Serialize};

use super::Auction;
use crate::{Engine, Fact};

/// After this many, a round is extended for no further outage, so that it ends on a store that never gets well.
const MOST_OUTAGES: u32 = 10;

/// An outage starts the auctions that are due only while the batch is this small, since any number may be.
const STARTS_UP_TO_BYTES: usize = 256 << 10;

/// The outages for which the open round has been extended.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outages {
    count: u32,
    /// One that began before this overlaps the last, and is no new one.
    last_ended_at: Millis,
}

impl Engine {
    /// Service was not whole from `started_at` until `ended_at`, which is not in the future.
    pub fn outage(&mut self, started_at: Millis, ended_at: Millis) {
        // A round that should have started meanwhile counts from then, and so has lost time too.
        while self.unsealed_bytes() < STARTS_UP_TO_BYTES && self.start_next_auction() {}
        if !self.extended_by(started_at, ended_at).is_empty() {
            self.record(Fact::Outage { started_at, ended_at });
        }
    }

    /// Returns to true time from a time in the future.
    pub fn set_time_back(&mut self, to: Millis) {
        assert!(to < self.now, "the clock goes back");
        self.record(Fact::TimeSetBack { to });
    }

    pub(crate) fn outage_ended(&mut self, started_at: Millis, ended_at: Millis) {
        for (index, ends_at) in self.extended_by(started_at, ended_at) {
            let round = self.step(index, |Auction { round, outages, .. }| {
                outages.count += u32::from(outages.is_new(started_at));
                (outages.last_ended_at, round.ended_at) = (ended_at, ends_at);
                round.number
            });
            self.announce(index, Event::RoundExtended { round, ends_at, reason: ExtensionReason::Outage });
        }
    }

    pub(crate) fn time_set_back(&mut self, to: Millis) {
        let by_ms = std::mem::replace(&mut self.now, to) - to;
        self.wallets.time_set_back(by_ms);
        for index in self.catalog.live.clone() {
            let Auction { round_open, paused_at, .. } = self.catalog.at(index);
            *paused_at = paused_at.map(|time| time.saturating_sub(by_ms));
            if *round_open {
                self.step(index, |Auction { round, outages, .. }| {
                    for time in [&mut round.started_at, &mut round.ended_at, &mut outages.last_ended_at] {
                        *time = time.saturating_sub(by_ms);
                    }
                });
                self.announce_status(index);
            }
        }
        self.catalog.ids_ahead_ms += by_ms;
        let message = Message::IdsAhead { by_ms: self.catalog.ids_ahead_ms };
        self.peers.iter_mut().for_each(|peer| peer.outbox.push(message));
    }

    pub(crate) fn take_ids_ahead(&mut self, by_ms: Millis) {
        if by_ms > self.catalog.ids_ahead_ms {
            self.record(Fact::IdsAhead { by_ms });
        }
    }

    /// The time in a new id. It never goes back, so that ids sort by age.
    pub(crate) fn id_time(&self) -> Millis {
        self.now + self.catalog.ids_ahead_ms
    }

    /// The auctions whose round the outage extends, with their new deadlines.
    fn extended_by(&self, started_at: Millis, ended_at: Millis) -> Vec<(u32, Millis)> {
        let open = self.catalog.live.iter().map(|&index| (index, &self.catalog.auctions[index as usize]));
        let ticking = open.filter(|(_, auction)| auction.round_open && auction.paused_at.is_none());
        let extended = ticking.filter_map(|(index, auction)| {
            let Auction { settings, round, outages, .. } = auction;
            let ends_at = ended_at + settings.outage_grace_ms(round.number);
            let counts = outages.count < MOST_OUTAGES || !outages.is_new(started_at);
            let touches = ended_at >= round.started_at && ends_at > round.ended_at.max(ended_at);
            (counts && touches).then_some((index, ends_at))
        });
        extended.collect()
    }
}

impl Outages {
    fn is_new(&self, started_at: Millis) -> bool {
        self.count == 0 || started_at >= self.last_ended_at
    }
}
