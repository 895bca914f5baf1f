//! Turns the configuration into connections, to a Redis cluster or to a single Redis.

use std::{collections::HashMap, io, net::SocketAddr, time::Duration};

use futures_util::future::{join_all, select_ok};
use redis::{
    AsyncConnectionConfig, ClientTlsConfig, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue,
    IntoConnectionInfo, RedisError, RedisResult, TlsCertificates, Value, aio::MultiplexedConnection,
    cluster::ClusterClient, cluster_async::ClusterConnection,
};

use super::{
    RedisConfig,
    names::{self, Names},
};
use crate::tls;

/// For one member to accept a connection or to answer. A cluster's silent members are passed over after this long.
const MEMBER_TIMEOUT: Duration = Duration::from_secs(1);
/// At start-up nothing waits on Redis yet, and a busy machine must not be taken for a dead server.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
/// The client follows redirections and rides out a failover. Its default waits are far longer than a call may take.
const CLUSTER_RETRIES: u32 = 4;
const CLUSTER_RETRY_WAIT_MS: (u64, u64) = (10, 100);

#[derive(Clone)]
pub enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub async fn query<T: FromRedisValue>(self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Single(mut connection) => command.query_async(&mut connection).await,
            Self::Cluster(mut connection) => command.query_async(&mut connection).await,
        }
    }
}

pub struct Dialer {
    /// Never empty.
    members: Vec<ConnectionInfo>,
    config: RedisConfig,
}

impl Dialer {
    pub fn new(config: &RedisConfig) -> Result<Self, String> {
        let nodes = config.nodes.iter().map(|node| node.trim()).filter(|node| !node.is_empty());
        let members: Vec<_> = (1..)
            .zip(nodes)
            .map(|(place, node)| {
                // The address is named by its place, since it may hold a password.
                member(node, config).map_err(|_| {
                    format!("address {place} in --redis is neither host:port nor a redis:// or rediss:// URL")
                })
            })
            .collect::<Result<_, _>>()?;
        if members.is_empty() {
            return Err("--redis needs an address".into());
        }
        certificates(config)?;
        tls::choose_provider();
        Ok(Self { members, config: config.clone() })
    }

    /// Names the servers in messages, without their passwords.
    pub fn servers(&self) -> String {
        let addresses: Vec<_> = self.members.iter().map(|member| member.addr().to_string()).collect();
        format!("Redis at {}", addresses.join(","))
    }

    /// Asks whichever member answers first what kind of server it is, and connects accordingly.
    pub async fn first(&self) -> Result<Connection, String> {
        let hello: HashMap<String, Value> =
            self.ask_any(&redis::cmd("HELLO"), FIRST_TIMEOUT).await.map_err(|error| self.explain(&error))?;
        let has_mode = |mode: &str| hello.get("mode") == Some(&Value::BulkString(mode.into()));
        if has_mode("sentinel") {
            return Err(format!(
                "{} is a Sentinel, which Outcry does not follow: give --redis an address that leads to the master, or \
                 members of a Redis cluster",
                self.servers()
            ));
        }
        let clustered = has_mode("cluster");
        if !clustered && self.members.len() > 1 {
            return Err(format!("{} is not a cluster, so --redis takes only one address", self.servers()));
        }
        self.dial(clustered).await.map_err(|error| self.explain(&error))
    }

    pub async fn dial(&self, clustered: bool) -> RedisResult<Connection> {
        if !clustered {
            return self.dial_member(self.members[0].clone(), within(MEMBER_TIMEOUT)).await.map(Connection::Single);
        }
        let mut builder = ClusterClient::builder(self.members.clone())
            .connection_timeout(MEMBER_TIMEOUT)
            .response_timeout(MEMBER_TIMEOUT)
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(CLUSTER_RETRY_WAIT_MS.0)
            .max_retry_wait(CLUSTER_RETRY_WAIT_MS.1);
        if let Some(certificates) = certificates(&self.config).map_err(io::Error::other)? {
            builder = builder.certs(certificates);
        }
        let names = self.names().await;
        builder = builder.node_address_map(names.stand_ins()).async_dns_resolver(names);
        builder.build()?.get_async_connection().await.map(Connection::Cluster)
    }

    async fn dial_member(
        &self,
        member: ConnectionInfo,
        config: AsyncConnectionConfig,
    ) -> RedisResult<MultiplexedConnection> {
        let client = match certificates(&self.config).map_err(io::Error::other)? {
            Some(certificates) => redis::Client::build_with_tls(member, certificates)?,
            None => redis::Client::open(member)?,
        };
        client.get_multiplexed_async_connection_with_config(&config).await
    }

    async fn ask_any<T: FromRedisValue>(&self, command: &Cmd, timeout: Duration) -> RedisResult<T> {
        let ask = async |member| command.query_async(&mut self.dial_member(member, within(timeout)).await?).await;
        Ok(select_ok(self.members.iter().cloned().map(|member| Box::pin(ask(member)))).await?.0)
    }

    /// The cluster's members whose certificates hold a host name in the configuration. Any other must hold its own IP
    /// address, or the name that it announces.
    async fn names(&self) -> Names {
        let hosts: Vec<_> = self.members.iter().filter_map(tls_name).collect();
        if hosts.is_empty() {
            return Names(Vec::new());
        }
        let nodes: String = self.ask_any(redis::cmd("CLUSTER").arg("NODES"), MEMBER_TIMEOUT).await.unwrap_or_default();
        let found = names::announced(&nodes)
            .map(|address| select_ok(hosts.iter().map(move |host| Box::pin(self.check_name(address, host)))));
        Names(join_all(found).await.into_iter().flatten().map(|(named, _)| named).collect())
    }

    async fn check_name(&self, address: SocketAddr, name: &str) -> RedisResult<(SocketAddr, String)> {
        let named = (address, name.to_owned());
        let config = within(MEMBER_TIMEOUT).set_dns_resolver(Names(vec![named.clone()]));
        self.dial_member(self.members[0].clone().set_addr(with_tls(name.into(), 1)), config).await.map(|_| named)
    }

    fn explain(&self, error: &RedisError) -> String {
        let servers = self.servers();
        if error.code() == Some("NOAUTH") {
            format!("{servers} asks for a password: pass --redis-password")
        } else if error.kind() == ErrorKind::AuthenticationFailed {
            format!("{servers} refused the password")
        } else if error.detail().is_some_and(|detail| detail.to_lowercase().contains("hello")) {
            // It is the first release in which `HELLO` needs no argument.
            format!("{servers} refused HELLO, so it may be older than Redis 6.2, which Outcry needs: {error}")
        } else if self.config.tls_cert.is_none() && matches!(self.members[0].addr(), ConnectionAddr::TcpTls { .. }) {
            // A server that misses one may just hang up.
            format!("cannot reach {servers}: {error}; if it asks for a client certificate, pass --redis-tls-cert")
        } else {
            format!("cannot reach {servers}: {error}")
        }
    }
}

/// Read for each connection, since certificates are renewed in place.
fn certificates(config: &RedisConfig) -> Result<Option<TlsCertificates>, String> {
    let root_cert = config.tls_ca.as_deref().map(tls::read_authorities).transpose()?.map(|(pem, _)| pem);
    let own = tls::ClientCertificate::new(config.tls_cert.as_deref(), config.tls_key.as_deref());
    let own = own.map(|own| own.read()).transpose()?;
    let client_tls = own.map(|(client_cert, client_key, _)| ClientTlsConfig { client_cert, client_key });
    Ok((root_cert.is_some() || client_tls.is_some()).then_some(TlsCertificates { client_tls, root_cert }))
}

fn within(timeout: Duration) -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(timeout)).set_response_timeout(Some(timeout))
}

fn with_tls(host: String, port: u16) -> ConnectionAddr {
    ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
}

fn tls_name(member: &ConnectionInfo) -> Option<&str> {
    match member.addr() {
        ConnectionAddr::TcpTls { host, .. } if host.parse::<std::net::IpAddr>().is_err() => Some(host),
        _ => None,
    }
}

fn member(node: &str, config: &RedisConfig) -> RedisResult<ConnectionInfo> {
    let url = if node.contains("://") { node.to_owned() } else { format!("redis://{node}") };
    let mut member = url.into_connection_info()?;
    if let Some(password) = &config.password {
        let settings = member.redis_settings().clone().set_password(password);
        member = member.set_redis_settings(settings);
    }
    if let ConnectionAddr::Tcp(host, port) = member.addr().clone()
        && (config.tls_ca.is_some() || config.tls_cert.is_some())
    {
        member = member.set_addr(with_tls(host, port));
    }
    Ok(member)
}
