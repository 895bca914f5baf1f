//! A cluster under load, with one fault each time. After each, nothing acknowledged is lost and the audit holds.

use outcry_types::AuctionId;
use rustix::process::Signal;
use tokio::net::TcpSocket;

use super::{
    load::{Failures, Load},
    services::{REDIS_SERVERS, Services},
};
use crate::support::*;

#[test]
#[ignore = "needs scripts/services"]
fn a_node_is_killed_and_then_another_whose_standby_loads_nothing() {
    survives(Cluster::start(3, 2), Failures::Retried, |cluster, load| {
        cluster.nodes.remove(owner_of_rounds(cluster, load)).process.kill();
        cluster.await_balance();

        until("the standbys", || cluster.nodes.iter().map(|node| node.metric("outcry_standbys")).sum::<f64>() == 4.0);
        // Each load starts by looking for a snapshot.
        let loads = |node: &Server| node.metric("outcry_store_duration_seconds_count{operation=\"read_snapshot\"}");
        let mut victim = cluster.nodes.remove(owner_of_rounds(cluster, load));
        let loads_before = loads(&cluster.nodes[0]);
        victim.process.kill();
        cluster.await_balance();
        assert!(loads_before > 0.0 && loads(&cluster.nodes[0]) == loads_before, "the survivor loaded a shard");
    });
}

#[test]
#[ignore = "needs scripts/services"]
fn a_node_without_standbys_or_room_for_them_still_takes_its_share() {
    let mut cluster = Cluster::start(1, 0);
    for flag in ["--no-standbys", "--memory-limit=1MiB"] {
        cluster.nodes.push(Server::start(cluster.node_command().arg(flag)));
        cluster.await_balance();
        let [first, second] = &cluster.nodes[..] else { unreachable!() };
        until("the first node's standbys", || first.metric("outcry_standbys") == 2.0);
        assert_eq!((first.metric("outcry_shards_without_standby"), second.metric("outcry_standbys")), (2.0, 0.0));
        cluster.nodes.remove(1).process.stop();
        cluster.await_balance();
    }
    cluster.audit().ok();
}

#[test]
#[ignore = "needs scripts/services"]
fn a_node_is_frozen_past_its_lease_and_thawed() {
    survives(Cluster::start(3, 2), Failures::Retried, |cluster, load| {
        let mut frozen = cluster.nodes.remove(owner_of_rounds(cluster, load));
        frozen.process.signal(Signal::STOP);
        cluster.await_balance();
        load.await_progress();
        frozen.process.signal(Signal::CONT);
        cluster.nodes.push(frozen);
        until("the thawed node to let go", || {
            cluster.nodes[2].metric("outcry_shard_moves_total{direction=\"out\"") > 0.0
        });
        cluster.await_balance();
    });
}

#[test]
#[ignore = "needs scripts/services"]
fn a_node_joins_and_all_are_restarted_in_turn_without_a_failed_request() {
    survives(Cluster::start(2, 2), Failures::Forbidden, |cluster, load| {
        for _ in 0..2 {
            cluster.nodes.push(Server::start(&mut cluster.node_command()));
            cluster.await_balance();
            load.await_progress();
            cluster.nodes.remove(0).process.stop();
        }
    });
}

#[test]
#[ignore = "needs scripts/services"]
fn each_router_is_killed() {
    survives(Cluster::start(2, 2), Failures::Retried, |cluster, load| {
        for _ in 0..2 {
            cluster.routers.remove(0).process.kill();
            load.await_progress();
            cluster.routers.push(Server::start(&mut cluster.router_command()));
            cluster.await_balance();
            load.doors.set(&cluster.routers);
        }
    });
}

/// One test, since the servers are slow to start.
#[test]
#[ignore = "needs what scripts/services needs"]
fn redis_loses_a_master_then_its_data_then_every_server() {
    let mut services = Services::start();
    for fault in [kill_a_redis_master, flush_redis, kill_all_of_redis] {
        survives_on(&mut services, fault);
    }
}

#[test]
#[ignore = "needs what scripts/services needs"]
fn the_cql_servers_are_frozen_and_thawed() {
    let mut services = Services::start();
    survives_on(&mut services, freeze_cql);
    // With `OUTCRY_CQL_NODES=3`, which is too much for CI.
    if services.cql_servers().len() > 1 {
        let cluster = Cluster::start_on(services.variables.clone(), 2, 1);
        survives(cluster, Failures::Forbidden, |cluster, load| freeze_each_cql_server(&mut services, cluster, load));
        survives_on(&mut services, kill_a_cql_server);
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn what_keeps_a_process_out_of_the_cluster_is_named() {
    let cluster = Cluster::start(1, 0);
    // Bound but not listening, so that it refuses connections and is nobody else's.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nowhere = socket.local_addr().unwrap().to_string();
    run(cluster.node_command().args(["--scylla", &nowhere])).failed(&format!("cannot reach ScyllaDB at {nowhere}"));
    for mut command in [cluster.node_command(), cluster.router_command()] {
        run(command.args(["--redis", &nowhere])).failed(&format!("Redis at {nowhere}"));
    }
    run(cluster.node_command().args(["--shards", "5"])).failed("was made with 4 shards, not 5");

    let another_secret = ["--cluster-secret", "another secret, also of over 32 bytes"];
    run(cluster.node_command().args(another_secret)).failed("different cluster secrets");
    let stranger = Server::start(cluster.router_command().args(another_secret));
    for server in [&stranger, &cluster.nodes[0]] {
        until("the cause to be logged", || server.process.stderr().contains("different cluster secrets"));
    }
    assert_eq!(stranger.admin().get("/readyz").status, 503);
}

fn survives(mut cluster: Cluster, failures: Failures, fault: impl FnOnce(&mut Cluster, &Load)) {
    let load = Load::start(&cluster.routers, failures);
    fault(&mut cluster, &load);
    load.check();
    cluster.audit().ok();
}

fn survives_on(services: &mut Services, fault: fn(&mut Services, &mut Cluster, &Load)) {
    let cluster = Cluster::start_on(services.variables.clone(), 2, 1);
    survives(cluster, Failures::Retried, |cluster, load| fault(services, cluster, load));
}

/// The master that holds the leases.
fn kill_a_redis_master(services: &mut Services, cluster: &mut Cluster, load: &Load) {
    let key = format!("{}:placement", cluster.keyspace);
    let holder = services.redis_masters().into_iter().find(|&index| services.redis(index, &["exists", &key]) == "1");
    services.signal(&format!("redis-{}", holder.unwrap()), Signal::KILL);
    load.await_progress();
    // Only a replica that has taken over can let this happen.
    replace_a_node(cluster, load);
    services.up();
}

fn flush_redis(services: &mut Services, cluster: &mut Cluster, load: &Load) {
    for _ in 0..2 {
        for master in services.redis_masters() {
            assert_eq!(services.redis(master, &["flushall"]), "OK");
        }
        load.await_progress();
        // The new node's first block of sequence numbers comes from a counter that has gone back.
        replace_a_node(cluster, load);
    }
}

fn kill_all_of_redis(services: &mut Services, cluster: &mut Cluster, load: &Load) {
    REDIS_SERVERS.for_each(|index| services.signal(&format!("redis-{index}"), Signal::KILL));
    // Longer than a lease.
    load.rounds.await_closes(5);
    assert!(cluster.routers[0].process.logs().len() < 50, "the outage floods the log");
    services.up();
    replace_a_node(cluster, load);
}

fn freeze_cql(services: &mut Services, cluster: &mut Cluster, load: &Load) {
    let (servers, halts_before) = (services.cql_servers(), halts(cluster));
    servers.iter().for_each(|server| services.signal(server, Signal::STOP));
    load.await_failed_request();
    until("an append to be given up", || halts(cluster) > halts_before);
    servers.iter().for_each(|server| services.signal(server, Signal::CONT));
}

/// Each in turn, since the driver prefers one of them for each partition. It must cost only a pause.
fn freeze_each_cql_server(services: &mut Services, cluster: &Cluster, load: &Load) {
    let halts_before = halts(cluster);
    for server in services.cql_servers() {
        services.signal(&server, Signal::STOP);
        // Longer than it takes to give a silent server up.
        load.rounds.await_closes(10);
        load.await_progress();
        services.signal(&server, Signal::CONT);
        // Waits for the others to take it back.
        services.up();
    }
    assert_eq!(halts(cluster), halts_before, "a shard halted");
}

fn halts(cluster: &Cluster) -> f64 {
    cluster.nodes.iter().map(|node| node.metric("outcry_shard_halts_total")).sum()
}

fn kill_a_cql_server(services: &mut Services, cluster: &mut Cluster, load: &Load) {
    services.signal("cql-2", Signal::KILL);
    load.await_progress();
    replace_a_node(cluster, load);
}

fn replace_a_node(cluster: &mut Cluster, load: &Load) {
    cluster.nodes.remove(0).process.kill();
    cluster.await_balance();
    cluster.nodes.push(Server::start(&mut cluster.node_command()));
    cluster.await_balance();
    load.await_progress();
}

/// The node that closes the rounds, whose loss the subscriber and the consumer of awards feel most.
fn owner_of_rounds(cluster: &Cluster, load: &Load) -> usize {
    let shards = cluster.nodes[0].metric("outcry_shards") as u16;
    let shard = load.rounds.auction.parse::<AuctionId>().unwrap().slot().shard(shards);
    let gauge = format!("outcry_shard_owned{{shard=\"{shard}\"}}");
    eventually("its owner", || cluster.nodes.iter().position(|node| node.metric(&gauge) > 0.0))
}
