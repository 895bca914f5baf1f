//! Turns the configuration into connections, to a Redis cluster or to a single Redis.

use std::{collections::HashMap, time::Duration};

use futures_util::future::select_ok;
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, IntoConnectionInfo,
    RedisError, RedisResult, TlsCertificates, Value, aio::MultiplexedConnection, cluster::ClusterClient,
    cluster_async::ClusterConnection,
};

use super::RedisConfig;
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
    certificates: Option<TlsCertificates>,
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
        let authorities = config.tls_ca.as_deref().map(tls::read_authorities).transpose()?;
        let certificates = authorities.map(|(pem, _)| TlsCertificates { client_tls: None, root_cert: Some(pem) });
        tls::choose_provider();
        Ok(Self { members, certificates })
    }

    /// Names the servers in messages, without their passwords.
    pub fn servers(&self) -> String {
        let addresses: Vec<_> = self.members.iter().map(|member| member.addr().to_string()).collect();
        format!("Redis at {}", addresses.join(","))
    }

    /// Asks whichever member answers first whether it is part of a cluster, and connects accordingly.
    pub async fn first(&self) -> Result<Connection, String> {
        let asked = select_ok(self.members.iter().map(|member| Box::pin(self.is_clustered(member)))).await;
        let clustered = asked.map_err(|error| self.explain(&error))?.0;
        if !clustered && self.members.len() > 1 {
            return Err(format!("{} is not a cluster, so --redis takes only one address", self.servers()));
        }
        self.dial(clustered).await.map_err(|error| self.explain(&error))
    }

    pub async fn dial(&self, clustered: bool) -> RedisResult<Connection> {
        if !clustered {
            return self.dial_member(&self.members[0], MEMBER_TIMEOUT).await.map(Connection::Single);
        }
        let mut builder = ClusterClient::builder(self.members.clone())
            .connection_timeout(MEMBER_TIMEOUT)
            .response_timeout(MEMBER_TIMEOUT)
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(CLUSTER_RETRY_WAIT_MS.0)
            .max_retry_wait(CLUSTER_RETRY_WAIT_MS.1);
        if let Some(certificates) = &self.certificates {
            builder = builder.certs(certificates.clone());
        }
        builder.build()?.get_async_connection().await.map(Connection::Cluster)
    }

    async fn dial_member(&self, member: &ConnectionInfo, timeout: Duration) -> RedisResult<MultiplexedConnection> {
        let client = match &self.certificates {
            Some(certificates) => redis::Client::build_with_tls(member.clone(), certificates.clone())?,
            None => redis::Client::open(member.clone())?,
        };
        let config = AsyncConnectionConfig::new().set_connection_timeout(Some(timeout));
        client.get_multiplexed_async_connection_with_config(&config.set_response_timeout(Some(timeout))).await
    }

    async fn is_clustered(&self, member: &ConnectionInfo) -> RedisResult<bool> {
        let mut connection = self.dial_member(member, FIRST_TIMEOUT).await?;
        let hello: HashMap<String, Value> = redis::cmd("HELLO").query_async(&mut connection).await?;
        Ok(hello.get("mode") == Some(&Value::BulkString(b"cluster".into())))
    }

    fn explain(&self, error: &RedisError) -> String {
        let servers = self.servers();
        if error.code() == Some("NOAUTH") {
            format!("{servers} asks for a password: pass --redis-password")
        } else if error.kind() == ErrorKind::AuthenticationFailed {
            format!("{servers} refused the password")
        } else {
            format!("cannot reach {servers}: {error}")
        }
    }
}

fn member(node: &str, config: &RedisConfig) -> RedisResult<ConnectionInfo> {
    let url = if node.contains("://") { node.to_owned() } else { format!("redis://{node}") };
    let mut member = url.into_connection_info()?;
    if let Some(password) = &config.password {
        let settings = member.redis_settings().clone().set_password(password);
        member = member.set_redis_settings(settings);
    }
    if let (Some(_), ConnectionAddr::Tcp(host, port)) = (&config.tls_ca, member.addr().clone()) {
        member = member.set_addr(ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None });
    }
    Ok(member)
}
