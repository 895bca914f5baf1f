//! Runs shards: commit loop, outbox, recovery, snapshots, history and ownership.
