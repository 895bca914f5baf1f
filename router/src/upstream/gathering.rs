//! Decides how long bids wait for others to share their commit, which costs the CPU of about a hundred bids.

use std::time::Duration;

use tokio::time::Instant;

/// This many are worth a commit at once.
pub const GATHERED_ITEMS: usize = 512;
/// Bids wait for the shard to answer the last batch, but no longer than this after it was sent.
pub const GATHER: Duration = Duration::from_millis(8);
/// A steady stream goes out in batches this far apart. Commits back to back would fill a core at any rate.
pub const SPACING: Duration = Duration::from_millis(2);
/// A wait that ends in this much silence was wasted: the senders were themselves waiting for verdicts.
const SILENCE: Duration = Duration::from_micros(500);
/// After a wasted wait, batches are not spaced for a while, which doubles from the first of these to the second.
const SHORTEST_RESPITE: Duration = Duration::from_millis(8);
const LONGEST_RESPITE: Duration = Duration::from_millis(512);

/// A shard is *busy* while it owes verdicts.
#[derive(Default)]
pub struct Gathering {
    last_sent: Option<Instant>,
    last_arrival: Option<Instant>,
    /// Whether bids came while the shard was busy with the last batch, so that more are likely to follow.
    is_stream: bool,
    /// Whether bids were held although the shard was not busy.
    has_waited: bool,
    respite: Duration,
    respite_until: Option<Instant>,
}

impl Gathering {
    pub fn arrived(&mut self, now: Instant, is_busy: bool) {
        self.last_arrival = Some(now);
        self.is_stream |= is_busy && self.respite_until.is_none_or(|until| now >= until);
    }

    /// Until when the held bids stay back, if they do.
    pub fn hold_until(&mut self, now: Instant, held_items: usize, is_busy: bool) -> Option<Instant> {
        let longest = if is_busy { Some(GATHER) } else { self.is_stream.then_some(SPACING) };
        let until = self.last_sent? + longest?;
        let is_held = now < until && (1..GATHERED_ITEMS).contains(&held_items);
        self.has_waited |= is_held && !is_busy;
        is_held.then_some(until)
    }

    pub fn sent(&mut self, now: Instant) {
        if self.has_waited && self.last_arrival.is_some_and(|arrival| now > arrival + SILENCE) {
            self.respite = (self.respite * 2).clamp(SHORTEST_RESPITE, LONGEST_RESPITE);
            self.respite_until = Some(now + self.respite);
        } else if self.has_waited {
            self.respite /= 2;
        }
        (self.last_sent, self.is_stream, self.has_waited) = (Some(now), false, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_micros(100);
    const STEPS_TO_ANSWER: u32 = 6;

    /// The sizes of the batches of one second. `bids` says how many arrive, by the step and the steps since a send.
    fn batches(gathering: &mut Gathering, start: Instant, bids: impl Fn(u32, u32) -> usize) -> Vec<usize> {
        let (mut sizes, mut held, mut age) = (Vec::new(), 0, STEPS_TO_ANSWER);
        for step in 0..10_000 {
            let (now, is_busy, arrivals) = (start + STEP * step, age < STEPS_TO_ANSWER, bids(step, age));
            if arrivals > 0 {
                gathering.arrived(now, is_busy);
                held += arrivals;
            }
            if held > 0 && gathering.hold_until(now, held, is_busy).is_none() {
                gathering.sent(now);
                sizes.push(std::mem::take(&mut held));
                age = 0;
            }
            age += 1;
        }
        sizes
    }

    /// Senders who bid again when answered: half of them hear a step before the rest.
    fn in_lockstep(_: u32, age: u32) -> usize {
        if (STEPS_TO_ANSWER - 1..=STEPS_TO_ANSWER).contains(&age) { 16 } else { 0 }
    }

    #[test]
    fn a_stream_is_spaced_unless_it_fills_a_batch_sooner() {
        for (each_step, size) in [(10, 200), (128, 512)] {
            let sizes = batches(&mut Gathering::default(), Instant::now(), |_, _| each_step);
            assert!(sizes[1..].iter().all(|&sent| sent == size), "{sizes:?}");
        }
    }

    #[test]
    fn one_bid_after_another_never_waits() {
        let sizes = batches(&mut Gathering::default(), Instant::now(), |_, age| usize::from(age == STEPS_TO_ANSWER));
        assert_eq!(sizes.len(), 10_000_usize.div_ceil(STEPS_TO_ANSWER as usize));
    }

    #[test]
    fn senders_who_wait_for_verdicts_lose_little_and_a_later_stream_is_spaced_again() {
        let (mut gathering, start) = (Gathering::default(), Instant::now());
        let sent = batches(&mut gathering, start, in_lockstep).len();
        assert!(sent * STEPS_TO_ANSWER as usize > 9_800, "{sent}");
        let sizes = batches(&mut gathering, start + Duration::from_secs(1), |_, _| 10);
        assert!(sizes.iter().rev().take(240).all(|&sent| sent == 200), "{sizes:?}");
    }
}
