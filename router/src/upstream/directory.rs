//! Polls the directory, starts the sessions, and tells each who owns its shard.

use std::{sync::Arc, time::Duration};

use outcry_link::{Directory, Transport, Unreachable};
use outcry_types::limits;
use tokio::time::{sleep, timeout};

use super::{
    Listener, Shard, Upstream,
    session::{Input, Session},
};
use crate::Tasks;

/// While a shard is unattached, requests wait for its new owner to be named.
const QUICK_POLL: Duration = Duration::from_millis(15);
/// Otherwise polling only finds an owner that was replaced without a word, as in a failover. A successor takes longer
/// than this to start serving.
const SLOW_POLL: Duration = Duration::from_millis(250);
const POLL_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn follow(
    upstream: Arc<Upstream>,
    transport: Arc<dyn Transport>,
    directory: Arc<dyn Directory>,
    listener: Arc<dyn Listener>,
    tasks: Tasks,
) {
    let mut known: Vec<Option<String>> = Vec::new();
    let mut is_failing = false;
    loop {
        let polled = poll(&*directory, known.len()).await;
        match &polled {
            Err(cause) if !is_failing => tracing::warn!(%cause, "cannot read the shards' owners; keeping those known"),
            Ok(_) if is_failing => tracing::info!("can read the shards' owners again"),
            _ => {}
        }
        is_failing = polled.is_err();
        let owners = polled.unwrap_or_default();

        if known.is_empty() && !owners.is_empty() {
            known.resize(owners.len(), None);
            upstream.shards.get_or_init(|| owners.iter().map(|_| Shard::default()).collect());
            for shard in upstream.every_shard() {
                tasks.spawn(Session::new(shard, upstream.clone(), transport.clone(), listener.clone()).run());
            }
        }
        // A lease may lapse while its holder carries on, so the lack of an owner changes nothing.
        for ((shard, known), owner) in upstream.shards().iter().zip(&mut known).zip(owners) {
            if let Some(owner) = owner.filter(|owner| known.as_ref() != Some(owner)) {
                shard.inputs.post(Input::Owner(known.insert(owner).clone()));
            }
        }

        sleep(QUICK_POLL).await;
        if upstream.is_attached() {
            let _ = timeout(SLOW_POLL, upstream.shard_lost.notified()).await;
        }
    }
}

/// `shards` is 0 while their number is unknown.
async fn poll(directory: &dyn Directory, shards: usize) -> Result<Vec<Option<String>>, Unreachable> {
    let late = |_| Unreachable(format!("the directory did not answer in {POLL_TIMEOUT:?}"));
    let owners = timeout(POLL_TIMEOUT, directory.owners()).await.map_err(late)??;
    match owners.len() {
        listed if listed > limits::SHARDS.into() => Err(Unreachable(format!("{listed} shards are too many"))),
        listed if listed != 0 && shards != 0 && listed != shards => {
            Err(Unreachable(format!("the directory lists {listed} shards, but listed {shards} before")))
        }
        _ => Ok(owners),
    }
}
