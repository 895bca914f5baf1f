//! The flags that several commands share.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use bytesize::ByteSize;
use clap::{Args, builder::RangedI64ValueParser};
use outcry_router::{AuthConfig, Config};
use outcry_store::{RedisConfig, ScyllaConfig};
use outcry_types::limits;
use tracing::level_filters::LevelFilter;

use crate::{process, secret};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:3000";
pub const DEFAULT_KEYSPACE: &str = "outcry";
const DEFAULT_BIDDER_RATE: u32 = 50;
/// More tabs and devices than a person uses at once.
const DEFAULT_BIDDER_SOCKETS: usize = 16;
const DEFAULT_MAX_CONNECTIONS: usize = 100_000;
/// Longer than the minute for which most proxies keep an idle connection, so that the proxy closes it first.
const DEFAULT_IDLE_TIMEOUT: &str = "75s";
const DEFAULT_REQUEST_TIMEOUT: &str = "10s";
/// A huge time-out is how people say "never", but adding one to the clock would overflow it.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Their filter then takes 320 MB, and building it stalls the shard for about a second, once.
const MOST_RECENT_PAYMENTS: i64 = 10_000_000;

#[derive(Args)]
pub struct Upkeep {
    /// The fewest facts between two snapshots of a shard. Fewer make a restart shorter, and cost more writes
    #[arg(long, env = "OUTCRY_SNAPSHOT_FACTS", default_value_t = outcry_node::SNAPSHOT_FACTS, value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=u64::from(u32::MAX)))]
    snapshot_facts: u64,
    /// How many of its latest payments' ids a shard keeps in memory at least. Older ones are looked up in history
    #[arg(long, env = "OUTCRY_RECENT_PAYMENTS", default_value_t = outcry_node::RECENT_PAYMENTS, value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST_RECENT_PAYMENTS))]
    recent_payments: u32,
    /// How many ended auctions a shard keeps in memory. Older ones are read from history
    #[arg(long, env = "OUTCRY_RECENT_AUCTIONS", default_value_t = outcry_node::RECENT_AUCTIONS, value_name = "COUNT")]
    recent_auctions: u32,
}

impl Default for Upkeep {
    fn default() -> Self {
        Self {
            snapshot_facts: outcry_node::SNAPSHOT_FACTS,
            recent_payments: outcry_node::RECENT_PAYMENTS,
            recent_auctions: outcry_node::RECENT_AUCTIONS,
        }
    }
}

impl Upkeep {
    pub fn apply(self, config: outcry_node::Config) -> outcry_node::Config {
        let Self { snapshot_facts, recent_payments, recent_auctions } = self;
        outcry_node::Config { snapshot_facts, recent_payments, recent_auctions, ..config }
    }
}

#[derive(Args)]
pub struct Memory {
    /// Near this, or the cgroup's or the machine's limit, new wallets and auctions are refused
    #[arg(long, env = "OUTCRY_MEMORY_LIMIT", value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Monitoring")]
pub struct Monitoring {
    /// Where /metrics, /healthz and /readyz are served [default: nowhere]
    #[arg(long, env = "OUTCRY_METRICS_LISTEN", value_name = "ADDRESS", value_parser = address)]
    pub metrics_listen: Option<SocketAddr>,
    /// error, warn, info (rounds and auctions) or debug (every bid)
    #[arg(long, env = "OUTCRY_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    pub log_level: LevelFilter,
}

#[derive(Args)]
#[command(next_help_heading = "Clients")]
pub struct Clients {
    /// Where HTTP, the WebSocket and the page are served
    #[arg(long, env = "OUTCRY_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDRESS", value_parser = address)]
    pub listen: SocketAddr,
    /// The key of HS256, HS384 and HS512 tokens, 32 bytes or more
    #[arg(long, env = "OUTCRY_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    #[arg(value_parser = secret::Parser)]
    pub jwt_secret: Option<String>,
    /// A file or URL with the public keys of your own tokens; it is read again as keys rotate
    #[arg(long, env = "OUTCRY_JWKS", hide_env_values = true, value_name = "FILE|URL", value_parser = trimmed)]
    pub jwks: Option<String>,
    /// The `iss` that tokens must have
    #[arg(long, env = "OUTCRY_JWT_ISSUER", value_name = "ISSUER", value_parser = trimmed)]
    jwt_issuer: Option<String>,
    /// The `aud` that tokens must have
    #[arg(long, env = "OUTCRY_JWT_AUDIENCE", value_name = "AUDIENCE", value_parser = trimmed)]
    jwt_audience: Option<String>,
    /// The claim that names the audience, such as Amazon Cognito's `client_id` [default: aud]
    #[arg(long, env = "OUTCRY_JWT_AUDIENCE_CLAIM", value_name = "CLAIM", value_parser = trimmed)]
    #[arg(requires = "jwt_audience")]
    jwt_audience_claim: Option<String>,
    /// Origins whose pages may call the API and frame the page, comma-separated
    #[arg(long, env = "OUTCRY_ALLOW_ORIGIN", value_delimiter = ',', value_name = "ORIGIN", value_parser = trimmed)]
    allow_origin: Vec<String>,
    /// Where the page sends a bidder who needs more money
    #[arg(long, env = "OUTCRY_TOP_UP_URL", value_name = "URL", value_parser = trimmed)]
    top_up_url: Option<String>,
    /// Requests a second for each bidder, with bursts of twice as many
    #[arg(long, env = "OUTCRY_BIDDER_RATE", default_value_t = DEFAULT_BIDDER_RATE, value_name = "PER_SECOND")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    bidder_rate: u32,
    /// The most WebSockets of one bidder; one more closes the oldest
    #[arg(long, env = "OUTCRY_BIDDER_SOCKETS", default_value_t = DEFAULT_BIDDER_SOCKETS, value_name = "COUNT")]
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    bidder_sockets: usize,
    /// At this many connections, or at the limit on open files, a new one replaces an idle one or gets a 503
    #[arg(long, env = "OUTCRY_MAX_CONNECTIONS", default_value_t = DEFAULT_MAX_CONNECTIONS, value_name = "COUNT")]
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    max_connections: usize,
    /// How long a connection may be silent
    #[arg(long, env = "OUTCRY_IDLE_TIMEOUT", default_value = DEFAULT_IDLE_TIMEOUT, value_name = "DURATION", value_parser = duration)]
    idle_timeout: Duration,
    /// How long a client may take to send a request
    #[arg(long, env = "OUTCRY_REQUEST_TIMEOUT", default_value = DEFAULT_REQUEST_TIMEOUT, value_name = "DURATION", value_parser = duration)]
    request_timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// Redis nodes, comma-separated: HOST:PORT, redis://… or rediss://…
    #[arg(long, env = "OUTCRY_REDIS", hide_env_values = true, required = true, value_name = "NODES")]
    #[arg(value_delimiter = ',', value_parser = trimmed)]
    redis: Vec<String>,
    /// Redis's password
    #[arg(long, env = "OUTCRY_REDIS_PASSWORD", hide_env_values = true, value_name = "PASSWORD")]
    #[arg(value_parser = secret::Parser)]
    redis_password: Option<String>,
    /// Use TLS to Redis, and trust the certificates in this PEM file
    #[arg(long, env = "OUTCRY_REDIS_TLS_CA", value_name = "FILE")]
    redis_tls_ca: Option<PathBuf>,
    /// A PEM file of the client certificate to show to Redis
    #[arg(long, env = "OUTCRY_REDIS_TLS_CERT", value_name = "FILE")]
    redis_tls_cert: Option<PathBuf>,
    /// A PEM file of that certificate's key, if it is not in the same file
    #[arg(long, env = "OUTCRY_REDIS_TLS_KEY", value_name = "FILE", requires = "redis_tls_cert")]
    redis_tls_key: Option<PathBuf>,
    /// Names the cluster: its CQL keyspace, and the prefix of its Redis keys
    #[arg(long, env = "OUTCRY_KEYSPACE", default_value = DEFAULT_KEYSPACE, value_name = "NAME")]
    pub keyspace: String,
    /// What nodes and routers prove to each other, 32 bytes or more
    #[arg(long, env = "OUTCRY_CLUSTER_SECRET", hide_env_values = true, value_name = "SECRET")]
    #[arg(value_parser = secret::Parser)]
    pub cluster_secret: String,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "ScyllaDB")]
pub struct Scylla {
    /// ScyllaDB nodes, comma-separated: HOST:PORT
    #[arg(long, env = "OUTCRY_SCYLLA", value_delimiter = ',', value_name = "NODES", value_parser = trimmed)]
    pub scylla: Vec<String>,
    /// The user to log in as
    #[arg(long, env = "OUTCRY_SCYLLA_USER", value_name = "USER")]
    scylla_user: Option<String>,
    /// That user's password
    #[arg(long, env = "OUTCRY_SCYLLA_PASSWORD", hide_env_values = true, value_name = "PASSWORD")]
    #[arg(value_parser = secret::Parser)]
    scylla_password: Option<String>,
    /// Use TLS to ScyllaDB, and trust the certificates in this PEM file
    #[arg(long, env = "OUTCRY_SCYLLA_TLS_CA", value_name = "FILE")]
    scylla_tls_ca: Option<PathBuf>,
    /// A PEM file of the client certificate to show to ScyllaDB
    #[arg(long, env = "OUTCRY_SCYLLA_TLS_CERT", value_name = "FILE")]
    scylla_tls_cert: Option<PathBuf>,
    /// A PEM file of that certificate's key, if it is not in the same file
    #[arg(long, env = "OUTCRY_SCYLLA_TLS_KEY", value_name = "FILE", requires = "scylla_tls_cert")]
    scylla_tls_key: Option<PathBuf>,
    /// The data centre to prefer
    #[arg(long, env = "OUTCRY_SCYLLA_DATACENTER", value_name = "NAME")]
    scylla_datacenter: Option<String>,
    /// Copies of each row, when the keyspace is made
    #[arg(long, env = "OUTCRY_REPLICATION_FACTOR", default_value_t = 3, value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    replication_factor: u32,
}

impl Clients {
    pub fn config(self, secret: Option<String>) -> Config {
        let Self { jwks, jwt_issuer: issuer, jwt_audience: audience, jwt_audience_claim: audience_claim, .. } = self;
        Config {
            auth: AuthConfig { secret: secret.map(String::into_bytes), jwks, issuer, audience, audience_claim },
            allow_origins: self.allow_origin,
            top_up_url: self.top_up_url,
            bidder_rate: self.bidder_rate,
            bidder_sockets: self.bidder_sockets,
            max_connections: self.max_connections.min(process::connection_allowance()),
            idle_timeout: self.idle_timeout.min(LONGEST_TIMEOUT),
            request_timeout: self.request_timeout.min(LONGEST_TIMEOUT),
            demo: None,
        }
    }

    /// Every default, whatever the environment says.
    pub fn defaults(listen: SocketAddr) -> Self {
        Self {
            listen,
            jwt_secret: None,
            jwks: None,
            jwt_issuer: None,
            jwt_audience: None,
            jwt_audience_claim: None,
            allow_origin: Vec::new(),
            top_up_url: None,
            bidder_rate: DEFAULT_BIDDER_RATE,
            bidder_sockets: DEFAULT_BIDDER_SOCKETS,
            max_connections: DEFAULT_MAX_CONNECTIONS,
            idle_timeout: duration(DEFAULT_IDLE_TIMEOUT).expect("a valid default"),
            request_timeout: duration(DEFAULT_REQUEST_TIMEOUT).expect("a valid default"),
        }
    }
}

impl Cluster {
    pub fn redis(&self) -> RedisConfig {
        RedisConfig {
            nodes: self.redis.clone(),
            keyspace: self.keyspace.clone(),
            password: self.redis_password.clone(),
            tls_ca: self.redis_tls_ca.clone(),
            tls_cert: self.redis_tls_cert.clone(),
            tls_key: self.redis_tls_key.clone(),
        }
    }
}

impl Scylla {
    pub fn config(self, keyspace: String) -> ScyllaConfig {
        ScyllaConfig {
            nodes: self.scylla,
            keyspace,
            replication_factor: self.replication_factor,
            user: self.scylla_user,
            password: self.scylla_password,
            tls_ca: self.scylla_tls_ca,
            tls_cert: self.scylla_tls_cert,
            tls_key: self.scylla_tls_key,
            datacenter: self.scylla_datacenter,
        }
    }
}

pub fn shards() -> RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=i64::from(limits::SHARDS))
}

/// `HOST:PORT`, where the host may be a name such as `localhost`.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(text.trim()).ok().and_then(Iterator::min);
    found.ok_or_else(|| "must be HOST:PORT, such as 127.0.0.1:3000".into())
}

/// Bytes, or a size with units such as `4GiB` or `500M`.
pub fn size(text: &str) -> Result<u64, String> {
    // A smaller number has lost its unit.
    let size = text.trim().parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mb(1));
    size.map(|size| size.as_u64()).ok_or_else(|| "must be a size of 1 MB or more, such as 4GiB".into())
}

/// Seconds, or a length with units such as `90s` or `12h`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.trim().parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    parsed
        .ok()
        .filter(|length| !length.is_zero())
        .ok_or_else(|| "must be seconds, or a length such as 90s or 12h".into())
}

fn trimmed(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().into())
}
