//! A round's end while the disk, a process or the clock misbehaves. The right people must still win.

mod clock;
mod deadlines;
mod outages;
mod rig;
mod slow_link;

use std::thread;

use self::rig::Rig;

/// These mostly wait for deadlines, so they run side by side, each with a server of its own.
macro_rules! on_serve {
    ($test:ident: $($play:path),* $(,)?) => {
        #[test]
        fn $test() {
            thread::scope(|scope| {$(
                let thread = thread::Builder::new().name(stringify!($play).into());
                thread.spawn_scoped(scope, || Rig::serve().play(&[$play])).unwrap();
            )*});
        }
    };
}

on_serve!(a_slow_disk_decides_nothing:
    deadlines::bids_in_time_compete_on_a_slow_store,
    deadlines::bids_in_time_compete_on_a_stalled_store,
    deadlines::late_bids_wait_for_the_next_round,
    deadlines::a_slow_bid_still_extends_the_round,
    deadlines::queued_raises_hold_no_close,
    deadlines::a_raise_that_meets_the_close_is_no_second_bid,
);

on_serve!(an_outage_or_a_stepping_clock_decides_nothing:
    outages::a_freeze_gives_the_time_back,
    outages::a_crash_gives_the_time_back,
    outages::no_round_closes_while_a_shard_is_stuck,
    clock::a_short_step_leaves_no_trace,
    clock::a_store_from_the_future_returns_to_true_time,
);

#[test]
#[ignore = "needs scripts/services"]
fn a_slow_store_or_a_frozen_node_decides_nothing_on_a_cluster() {
    Rig::cluster().play(&[
        deadlines::bids_in_time_compete_on_a_slow_store,
        deadlines::bids_in_time_compete_on_a_stalled_store,
        deadlines::bids_in_time_compete_with_a_node_frozen,
    ]);
}

#[test]
#[ignore = "needs scripts/services"]
fn an_outage_or_a_stepping_clock_decides_nothing_on_a_cluster() {
    Rig::cluster().play(&[
        clock::a_short_step_leaves_no_trace,
        outages::a_frozen_router_is_cut_off,
        outages::a_drained_router_is_not_waited_for,
        outages::a_freeze_gives_the_time_back,
    ]);
}
