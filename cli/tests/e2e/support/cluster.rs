//! Nodes and routers in a keyspace of their own, on the servers that `scripts/services up` names.

use std::{env, process::Command};

use scylla::client::session_builder::SessionBuilder;

use super::{Client, Finished, PATIENCE, Server, outcry, run, token, until};

const CLUSTER_SECRET: &str = "what the nodes and routers of a test share";
/// More than the nodes, and no multiple of their number.
const SHARDS: usize = 4;

pub struct Cluster {
    pub nodes: Vec<Server>,
    pub routers: Vec<Server>,
    pub keyspace: String,
    /// The variables that say where Redis and the CQL server are.
    services: Vec<(String, String)>,
}

impl Cluster {
    /// Returns once every node has a shard and every router is ready.
    pub fn start(nodes: usize, routers: usize) -> Self {
        let services = ["OUTCRY_REDIS", "OUTCRY_SCYLLA", "OUTCRY_REPLICATION_FACTOR"];
        Self::start_on(services.map(|name| (name.into(), service(name))).into(), nodes, routers)
    }

    /// On servers of the test's own, which it may disturb.
    pub fn start_on(services: Vec<(String, String)>, nodes: usize, routers: usize) -> Self {
        let keyspace = format!("e2e_{:016x}", getrandom::u64().unwrap());
        let mut cluster = Self { nodes: Vec::new(), routers: Vec::new(), keyspace, services };
        cluster.nodes = (0..nodes).map(|_| Server::start(&mut cluster.node_command())).collect();
        cluster.routers = (0..routers).map(|_| Server::start(&mut cluster.router_command())).collect();
        cluster.await_balance();
        cluster
    }

    /// Its settings are variables, so that an added flag overrides them.
    pub fn node_command(&self) -> Command {
        let mut command = self.command("node");
        command.env("OUTCRY_LINK_LISTEN", "127.0.0.1:0").env("OUTCRY_SHARDS", SHARDS.to_string());
        command
    }

    pub fn router_command(&self) -> Command {
        let mut command = self.command("router");
        command.env("OUTCRY_LISTEN", "127.0.0.1:0").env("OUTCRY_JWT_SECRET", token::SECRET);
        command
    }

    /// Returns its admin, once it is ready.
    #[track_caller]
    pub fn add_router(&mut self) -> Client {
        let router = Server::start(&mut self.router_command());
        let admin = router.admin();
        self.routers.push(router);
        until("the router to be ready", || admin.get("/readyz").status == 200);
        admin
    }

    /// Waits until the shards are spread evenly over `nodes`, which must all be running, and the routers know it.
    #[track_caller]
    pub fn await_balance(&self) {
        until("the shards to spread", || {
            let owned: Vec<_> = self.nodes.iter().map(|node| node.metric("outcry_shard_owned") as usize).collect();
            let share = SHARDS / owned.len().max(1);
            owned.is_empty() || owned.iter().sum::<usize>() == SHARDS && owned.iter().all(|&count| count >= share)
        });
        for router in self.routers.iter().filter(|_| !self.nodes.is_empty()) {
            until("a router to be ready", || router.admin().get("/readyz").status == 200);
        }
    }

    /// Runs one statement of CQL; `None` if that fails.
    pub fn query(&self, statement: &str) -> Option<()> {
        let (_, servers) = self.services.iter().find(|(name, _)| name == "OUTCRY_SCYLLA")?;
        let run = async {
            let session = SessionBuilder::new().known_nodes(servers.split(',')).build().await.ok()?;
            session.query_unpaged(statement, ()).await.ok().map(drop)
        };
        tokio::runtime::Runtime::new().unwrap().block_on(async { tokio::time::timeout(PATIENCE, run).await.ok()? })
    }

    #[track_caller]
    pub fn audit(&self) -> Finished {
        run(&mut self.command("audit"))
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = outcry(&[subcommand]);
        command.envs(self.services.clone());
        command.env("OUTCRY_KEYSPACE", &self.keyspace).env("OUTCRY_CLUSTER_SECRET", CLUSTER_SECRET);
        command.env("OUTCRY_METRICS_LISTEN", "127.0.0.1:0");
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.routers.clear();
        self.nodes.clear();
        // A keyspace that is left behind fails no test: `scripts/services down` deletes it.
        let _ = self.query(&format!("DROP KEYSPACE IF EXISTS {}", self.keyspace));
    }
}

pub fn service(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run `export $(scripts/services up)`"))
}
