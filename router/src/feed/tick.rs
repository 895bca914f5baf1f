//! A tick as frames. Each view of it is encoded once, when the first socket wants it.

use std::sync::OnceLock;

use outcry_api::{event::Event, message::View};
use outcry_types::Tick;

pub struct EncodedTick {
    pub tick: Tick,
    /// Counts its channel's ticks, and those among them that changed the ladder.
    pub(super) number: u64,
    pub ladder_number: u64,
    /// The number of the last event before it.
    pub(super) after_event: u64,
    /// For each number of places: every `bid_placed`, then the `bid_update`, and where that starts.
    frames: [OnceLock<(Vec<u8>, usize)>; Tick::TOP_PLACES + 1],
    ladder: OnceLock<Vec<u8>>,
}

impl EncodedTick {
    pub(super) fn new(tick: Tick, before: Option<&Self>, after_event: u64) -> Self {
        let (number, ladder_number) = before.map_or((1, 1), |before| {
            (before.number + 1, before.ladder_number + u64::from(!tick.rungs().eq(before.tick.rungs())))
        });
        let frames = [const { OnceLock::new() }; _];
        Self { tick, number, ladder_number, after_event, frames, ladder: OnceLock::new() }
    }

    pub(super) fn frames(&self, view: View) -> &[u8] {
        let (frames, update_start) = self.frames[view.top].get_or_init(|| {
            let mut frames = Vec::new();
            self.tick.placed.iter().for_each(|&bid| Event::bid_placed(self.tick.auction, bid).write_frame(&mut frames));
            let update_start = frames.len();
            Event::bid_update(&self.tick, view.top).write_frame(&mut frames);
            (frames, update_start)
        });
        &frames[if view.ticker { 0 } else { *update_start }..]
    }

    pub fn ladder_frame(&self) -> &[u8] {
        self.ladder.get_or_init(|| Event::ladder_update(&self.tick).to_frame())
    }
}
