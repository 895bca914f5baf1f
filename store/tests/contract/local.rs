//! The in-process coordinator.

use std::time::Duration;

use outcry_link::Directory;
use outcry_store::{Coordinator, Heartbeat, LocalCoordinator};

coordinator_suite!(async { LocalCoordinator::default() });

#[tokio::test(start_paused = true)]
async fn follows_paused_time_and_the_given_clock() {
    let coordinator = LocalCoordinator::with_clock(|| 42);
    let beat =
        Heartbeat { address: "a", shards: 1, willing: true, claims: &[0], roles: &[], ttl: Duration::from_secs(3600) };
    assert_eq!(coordinator.heartbeat(beat).await.unwrap().time, 42);
    tokio::time::advance(beat.ttl - Duration::from_millis(1)).await;
    assert_eq!(coordinator.owners().await.unwrap(), [Some("a".to_owned())]);
    tokio::time::advance(Duration::from_millis(1)).await;
    assert_eq!(coordinator.owners().await.unwrap(), [None]);
}
