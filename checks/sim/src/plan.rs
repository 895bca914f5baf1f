//! What a seed decides at the start. Each run leaves some faults out, so that the others get deeper.

use std::time::Duration;

use fastrand::Rng;

use crate::faults::Fault;

#[derive(Debug)]
pub struct Plan {
    /// One process with the store to itself, as in `serve`.
    pub exclusive: bool,
    pub nodes: usize,
    pub routers: usize,
    pub shards: u16,
    pub queue_frames: usize,
    pub snapshot_facts: u64,
    /// A chance in four for each process to keep none.
    pub without_standbys: u64,
    pub archives: bool,
    pub keep_journal: Option<Duration>,
    pub recent_payments: u32,
    pub recent_auctions: u32,
    pub storm: Duration,
    pub users: usize,
    pub auctions_at_once: usize,
    pub operations: usize,
    pub faults: Vec<Fault>,
    /// The most that a call or a frame usually takes, each way.
    pub latency_ms: u64,
    /// The most that a commit takes besides, during the storm. It is slow, but no outage.
    pub commit_ms: u64,
    /// Each of these is a chance in a thousand, during the storm.
    pub slow_calls: u32,
    pub stalled_commits: u32,
    pub failed_calls: u32,
    pub crashes_in_commit: u32,
    pub mangled_frames: u32,
    pub damaged_snapshots: u32,
    pub forgotten_draws: u32,
    pub failed_archive_calls: u32,
}

impl Plan {
    pub fn draw(random: &mut Rng) -> Self {
        let exclusive = random.u8(..5) == 0;
        let scale = if random.u8(..50) == 0 { 4 } else { 1 };
        // Troubles excuse much. So a third of the runs have only those that Outcry must make up for in full.
        let is_mild = random.u8(..3) == 0;
        let possible = Fault::ALL.into_iter().filter(|fault| !exclusive || !fault.needs_a_cluster());
        let kinds: Vec<_> = possible.filter(|fault| random.bool() && (fault.is_mild() || !is_mild)).collect();
        let stalled_commits = if random.u8(..3) == 0 { random.u32(1..=30) } else { 0 };
        let mut faults: Vec<_> =
            (0..random.usize(1..6) * scale).filter_map(|_| random.choice(&kinds).copied()).collect();
        // Only `serve` runs under a wrong clock, and it takes a second start to set the store's time back.
        if exclusive && !is_mild && random.bool() {
            faults.extend([Fault::CrashUnderClockStep, Fault::Crash]);
        }
        let mut chance = |most| if random.bool() && !is_mild { random.u32(1..=most) } else { 0 };
        Self {
            slow_calls: chance(30),
            failed_calls: chance(20),
            crashes_in_commit: chance(10),
            mangled_frames: chance(200),
            damaged_snapshots: chance(300),
            forgotten_draws: chance(1000),
            stalled_commits,
            failed_archive_calls: [0, 0, 20, 200][random.usize(..4)],
            archives: random.bool(),
            keep_journal: (random.u8(..4) > 0).then(|| Duration::from_millis(random.u64(1..1000))),
            exclusive,
            routers: random.usize(1..=3),
            commit_ms: [0, 0, 200, 800][random.usize(..4)],
            nodes: if exclusive { 1 } else { random.usize(2..=if scale > 1 { 5 } else { 3 }) },
            shards: random.u16(if exclusive { 1 } else { 2 }..=if scale > 1 { 8 } else { 4 }),
            queue_frames: [2, 4, 64, 64][random.usize(..4)],
            snapshot_facts: [1, 1, 8, 1_000_000][random.usize(..4)],
            without_standbys: [0, 0, 1, 4][random.usize(..4)],
            recent_payments: [1, 1, 3, 250_000][random.usize(..4)],
            recent_auctions: [0, 0, 1, 1000][random.usize(..4)],
            storm: Duration::from_millis(random.u64(5000..9000) * scale as u64),
            users: random.usize(4..10) * scale,
            auctions_at_once: random.usize(1..3) * scale.min(2),
            operations: random.usize(80..160) * scale,
            faults,
            latency_ms: [0, 2, 8, 30][random.usize(..4)],
        }
    }
}
