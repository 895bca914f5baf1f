//! Decides when history waits: while the node is in a rush, and while a backlog would delay a close or many reads.

use std::time::Duration;

use outcry_types::Millis;
use tokio::time::Instant;

/// How long history waits before it looks again, and rests between steps.
pub const PAUSE: Duration = Duration::from_millis(200);
/// A node that commits more than this, about 10,000 bids a second, is in a rush.
const RUSH_BYTES_PER_SECOND: f64 = 1_000_000.0;
/// Working off a backlog takes every core, so it rests between steps while its shard answers more calls than this.
const BUSY_CALLS_PER_SECOND: f64 = 500.0;
/// Over a shorter time, a single commit would pass for a rush.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(50);
/// Long enough for the store to finish flushing what it was given.
const NEAR_DEADLINE_MS: Millis = 3000;
/// What outlasts this is the normal load, and history has to follow it.
const LONGEST_WAIT: Duration = Duration::from_secs(45);

/// How much all the node's shards had committed, and how many calls this one had answered from memory, at one moment.
#[derive(Clone, Copy)]
pub struct Load {
    pub time: Instant,
    pub committed_bytes: u64,
    pub calls: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Step,
    /// Pause, and ask again.
    Wait,
    /// Pause, and then step whatever the load is.
    Rest,
}

#[derive(Default)]
pub struct Pace {
    /// Since when there has been a reason to wait, without a break.
    waiting_since: Option<Instant>,
}

impl Pace {
    /// Judges by what was committed between `before` and `now`. A deadline holds up only a backlog, whose heavy writes
    /// would delay the sync of the close.
    pub fn decide(
        &mut self,
        before: Load,
        now: Load,
        has_backlog: bool,
        has_deadline_within: impl FnOnce(Millis) -> bool,
    ) -> Next {
        let seconds = (now.time - before.time).max(SHORTEST_SAMPLE).as_secs_f64();
        let is_rush = (now.committed_bytes - before.committed_bytes) as f64 > RUSH_BYTES_PER_SECOND * seconds;
        let is_busy = (now.calls - before.calls) as f64 > BUSY_CALLS_PER_SECOND * seconds;
        let must_wait = is_rush || (has_backlog && has_deadline_within(NEAR_DEADLINE_MS));
        self.waiting_since = must_wait.then_some(self.waiting_since.unwrap_or(before.time));
        match self.waiting_since {
            None if has_backlog && is_busy => Next::Rest,
            None => Next::Step,
            Some(since) if now.time + PAUSE > since + LONGEST_WAIT => Next::Rest,
            Some(_) => Next::Wait,
        }
    }

    /// History had nothing to write for this long. After a lull, the next rush is waited for afresh.
    pub fn idled(&mut self, length: Duration) {
        if length >= PAUSE {
            self.waiting_since = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The node between two looks: their times in ms, the bytes committed, the backlog, and the ms to a deadline.
    type Sample = (std::ops::Range<u64>, u64, bool, Millis);

    const FAR: Millis = Millis::MAX;
    const MANY: u64 = 1 << 40;

    fn decide(pace: &mut Pace, start: Instant, (ms, bytes, has_backlog, deadline_ms): Sample) -> Next {
        let load = |ms, committed_bytes| Load { time: start + Duration::from_millis(ms), committed_bytes, calls: 0 };
        pace.decide(load(ms.start, 7), load(ms.end, 7 + bytes), has_backlog, |within_ms| deadline_ms < within_ms)
    }

    #[test]
    fn history_waits_for_a_rush_and_a_backlog_for_a_deadline() {
        for (sample, right) in [
            ((0..1000, 1_000_000, true, FAR), Next::Step),
            ((0..1000, 1_000_001, true, FAR), Next::Wait),
            ((0..1000, 1_000_001, false, FAR), Next::Wait),
            // A short look counts as 50 ms.
            ((0..1, 49_000, false, FAR), Next::Step),
            ((0..1, 51_000, false, FAR), Next::Wait),
            ((0..200, 0, true, 2999), Next::Wait),
            ((0..200, 0, true, 3000), Next::Step),
            ((0..200, 0, false, 0), Next::Step),
        ] {
            assert_eq!(decide(&mut Pace::default(), Instant::now(), sample.clone()), right, "{sample:?}");
        }
    }

    #[test]
    fn only_a_backlog_rests_for_many_calls() {
        let before = Load { time: Instant::now(), committed_bytes: 0, calls: 7 };
        for (calls, has_backlog, right) in [(500, true, Next::Step), (501, true, Next::Rest), (MANY, false, Next::Step)]
        {
            let now = Load { time: before.time + Duration::from_secs(1), calls: 7 + calls, ..before };
            assert_eq!(Pace::default().decide(before, now, has_backlog, |_| false), right, "{calls} calls");
        }
    }

    #[test]
    fn after_45_s_without_a_break_history_only_rests_between_steps() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        for (sample, right) in [
            ((0..30_000, MANY, true, FAR), Next::Wait),
            // Both reasons draw on the same 45 s, which include the coming pause.
            ((30_000..44_800, 0, true, 1000), Next::Wait),
            ((44_800..45_000, 0, true, 800), Next::Rest),
            ((45_000..90_000, MANY, true, FAR), Next::Rest),
            ((90_000..90_200, 0, true, FAR), Next::Step),
            ((90_200..90_400, MANY, true, FAR), Next::Wait),
        ] {
            assert_eq!(decide(&mut pace, start, sample.clone()), right, "{sample:?}");
        }
    }

    #[test]
    fn only_a_lull_of_a_whole_pause_makes_the_next_rush_a_new_one() {
        for (idle_ms, right) in [(199, Next::Rest), (200, Next::Wait)] {
            let (mut pace, start) = (Pace::default(), Instant::now());
            assert_eq!(decide(&mut pace, start, (0..60_000, MANY, true, FAR)), Next::Rest);
            pace.idled(Duration::from_millis(idle_ms));
            assert_eq!(decide(&mut pace, start, (60_200..60_400, MANY, false, FAR)), right, "{idle_ms} ms");
        }
    }
}
