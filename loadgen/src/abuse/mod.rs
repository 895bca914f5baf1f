//! Clients that misuse the throw-away server in every way at once, so that honest bidders can be timed beside them.

mod abuser;
mod targets;

use std::{collections::BTreeMap, sync::Arc, thread, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::{runtime::Builder, time::sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::{abuser::Kind, targets::Targets};
use crate::{
    client::{Client, until},
    process,
    report::AbuseReport,
};

/// The abusers start evenly over this time, before the first honest bid.
const START_TIME: Duration = Duration::from_secs(2);
const SAMPLE_PAUSE: Duration = Duration::from_millis(50);
/// Real abusers spend their own CPU, so ours take only what the server and the honest bidders leave.
const NICENESS: i32 = 19;

/// The abusers stop when this is dropped.
pub struct Abuse {
    stop: DropGuard,
    thread: thread::JoinHandle<()>,
    report: Arc<Mutex<AbuseReport>>,
}

impl Abuse {
    /// `report` holds the figures from before. Returns once all the abusers have started.
    pub async fn start(
        client: &Client,
        targets: &Arc<Targets>,
        server_pid: Option<u32>,
        report: AbuseReport,
    ) -> Result<Self> {
        let sent = BTreeMap::from(Kind::ALL.map(|kind| (kind.name(), 0)));
        let report = Arc::new(Mutex::new(AbuseReport { sent, ..report }));
        let (runtime, stop) = (Builder::new_current_thread().enable_all().build()?, CancellationToken::new());
        let client = client.with_own_pool();
        for kind in Kind::ALL {
            let abusers = kind.abusers(targets.size);
            for index in 0..abusers {
                let (client, targets, report) = (client.clone(), targets.clone(), report.clone());
                runtime.spawn(async move {
                    sleep(START_TIME * index / abusers).await;
                    let count = || *report.lock().sent.entry(kind.name()).or_default() += 1;
                    abuser::run(kind, index, &client, &targets, count).await;
                });
            }
        }
        let sampled = report.clone();
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Some(bytes) = server_pid.and_then(process::rss_bytes) {
                let peak = sampled.lock().peak_rss_bytes.max(Some(bytes));
                sampled.lock().peak_rss_bytes = peak;
                sleep(SAMPLE_PAUSE).await;
            }
        }));
        let stopped = stop.clone().cancelled_owned();
        let thread = thread::Builder::new().name("abusers".into()).spawn(move || {
            // A thread may always lower its own priority.
            let _ = rustix::process::setpriority_process(None, NICENESS);
            runtime.block_on(stopped);
        })?;
        let stop = stop.drop_guard();
        sleep(START_TIME).await;
        let have_begun = || async { Ok(report.lock().sent.values().all(|&count| count > 0)) };
        until("every kind of abuse to begin", SAMPLE_PAUSE, have_begun).await?;
        Ok(Self { stop, thread, report })
    }

    pub fn stop(self) -> AbuseReport {
        drop(self.stop);
        self.thread.join().expect("the abusers' thread to end");
        self.report.lock().clone()
    }
}

/// How many connections abuse of this size holds at most.
pub fn connections(size: u32) -> u64 {
    Kind::ALL.iter().map(|kind| u64::from(kind.abusers(size))).sum()
}
