//! The first seeds, that a seed replays exactly, and the audit on mangled copies of the simulator's journals.

use outcry_engine::Fact;
use outcry_sim::Counts;
use outcry_store::batch::Tip;

fn run(seed: u64) -> outcry_sim::Run {
    outcry_sim::run(seed).unwrap_or_else(|failure| panic!("{failure}"))
}

/// Also shows that the faults and the rare paths do occur.
#[test]
fn the_first_seeds_pass() {
    let halves = [0..75, 75..150].map(|seeds| std::thread::spawn(|| seeds.flat_map(|seed| run(seed).counts).collect()));
    let counts: Counts = halves.into_iter().flat_map(|half| -> Counts { half.join().unwrap() }).collect();
    for name in [
        "fault: crash between an append and its answer",
        "fault: frame between shards lost",
        "fault: archive down",
        "fault: commit stalls",
        "fault: damaged archive",
        "fault: frozen router",
        "fault: history loses the ids of payments",
        "fault: standby misses the latest batch",
        "path: history is asked for a payment's id",
        "path: successor serves at once",
        "path: a ledger grows into its indexes",
        "path: a restore cuts a journal that is ahead",
        "path: a restore pauses an auction",
        "path: append is fenced",
        "path: append lands late",
        "path: bid accepted, and its answer lost",
        "path: bid in time reaches the book after the deadline",
        "path: journal trimmed",
        "path: history is asked for an old auction",
        "path: late bid waits behind a close",
        "path: outage extends a round",
        "path: time set back",
        "path: old bids dropped from memory",
        "path: raise crosses the end of its bid",
        "path: recovery reads a snapshot",
        "path: read of a trimmed batch",
        "path: request to a deposed owner",
        "path: a frozen wallet voids its bid",
        "work: auction edited",
        "work: auction paused",
        "work: bid dedicated",
        "work: debt recovered",
        "work: uniform price paid",
        "work: award revoked",
        "work: outbid refund",
        "work: round extended",
    ] {
        assert!(counts.contains_key(name), "no seed had: {name}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let first: Vec<_> = (1000..1012).map(run).collect();
    for (seed, first) in (1000..).zip(&first) {
        let again = run(seed);
        assert_eq!((again.trace, &again.counts), (first.trace, &first.counts), "seed {seed}");
        assert!(again.journals == first.journals, "seed {seed}");
    }
    assert_ne!(first[0].trace, first[1].trace);
}

/// Changes one batch of one journal, and mends the chain.
fn forge(journals: &[Vec<bytes::Bytes>], random: &mut fastrand::Rng) -> Vec<Vec<bytes::Bytes>> {
    let shard = random.usize(..journals.len());
    let (mut old, mut new, target) = (Tip::default(), Tip::default(), random.usize(..journals[shard].len().max(1)));
    let mut forged = journals.to_vec();
    for (position, batch) in forged[shard].iter_mut().enumerate() {
        let mut bytes = old.open(shard as u16, batch.clone()).unwrap().facts.to_vec();
        if position == target && random.bool() {
            let place = random.usize(..bytes.len());
            bytes[place] = [0, 1, 0x7f, bytes[place].wrapping_add(1), random.u8(..)][random.usize(..5)];
        } else if position == target {
            let original = std::mem::take(&mut bytes);
            let mut facts: Vec<_> = Fact::decode_all(outcry_types::JOURNAL_FORMAT, &original).flatten().collect();
            let (one, other) = (random.usize(..facts.len()), random.usize(..facts.len()));
            match random.u8(..3) {
                0 => _ = facts.remove(one),
                1 => facts.insert(other, facts[one].clone()),
                _ => facts.swap(one, other),
            }
            facts.iter().for_each(|fact| fact.encode(&mut bytes));
        }
        *batch = new.seal(shard as u16, &bytes);
    }
    forged
}

#[test]
fn the_audit_survives_forgeries_and_finds_most() {
    let (mut random, mut found) = (fastrand::Rng::with_seed(1), 0);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for seed in 2000..2008 {
        let journals = run(seed).journals;
        for _ in 0..200 {
            found += u32::from(!runtime.block_on(outcry_sim::audit(forge(&journals, &mut random))).holds());
        }
    }
    // Some changes leave a sound journal: another name, a later time, or a fact swapped with itself.
    assert!(found > 800, "{found} of 1600");
}

#[tokio::test]
async fn the_audit_finds_a_broken_chain() {
    let journals = std::thread::spawn(|| run(1).journals).join().unwrap();
    let (mut damaged, mut holed) = (journals.clone(), journals);
    damaged[0][3] = [&damaged[0][3][..], &[0]].concat().into();
    holed[0].remove(3);
    for (journals, fault) in [(damaged, "its checksum is wrong"), (holed, "it belongs elsewhere")] {
        let report = outcry_sim::audit(journals).await;
        let fault = format!("batch 3 of the journal of shard 0 is damaged: {fault}");
        assert!(!report.holds() && report.to_string().contains(&fault), "{report}");
    }
}
