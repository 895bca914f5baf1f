//! `serve` or a cluster, with a store that can be slowed and a wall clock that can be stepped.

use std::{
    env,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::slow_link::SlowLink;
use crate::support::*;

pub const SHARDS: u16 = 4;
pub const FUNDS: u64 = 10_000;
/// Long enough for a handful of requests on a busy machine.
pub const ROUND_MS: u64 = 3000;
/// A sync that takes this long ends only when the test lets it.
pub const STUCK_MS: u64 = HOUR_MS;

pub struct Rig {
    servers: Servers,
    pub machine: Machine,
}

enum Servers {
    Serve(Serve),
    Cluster(Cluster, SlowLink),
}

impl Rig {
    pub fn serve() -> Self {
        let machine = Machine::new();
        let serve = Serve::start_with(machine.variables(), TempDir::new().unwrap(), &["--shards", "4"]);
        Self { servers: Servers::Serve(serve), machine }
    }

    /// Two nodes and two routers. Clients use the first router.
    pub fn cluster() -> Self {
        let (machine, variable) = (Machine::new(), |name: &str| (name.to_owned(), env::var(name).expect(name)));
        let link = SlowLink::to(variable("OUTCRY_SCYLLA").1.split(',').next().unwrap().into());
        let mut variables = machine.variables();
        variables.extend(["OUTCRY_REDIS", "OUTCRY_REPLICATION_FACTOR"].map(variable));
        variables.push(("OUTCRY_SCYLLA".into(), link.address.clone()));
        Self { servers: Servers::Cluster(Cluster::start_on(variables, 2, 2), link), machine }
    }

    /// Plays each in turn, and then audits the store.
    pub fn play(mut self, plays: &[fn(&mut Self)]) {
        plays.iter().for_each(|play| play(&mut self));
        match &mut self.servers {
            Servers::Serve(serve) => {
                serve.server.process.kill();
                serve.audit().ok()
            }
            Servers::Cluster(cluster, _) => cluster.audit().ok(),
        };
    }

    pub fn as_serve(&mut self) -> Option<&mut Serve> {
        let Servers::Serve(serve) = &mut self.servers else { return None };
        Some(serve)
    }

    pub fn as_cluster(&mut self) -> Option<&mut Cluster> {
        let Servers::Cluster(cluster, _) = &mut self.servers else { return None };
        Some(cluster)
    }

    /// Every process, starting with the one that clients use.
    pub fn servers(&mut self) -> Vec<&mut Server> {
        match &mut self.servers {
            Servers::Serve(serve) => vec![&mut serve.server],
            Servers::Cluster(cluster, _) => cluster.routers.iter_mut().chain(&mut cluster.nodes).collect(),
        }
    }

    pub fn admin(&mut self) -> Client {
        self.servers()[0].admin()
    }

    pub fn metric(&mut self, prefix: &str) -> f64 {
        self.servers().iter().map(|server| server.metric(prefix)).sum()
    }

    pub fn signal_all(&mut self, signal: Signal) {
        self.servers().into_iter().for_each(|server| server.process.signal(signal));
    }

    /// Every commit takes this much longer.
    pub fn slow_store(&self, delay_ms: u64) {
        match &self.servers {
            Servers::Serve(_) => self.machine.slow_syncs((0..SHARDS).map(|shard| (shard, delay_ms))),
            Servers::Cluster(_, link) => link.delay_ms.store(delay_ms, Relaxed),
        }
    }

    /// New users with [`FUNDS`], whose wallets are on each of these shards in turn.
    pub fn users(&mut self, shards: impl IntoIterator<Item = u16>) -> Vec<String> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let user = |shard| users_on(shard, SHARDS, &format!("user{}", COUNT.fetch_add(1, Relaxed))).next().unwrap();
        let users = Vec::from_iter(shards.into_iter().map(user));
        let items = users.iter().map(|user| json!({"userId": user, "amount": FUNDS, "requestId": "funds"}));
        self.admin().post("/deposits/batch", json!({"items": Value::from_iter(items)})).ok();
        users
    }

    /// A new auction, and its deadline.
    pub fn auction(&mut self, terms: Value) -> (String, u64) {
        let auction = self.admin().post("/auctions", terms).created();
        (auction["id"].text().into(), auction["roundEndTs"].number())
    }

    /// The users who won, by serial.
    pub fn winners(&mut self, auction: &str) -> Vec<String> {
        let winners = self.admin().list(&format!("/auctions/{auction}/winners"));
        winners.iter().map(|winner| winner["userId"].text().into()).collect()
    }
}

/// A busy machine may miss its moment, and then the attempt gives `None`. The next gets more slack.
pub fn patiently(attempt: impl FnMut(u64) -> Option<()>) {
    [1, 2, 4, 8].into_iter().find_map(attempt).expect("an attempt that met its deadline");
}

/// A first round with so many gifts, and a second that no test outlasts.
pub fn two_rounds(first_ms: u64, gifts: usize) -> Value {
    json!([{"durationMs": first_ms, "gifts": gifts}, {"durationMs": HOUR_MS, "gifts": 1}])
}

pub fn bid(auction: &str, user: &str, amount: u64) -> Value {
    json!({"auctionId": auction, "userId": user, "amount": amount, "requestId": format!("bid-{amount}")})
}

/// Reads on until this many bids have their answers. Gives each `bid_accepted` and `error` so far.
pub fn verdicts(socket: &mut Socket, count: usize) -> Vec<Value> {
    loop {
        let verdicts = [socket.all("bid_accepted"), socket.all("error")].concat();
        if verdicts.len() >= count {
            return verdicts;
        }
        socket.next().unwrap();
    }
}
