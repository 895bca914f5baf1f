//! That an outage gives the time back, and that nothing else does.

use outcry_types::Millis;

use super::{
    check,
    truth::{Takeover, Truth},
};
use crate::{
    timeline::{Timeline, Trouble},
    world::World,
};

/// Times are cut to whole milliseconds at each step.
const ROUNDING_MS: Millis = 5;
/// An outage may go on for this long after its cause: a lease runs out, or a close that begins within a second of a
/// router's end waits another second for it.
const AFTERMATH_MS: Millis = 2100;
/// A cut-off also waits for markers to come back, each behind a few commits.
const COMMITS_IN_AFTERMATH: u64 = 3;
const MOST_OUTAGES: usize = 10;
/// A deposed owner may serve for this long after its successor's first batch.
const READ_LEASE_MS: Millis = 500;

/// A shard had no owner from the end of the last one until its takeover.
pub fn add_takeovers(timeline: &mut Timeline, truth: &Truth) {
    for takeovers in truth.takeovers.values() {
        let troubles = takeovers.iter().map(|it| (Trouble::Shard, it.stored_at..=it.stored_at + READ_LEASE_MS));
        timeline.troubles.extend(troubles);
        for [former, next] in takeovers.array_windows() {
            let is_former =
                |(time, machine): &&(Millis, String)| *machine == former.machine && *time >= former.stored_at;
            let died_at = timeline.deaths.iter().find(is_former).map_or(Millis::MAX, |&(time, _)| time);
            let served_until = died_at.min(next.vacant_since.unwrap_or(next.stored_at + READ_LEASE_MS));
            timeline.outages.push(served_until..=served_until.max(next.stored_at));
        }
    }
}

/// A new owner changes nothing while the former may still be answering, which it may unless it has stepped down.
pub fn check_takeovers(world: &World, timeline: &Timeline, truth: &Truth) -> Result<(), String> {
    for (&shard, takeovers) in &truth.takeovers {
        for (index, Takeover { position, stored_at, vacant_since, .. }) in takeovers.iter().enumerate() {
            let is_own = takeovers.get(index + 1).is_none_or(|next| next.position > position + 1);
            let next = timeline.stored.get(&(shard, position + 1)).filter(|_| is_own);
            if next.is_some_and(|&time| time < stored_at + READ_LEASE_MS) {
                check!(vacant_since.is_some(), "takeover: shard {shard} did not wait after batch {position}");
                world.count("path: successor serves at once");
            }
        }
    }
    Ok(())
}

pub fn check_outages(world: &World, timeline: &Timeline, truth: &Truth) -> Result<(), String> {
    let rounds = truth.auctions.values().flat_map(|played| &played.rounds);
    for round in rounds.filter(|it| timeline.is_true_at(it.stored_at) && it.grace_ms > 0 && it.outages < MOST_OUTAGES) {
        for outage in timeline.outages.iter().filter(|it| *it.start() < round.deadline && *it.end() > round.started_at)
        {
            let is_given_back = round.deadline + ROUNDING_MS >= outage.end() + round.grace_ms;
            check!(is_given_back, "outage: the one during {outage:?} did not give the time back to {round:?}");
        }
    }
    let aftermath_ms = AFTERMATH_MS + COMMITS_IN_AFTERMATH * (world.plan.commit_ms + 4 * world.plan.latency_ms);
    for &(ended_at, stored_at) in truth.outages.iter().filter(|&&(_, stored_at)| timeline.is_true_at(stored_at)) {
        let mut causes = timeline.troubles_during(ended_at - aftermath_ms..=ended_at + ROUNDING_MS);
        check!(
            causes.next().is_some(),
            "no outage: a batch stored at {stored_at} extends a round for one that ended at {ended_at}"
        );
    }
    Ok(())
}
