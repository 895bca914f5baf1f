//! A deterministic simulator: real nodes, and the queues of real routers, on one thread and on virtual time, under faults drawn from a seed.
//!
//! A run is a storm and then a calm. During the storm clients work while the store, the coordinator, the network, the
//! clocks and the processes fail. In the calm every auction must end. Then all that the clients were told is held
//! against the journals, and the journals against the audit and the model of the rules.

mod alarms;
mod checks;
mod faults;
mod outside;
mod plan;
mod router;
mod timeline;
mod workload;
mod world;

use std::{
    cell::RefCell,
    fmt,
    sync::{Arc, Once},
    time::Duration,
};

use bytes::Bytes;
use outcry_store::Store;
pub use world::{Counts, virtual_ms};

use crate::{alarms::Alarms, checks::Loss, outside::Outside, workload::Workload, world::World};

/// How long after the storm everything must have ended, and been read. The longest auctions take some 25 s, and the
/// closing reads, one for each user and auction, take over a minute in a big run on a slow network.
const PATIENCE: Duration = Duration::from_secs(300);

/// A run in which every check passed.
pub struct Run {
    /// A hash of when each batch was stored and each frame delivered.
    pub trace: u64,
    /// How often each fault and each rare path occurred.
    pub counts: Counts,
    /// For each shard, its batches.
    pub journals: Vec<Vec<Bytes>>,
}

#[derive(Debug)]
pub struct Failure {
    pub seed: u64,
    pub cause: String,
}

thread_local! {
    /// The seed that this thread is running, and the first panic of any of its tasks.
    static RUNNING: RefCell<Option<(u64, Option<String>)>> = const { RefCell::new(None) };
}

pub fn run(seed: u64) -> Result<Run, Failure> {
    watch_for_panics();
    RUNNING.set(Some((seed, None)));
    let alarms = Alarms::default();
    let result = std::panic::catch_unwind(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        metrics::with_local_recorder(&alarms, || runtime.expect("a runtime without I/O").block_on(simulate(seed)))
    });
    match (RUNNING.take().and_then(|(_, panic)| panic), result) {
        (None, Ok(Ok(_))) if alarms.any() => Err(Failure { seed, cause: "alarms: a shard reported lost data".into() }),
        (None, Ok(Ok(run))) => Ok(run),
        (None, Ok(Err(cause))) => Err(Failure { seed, cause }),
        (panic, _) => Err(Failure { seed, cause: panic.unwrap_or_default() }),
    }
}

/// Audits any journals, as [`Run::journals`] holds them.
pub async fn audit(journals: Vec<Vec<Bytes>>) -> outcry_audit::Report {
    let store = outside::Disk::holding(journals);
    outcry_audit::run(&store, None).await.expect("a store that does not fail")
}

async fn simulate(seed: u64) -> Result<Run, String> {
    // A router draws its name from the thread's generator.
    fastrand::seed(seed);
    let world = World::new(seed);
    tracing::info!(plan = ?world.plan, "starting");
    let outside = Outside::start(&world);
    let workload = Workload::new(&outside);
    if world.one_in(8) {
        tokio::spawn(audit_while_running(world.clone(), outside.auditor()));
    }
    tokio::spawn(faults::storm(outside.clone()));
    let loss = world.plan.archives.then(|| tokio::spawn(Loss::in_the_storm(outside.clone())));
    let ended = tokio::time::timeout(world.plan.storm + PATIENCE, workload.run()).await;
    let mut losses = Vec::new();
    if let Some(loss) = loss {
        losses = vec![loss.await.expect("no panic"), Loss::soon(&outside).await];
    }
    outside.stop();

    let journals = outside.disk.journals();
    let report = audit(journals.clone()).await;
    tracing::info!("audit:\n{report}");
    world.first_violation().map_or(Ok(()), Err)?;
    if !report.holds() {
        return Err(format!("audit: {report}"));
    }
    if world.one_in(4) {
        checks::check_cut(&world, &journals).await?;
    }
    for loss in losses {
        loss.check(&world, &journals).await?;
    }
    let rows = outside.disk.rows();
    checks::all(&world, &journals, &workload.told(), &rows, ended.is_ok())?;
    let (trace, counts) = world.finish();
    Ok(Run { trace, counts, journals })
}

async fn audit_while_running(world: Arc<World>, store: Arc<dyn Store>) {
    tokio::time::sleep_until(world.calm_from - world.millis(..3000)).await;
    if let Ok(report) = outcry_audit::run(&*store, None).await {
        world.count("work: audit of a running store");
        world.expect(report.holds(), || format!("audit, while running: {report}"));
    }
}

/// The runtime would swallow a task's panic, and a release build aborts on it: either way the seed must be named.
fn watch_for_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            RUNNING.with_borrow_mut(|running| match running {
                Some((seed, _)) if cfg!(panic = "abort") => {
                    eprintln!("{}", Failure { seed: *seed, cause: panic.to_string() });
                }
                Some((_, first)) => _ = first.get_or_insert_with(|| panic.to_string()),
                None => usual(panic),
            });
        }));
    });
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, cause } = self;
        write!(out, "seed {seed} failed: {cause}\nreplay it with: cargo run -p outcry-sim -- --seed {seed}")
    }
}
