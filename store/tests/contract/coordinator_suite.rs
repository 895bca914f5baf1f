//! What every `Coordinator` must do.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use outcry_store::{Coordinator, Heartbeat, Role};
use outcry_types::{Id, ShardId, Slot};
use tokio::time::sleep;

/// Declares the suite's tests. `$fixture` is a future of a coordinator that holds nothing.
macro_rules! coordinator_suite {
    ($fixture:expr $(, #[$attribute:meta])*) => {
        suite! {
            coordinator_suite [$(#[$attribute])*] coordinator = $fixture => coordinator;
            a_heartbeat_makes_the_shards_and_the_time_known
            a_lease_has_one_holder_until_it_is_given_up
            of_racing_claims_one_wins
            only_willing_nodes_are_listed
            roles_last_until_they_are_given_up_or_run_out
            leases_and_presence_run_out_unless_renewed
            deadlines_are_set_moved_and_removed
            draws_never_overlap_and_respect_the_floor
        }
    };
}

fn beat<'a>(address: &'a str, claims: &'a [ShardId]) -> Heartbeat<'a> {
    Heartbeat { address, shards: 3, willing: true, claims, roles: &[], ttl: Duration::from_secs(60) }
}

/// A letter for each shard's owner, or a dash.
fn letters(owners: &[Option<String>]) -> String {
    owners.iter().map(|owner| owner.as_deref().unwrap_or("-")).collect()
}

pub async fn a_heartbeat_makes_the_shards_and_the_time_known(coordinator: &impl Coordinator) {
    assert_eq!(coordinator.owners().await.unwrap(), []);
    let placement = coordinator.heartbeat(beat("[::1]:7000", &[1])).await.unwrap();
    assert_eq!(placement.owners, [None, Some("[::1]:7000".to_owned()), None]);
    assert_eq!(coordinator.owners().await.unwrap(), placement.owners);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    assert!(now.abs_diff(placement.time.into()) < 60_000, "{} is not Unix milliseconds", placement.time);
}

pub async fn a_lease_has_one_holder_until_it_is_given_up(coordinator: &impl Coordinator) {
    let steps: [(&str, &[ShardId], &str); 5] =
        [("a", &[0, 1], "aa-"), ("b", &[1, 2], "aab"), ("a", &[0], "a-b"), ("b", &[1, 2], "abb"), ("b", &[], "a--")];
    for (address, claims, owners) in steps {
        assert_eq!(letters(&coordinator.heartbeat(beat(address, claims)).await.unwrap().owners), owners);
        assert_eq!(letters(&coordinator.owners().await.unwrap()), owners);
    }
}

pub async fn of_racing_claims_one_wins(coordinator: &impl Coordinator) {
    let placements = join_all(["a", "b", "c", "d"].map(|address| coordinator.heartbeat(beat(address, &[0])))).await;
    let owners = coordinator.owners().await.unwrap();
    assert!(owners[0].is_some());
    assert!(placements.into_iter().all(|placement| placement.unwrap().owners == owners));
}

pub async fn only_willing_nodes_are_listed(coordinator: &impl Coordinator) {
    coordinator.heartbeat(beat("b", &[0])).await.unwrap();
    assert_eq!(coordinator.heartbeat(beat("a", &[])).await.unwrap().nodes, ["a", "b"]);
    let leaving = coordinator.heartbeat(Heartbeat { willing: false, ..beat("b", &[0]) }).await.unwrap();
    assert_eq!(leaving.nodes, ["a"]);
    assert_eq!(letters(&leaving.owners), "b--", "a leaving node keeps what it still claims");
}

pub async fn roles_last_until_they_are_given_up_or_run_out(coordinator: &impl Coordinator) {
    let (other, ttl) = ("[::1]:7000", Duration::from_millis(300));
    let tell = async |beat| coordinator.heartbeat(beat).await.unwrap().roles;
    tell(Heartbeat { roles: &[(2, Role::Offering), (1, Role::Loading)], ..beat("a", &[2]) }).await;
    assert_eq!(
        tell(Heartbeat { roles: &[(1, Role::Standby)], ttl, ..beat(other, &[]) }).await,
        [(1, Role::Standby, other.into()), (1, Role::Loading, "a".into()), (2, Role::Offering, "a".into())]
    );
    sleep(2 * ttl).await;
    let roles = tell(Heartbeat { roles: &[(1, Role::Standby)], ..beat("a", &[2]) }).await;
    assert_eq!(roles, [(1, Role::Standby, "a".into())]);
}

pub async fn leases_and_presence_run_out_unless_renewed(coordinator: &impl Coordinator) {
    let ttl = Duration::from_millis(300);
    coordinator.heartbeat(Heartbeat { ttl, ..beat("a", &[0, 1]) }).await.unwrap();
    coordinator.heartbeat(Heartbeat { ttl, ..beat("b", &[2]) }).await.unwrap();
    coordinator.heartbeat(beat("b", &[2])).await.unwrap();
    sleep(2 * ttl).await;
    assert_eq!(letters(&coordinator.owners().await.unwrap()), "--b");
    let placement = coordinator.heartbeat(beat("c", &[0, 2])).await.unwrap();
    assert_eq!(letters(&placement.owners), "c-b");
    assert_eq!(placement.nodes, ["b", "c"]);
}

pub async fn deadlines_are_set_moved_and_removed(coordinator: &impl Coordinator) {
    const NOON: u64 = 1_800_000_000_000;
    let [a, b, c] = [1, 2, 3].map(|index| Id::auction(NOON, index, Slot(9)));
    coordinator.set_deadlines(&[]).await.unwrap();
    coordinator.set_deadlines(&[(a, Some(NOON + 3)), (b, Some(NOON + 1)), (c, Some(NOON + 2))]).await.unwrap();
    assert_eq!(coordinator.overdue(NOON + 3, 10).await.unwrap(), [(b, NOON + 1), (c, NOON + 2)]);
    assert_eq!(coordinator.overdue(NOON + 9, 1).await.unwrap(), [(b, NOON + 1)]);
    coordinator.set_deadlines(&[(b, Some(NOON + 4)), (c, None)]).await.unwrap();
    assert_eq!(coordinator.overdue(NOON + 9, 10).await.unwrap(), [(a, NOON + 3), (b, NOON + 4)]);
}

pub async fn draws_never_overlap_and_respect_the_floor(coordinator: &impl Coordinator) {
    assert_eq!(coordinator.draw(0, 10).await.unwrap(), 1..11);
    assert_eq!(coordinator.draw(5, 10).await.unwrap(), 11..21);
    assert_eq!(coordinator.draw(100, 1).await.unwrap(), 101..102);
    let mut blocks: Vec<_> =
        join_all([0; 3].map(|floor| coordinator.draw(floor, 5))).await.into_iter().flatten().collect();
    blocks.sort_by_key(|block| block.start);
    assert_eq!(blocks, [102..107, 107..112, 112..117]);
    // Past what a double holds exactly.
    let high = (1 << 53) + 1;
    assert_eq!(coordinator.draw(high, 1).await.unwrap(), high + 1..high + 2);
}
