//! Checks the configuration and opens the driver's session.

use std::{sync::Arc, time::Duration};

use scylla::{
    client::{execution_profile::ExecutionProfile, session_builder::SessionBuilder},
    errors::{
        ConnectionError, ConnectionPoolError, ConnectionSetupRequestErrorKind as Setup, DbError, MetadataError,
        NewSessionError,
    },
    policies::speculative_execution::SimpleSpeculativeExecutionPolicy,
    statement::{Consistency, SerialConsistency},
};

use super::{ScyllaConfig, cql::Cql};
use crate::{StoreError, tls};

/// A silent node is given up within the sum of these two, which the wait in `marks` allows for.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(2);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(6);
/// Longer than the servers' own time-out for a write, whose answer says more than ours.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// A request that may be sent twice also goes to the next server after this long, and then to a third. The driver sends
/// serial reads, and on ScyllaDB conditional writes, to the same replica every time, so only this gets them past a
/// silent one. It is far above a healthy write's time, since two rounds of Paxos on one row get in each other's way.
const SPECULATION: SimpleSpeculativeExecutionPolicy =
    SimpleSpeculativeExecutionPolicy { max_retry_count: 2, retry_interval: Duration::from_secs(1) };
/// For all the nodes to be tried, some of which may accept a connection and then say nothing.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest name that every server version takes.
const KEYSPACE_BYTES: usize = 48;

pub async fn open(config: &ScyllaConfig) -> Result<Cql, StoreError> {
    check_keyspace(&config.keyspace)?;
    let nodes: Vec<_> = config.nodes.iter().map(|node| node.trim()).filter(|node| !node.is_empty()).collect();
    // The refusal does not repeat the address, since a URL may hold a password.
    if nodes.is_empty() || nodes.iter().any(|node| node.contains(['@', '/'])) {
        return Err(StoreError::Refused("--scylla takes a list of host or host:port, with commas between".into()));
    }
    let profile = ExecutionProfile::builder()
        .consistency(Consistency::Quorum)
        .serial_consistency(Some(SerialConsistency::Serial))
        .speculative_execution_policy(Some(Arc::new(SPECULATION)))
        .request_timeout(Some(REQUEST_TIMEOUT));
    let mut builder = SessionBuilder::new()
        .known_nodes(&nodes)
        .default_execution_profile_handle(profile.build().into_handle())
        .keyspaces_to_fetch([&config.keyspace])
        .keepalive_interval(KEEPALIVE_INTERVAL)
        .keepalive_timeout(KEEPALIVE_TIMEOUT);
    match (&config.user, &config.password) {
        (Some(user), Some(password)) => builder = builder.user(user, password),
        (None, None) => {}
        _ => return Err(StoreError::Refused("--scylla-user and --scylla-password go together".into())),
    }
    if let Some(datacenter) = &config.datacenter {
        builder = builder.prefer_datacenter(datacenter.clone());
    }
    if let Some(path) = &config.tls_ca {
        let own = tls::ClientCertificate::new(config.tls_cert.as_deref(), config.tls_key.as_deref());
        let client = tls::client_config(path, own).map_err(StoreError::Refused)?;
        builder = builder.tls_context(Some(Arc::new(client)));
    } else if config.tls_cert.is_some() {
        return Err(StoreError::Refused("--scylla-tls-cert needs --scylla-tls-ca".into()));
    }

    let servers = format!("ScyllaDB at {}", nodes.join(","));
    match tokio::time::timeout(OPEN_TIMEOUT, builder.build()).await {
        Ok(Ok(session)) => Ok(Cql::new(session, config, servers)),
        Ok(Err(error)) => Err(explain(config, &servers, &error)),
        Err(_) => Err(StoreError::Unavailable(format!("cannot reach {servers}: no answer in {OPEN_TIMEOUT:?}"))),
    }
}

/// The name is spliced into statements, which cannot take it as a parameter.
fn check_keyspace(name: &str) -> Result<(), StoreError> {
    let plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && name.len() <= KEYSPACE_BYTES;
    let rule = if !plain {
        format!("must be a letter, then letters, digits or underscores, {KEYSPACE_BYTES} at most")
    } else if name.split('_').next() == Some("system") {
        "is reserved by the server".into()
    } else {
        return Ok(());
    };
    Err(StoreError::Refused(format!("the keyspace name {name:?} {rule}")))
}

fn explain(config: &ScyllaConfig, servers: &str, error: &NewSessionError) -> StoreError {
    // A server that misses a certificate may just hang up.
    let may_want_certificate = config.tls_ca.is_some() && config.tls_cert.is_none();
    let hint = if may_want_certificate { "; if it asks for a client certificate, pass --scylla-tls-cert" } else { "" };
    let NewSessionError::MetadataError(MetadataError::ConnectionPoolError(ConnectionPoolError::Broken {
        last_connection_error: cause,
    })) = error
    else {
        return StoreError::Unavailable(format!("cannot reach {servers}: {error}{hint}"));
    };
    let setup = match cause {
        ConnectionError::ConnectionSetupRequestError(setup) => Some(setup.get_error()),
        _ => None,
    };
    match setup {
        Some(Setup::MissingAuthentication) => {
            StoreError::Refused(format!("{servers} asks for a password: pass --scylla-user and --scylla-password"))
        }
        Some(Setup::DbError(DbError::AuthenticationError, reason)) => {
            StoreError::Refused(format!("{servers} refused the user or the password: {reason}"))
        }
        _ => StoreError::Unavailable(format!("cannot reach {servers}: {cause}{hint}")),
    }
}
