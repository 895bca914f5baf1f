//! The Redis coordinator: its contract on the servers that `OUTCRY_REDIS` names, and faults on servers of its own.

use std::{
    env,
    fmt::Debug,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command},
    time::{Duration, Instant},
};

use outcry_link::Directory;
use outcry_store::{Coordinator, Heartbeat, RedisConfig, RedisCoordinator};
use tempfile::TempDir;

const PASSWORD: &str = "hunter2 @:/";
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

coordinator_suite!(fresh(), #[ignore = "needs scripts/services up"]);

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn floors_compare_exactly_where_doubles_do_not() {
    let (coordinator, floor) = (fresh().await, 1 << 60);
    assert_eq!(coordinator.draw(floor, 1).await.unwrap(), floor + 1..floor + 2);
    assert_eq!(coordinator.draw(floor + 2, 1).await.unwrap(), floor + 3..floor + 4);
    assert_eq!(coordinator.draw(999, 2).await.unwrap(), floor + 4..floor + 6);
    assert!(coordinator.draw(u64::MAX, 1).await.is_err());
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_single_redis_takes_a_password_and_tls() {
    let (authority, stranger) = (Authority::new("127.0.0.1"), Authority::new("127.0.0.1"));
    let server = Server::start_with_tls(&authority, "").await;
    let good = || server.config();
    let in_url = format!("rediss://:hunter2%20%40%3A%2F@{}/3", server.address());
    for config in [good(), RedisConfig { nodes: vec![in_url], password: None, ..good() }] {
        assert_eq!(RedisCoordinator::connect(config).await.unwrap().draw(0, 5).await.unwrap(), 1..6);
    }

    let address = server.address();
    for (config, message) in [
        (RedisConfig { password: None, ..good() }, "asks for a password"),
        (RedisConfig { password: Some("hunter2".into()), ..good() }, "refused the password"),
        (RedisConfig { tls_ca: Some(stranger.file()), ..good() }, "invalid peer certificate"),
        (RedisConfig { tls_cert: None, tls_key: None, ..good() }, "pass --redis-tls-cert"),
        (RedisConfig { tls_key: Some(stranger.key()), ..good() }, "does not go with"),
        (RedisConfig { tls_key: None, ..good() }, "holds no unencrypted PEM private key"),
        (RedisConfig { tls_cert: Some(authority.key()), ..good() }, "holds no PEM certificate"),
        (RedisConfig { nodes: vec![format!("localhost:{}", server.port)], ..good() }, "not valid for name"),
        (
            RedisConfig { tls_ca: None, tls_cert: None, tls_key: None, ..good() },
            &format!("cannot reach Redis at {address}"),
        ),
        (RedisConfig { tls_ca: Some(server.home.path().join("none")), ..good() }, "cannot read the CA file"),
        (RedisConfig { tls_ca: Some(server.home.path().join("log")), ..good() }, "holds no PEM certificate"),
        (RedisConfig { nodes: vec![address.clone(); 2], ..good() }, "is not a cluster"),
        (RedisConfig { nodes: vec![format!("http://:hunter2@{address}")], ..good() }, "address 1 in --redis"),
        (RedisConfig { nodes: vec![" ".into()], ..good() }, "needs an address"),
    ] {
        let error = RedisCoordinator::connect(config).await.err().expect(message).to_string();
        assert!(error.contains(message) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn renewed_certificates_are_used_without_a_restart() {
    let authority = Authority::new("127.0.0.1");
    let mut server = Server::start_with_tls(&authority, "").await;
    let coordinator = RedisCoordinator::connect(server.config()).await.unwrap();
    server.kill();
    authority.issue("127.0.0.1");
    server.restart().await;
    assert_recovers(&coordinator).await;
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_sentinel_and_a_server_without_hello_are_refused_by_name() {
    let mut sentinel = Server::configure(free_port(), "");
    sentinel.arguments = &["--sentinel"];
    sentinel.restart().await;
    let old = Server::start(free_port(), "rename-command HELLO \"\"").await;
    for (server, message) in [(sentinel, "is a Sentinel"), (old, "older than Redis 6.2")] {
        let error = RedisCoordinator::connect(server.config()).await.err().expect(message).to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_single_redis_may_be_flushed_frozen_or_restarted() {
    let mut server = Server::start(free_port(), "").await;
    let coordinator = RedisCoordinator::connect(server.config()).await.unwrap();
    assert_recovers(&coordinator).await;

    server.cli(&["flushall"]);
    server.cli(&["script", "flush"]);
    assert_eq!(coordinator.owners().await.unwrap(), []);
    assert_recovers(&coordinator).await;

    server.signal("-STOP");
    assert!(coordinator.owners().await.unwrap_err().0.contains(&server.address()));
    server.signal("-CONT");
    assert_recovers(&coordinator).await;

    server.kill();
    assert!(coordinator.owners().await.is_err());
    server.restart().await;
    assert_recovers(&coordinator).await;
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_cluster_may_lose_a_master_or_everything() {
    // The members announce IP addresses, which their certificate does not hold.
    let (authority, mut servers) = (Authority::new("localhost"), Vec::new());
    for _ in 0..6 {
        let config = format!(
            "include {REPOSITORY}/scripts/services.d/redis.conf\ncluster-port {}\nmasterauth {PASSWORD:?}\n\
             tls-cluster yes\ntls-replication yes",
            free_port()
        );
        servers.push(Server::start_with_tls(&authority, &config).await);
    }
    let addresses: Vec<_> = servers.iter().map(Server::address).collect();
    let members: Vec<_> = addresses.iter().map(String::as_str).collect();
    servers[0].cli(&[&["--cluster", "create"], &members[..], &["--cluster-replicas", "1", "--cluster-yes"]].concat());

    // Only the master that is about to fail is named, so the rest must have been learnt from it.
    let master = settled_master(&servers).await;
    let by_name =
        RedisConfig { nodes: vec![format!("localhost:{}", servers[master].port)], ..servers[master].config() };
    let coordinator = RedisCoordinator::connect(by_name).await.unwrap();
    assert_recovers(&coordinator).await;
    servers[master].kill();
    assert_recovers(&coordinator).await;
    servers[master].restart().await;

    let master = settled_master(&servers).await;
    servers[master].signal("-STOP");
    assert_recovers(&coordinator).await;

    servers.iter_mut().for_each(Server::kill);
    assert!(coordinator.owners().await.is_err());
    for server in &mut servers {
        server.restart().await;
    }
    assert_recovers(&coordinator).await;
}

async fn fresh() -> RedisCoordinator {
    let nodes = env::var("OUTCRY_REDIS").expect("OUTCRY_REDIS: export $(scripts/services up)");
    let (nodes, keyspace) = (nodes.split(',').map(String::from).collect(), format!("contract_{:x}", fastrand::u64(..)));
    RedisCoordinator::connect(RedisConfig {
        nodes,
        keyspace,
        password: None,
        tls_ca: None,
        tls_cert: None,
        tls_key: None,
    })
    .await
    .unwrap()
}

async fn assert_recovers(coordinator: &RedisCoordinator) {
    let beat =
        Heartbeat { address: "a:1", shards: 2, willing: true, claims: &[1], roles: &[], ttl: Duration::from_secs(60) };
    assert_eq!(eventually(async || coordinator.heartbeat(beat).await).await.owners, [None, Some("a:1".into())]);
    eventually(async || coordinator.draw(0, 1).await).await;
    eventually(async || coordinator.overdue(1, 1).await).await;
}

/// The server that takes writes to the placement, once the cluster is whole and able to fail over.
async fn settled_master(servers: &[Server]) -> usize {
    for server in servers {
        eventually(async || {
            let state = server.cli(&["cluster", "info"]) + &server.cli(&["cluster", "nodes"]) + &server.cli(&["role"]);
            let whole = state.contains("cluster_state:ok") && state.matches(" connected").count() == servers.len();
            let paired = state.matches("slave ").count() == 3 && !state.contains(",fail");
            let synced = state.contains("\nmaster\n") || state.contains("\nconnected\n");
            if whole && paired && synced { Ok(()) } else { Err(state) }
        })
        .await;
    }
    servers.iter().position(|server| !server.cli(&["hlen", "faults:placement"]).contains("MOVED")).unwrap()
}

async fn eventually<T, E: Debug>(attempt: impl AsyncFn() -> Result<T, E>) -> T {
    let started = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => assert!(started.elapsed() < Duration::from_secs(60), "{error:?}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn services_dir() -> PathBuf {
    env::var_os("OUTCRY_SERVICES_DIR").map_or(Path::new(REPOSITORY).join(".services"), PathBuf::from)
}

/// One of the Redis programs that `scripts/services` has found or installed.
fn program(name: &str) -> Command {
    Command::new(services_dir().join("bin").join(name))
}

/// A Redis with a password, which ends with the test.
struct Server {
    home: TempDir,
    port: u16,
    arguments: &'static [&'static str],
    /// The certificate and its key, for both ends.
    tls: Option<(PathBuf, PathBuf)>,
    process: Option<Child>,
}

impl Server {
    fn configure(port: u16, config: &str) -> Self {
        let home = TempDir::new().unwrap();
        let config = format!("bind 127.0.0.1\nport {port}\nsave \"\"\nrequirepass {PASSWORD:?}\n{config}");
        fs::write(home.path().join("redis.conf"), config).unwrap();
        Self { home, port, arguments: &[], tls: None, process: None }
    }

    async fn start(port: u16, config: &str) -> Self {
        let mut server = Self::configure(port, config);
        server.restart().await;
        server
    }

    /// It asks clients for a certificate, as Redis does by default.
    async fn start_with_tls(authority: &Authority, config: &str) -> Self {
        let (port, file, key) = (free_port(), authority.file(), authority.key());
        let tls = format!("tls-cert-file {file:?}\ntls-ca-cert-file {file:?}\ntls-key-file {key:?}");
        let mut server = Self::start(port, &format!("{config}\nport 0\ntls-port {port}\n{tls}")).await;
        server.tls = Some((file, key));
        server
    }

    async fn restart(&mut self) {
        let log = self.home.path().join("log");
        let mut command = program("redis-server");
        command.arg("redis.conf").args(self.arguments).current_dir(&self.home).stdout(fs::File::create(&log).unwrap());
        self.process = Some(command.spawn().unwrap());
        eventually(async || {
            let log = fs::read_to_string(&log).unwrap();
            if log.contains("Ready to accept") || log.contains("Sentinel ID") { Ok(()) } else { Err(log) }
        })
        .await;
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn config(&self) -> RedisConfig {
        let (password, (tls_cert, tls_key)) = (Some(PASSWORD.into()), self.tls.clone().unzip());
        RedisConfig {
            nodes: vec![self.address()],
            keyspace: "faults".into(),
            password,
            tls_ca: tls_cert.clone(),
            tls_cert,
            tls_key,
        }
    }

    fn cli(&self, arguments: &[&str]) -> String {
        let mut command = program("redis-cli");
        command.env("REDISCLI_AUTH", PASSWORD).args(["-p", &self.port.to_string()]);
        if let Some((file, key)) = &self.tls {
            command.args(["--tls", "--cacert"]).arg(file).arg("--cert").arg(file).arg("--key").arg(key);
        }
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn signal(&self, signal: &str) {
        let process = self.process.as_ref().unwrap().id().to_string();
        assert!(Command::new("kill").args([signal, &process]).status().unwrap().success());
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A self-signed certificate, which is its own authority.
pub struct Authority(TempDir);

impl Authority {
    pub fn new(host: &str) -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.issue(host);
        authority
    }

    /// Replaces the files.
    fn issue(&self, host: &str) {
        let made = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        fs::write(self.file(), made.cert.pem()).unwrap();
        fs::write(self.key(), made.signing_key.serialize_pem()).unwrap();
    }

    pub fn file(&self) -> PathBuf {
        self.0.path().join("certificate.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.0.path().join("key.pem")
    }
}
