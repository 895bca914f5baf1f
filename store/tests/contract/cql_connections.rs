//! The way to the CQL server that `scripts/services` runs: TLS, and connections that break.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use bytes::Bytes;
use outcry_store::{ScyllaConfig, ScyllaStore, ShardChoice, Store};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{
    redis::{Authority, services_dir},
    scylla::{Keyspace, assert_fails},
};

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_client_certificate_is_shown() {
    let (keyspace, trusted, stranger) = (Keyspace::new().await, services_dir().join("tls.pem"), Authority::new("x"));
    let good =
        || ScyllaConfig { tls_ca: Some(trusted.clone()), tls_cert: Some(trusted.clone()), ..keyspace.config.clone() };
    for (config, message) in [
        (ScyllaConfig { tls_cert: None, ..good() }, "--scylla-tls-cert"),
        (ScyllaConfig { tls_cert: Some(stranger.file()), tls_key: Some(stranger.key()), ..good() }, "cannot reach"),
        (ScyllaConfig { tls_key: Some(stranger.key()), ..good() }, "does not go with"),
        (ScyllaConfig { tls_ca: Some(stranger.file()), ..good() }, "invalid peer certificate"),
        (ScyllaConfig { tls_ca: None, ..good() }, "needs --scylla-tls-ca"),
    ] {
        assert_fails(config, ShardChoice::Default(1), message).await;
    }

    let store = ScyllaStore::connect(good(), ShardChoice::Default(1)).await.unwrap();
    store.append(0, 0, Bytes::from("first")).await.unwrap();
    assert_eq!(store.read(0, 0).await.unwrap(), ["first"]);
}

#[tokio::test]
#[ignore = "needs scripts/services up"]
async fn a_serial_read_and_an_append_outlive_their_connection() {
    let keyspace = Keyspace::new().await;
    // The driver would go round the proxy to any other server.
    let [server] = &keyspace.config.nodes[..] else { return };
    let (proxy, cut) = cutting_proxy(server.clone()).await;
    let config = ScyllaConfig { nodes: vec![proxy], ..keyspace.config.clone() };
    let store = ScyllaStore::connect(config, ShardChoice::Default(1)).await.unwrap();

    cut.store(true, Relaxed);
    store.append(0, 0, Bytes::from("first")).await.unwrap();
    assert!(!cut.swap(true, Relaxed));
    // At the journal's end, so it is serial.
    assert!(store.read(0, 1).await.unwrap().is_empty());
    assert!(!cut.swap(true, Relaxed));
    assert_eq!(store.sequence_mark().await.unwrap(), 0);
    assert!(!cut.load(Relaxed));
}

/// Its address, and a switch. The next prepared statement turns the switch off, and loses its connection.
async fn cutting_proxy(server: String) -> (String, Arc<AtomicBool>) {
    const EXECUTE: u8 = 0x0a;
    let (listener, switch) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let (address, cut) = (listener.local_addr().unwrap().to_string(), switch.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut answers, mut to_server) = TcpStream::connect(&server).await.unwrap().into_split();
            let ((mut requests, mut to_client), cut) = (client.into_split(), cut.clone());
            tokio::spawn(async move { tokio::io::copy(&mut answers, &mut to_client).await });
            tokio::spawn(async move {
                loop {
                    let mut frame = vec![0; 9];
                    requests.read_exact(&mut frame).await?;
                    frame.resize(9 + u32::from_be_bytes(frame[5..].try_into().unwrap()) as usize, 0);
                    requests.read_exact(&mut frame[9..]).await?;
                    if frame[4] == EXECUTE && cut.swap(false, Relaxed) {
                        return std::io::Result::Ok(());
                    }
                    to_server.write_all(&frame).await?;
                }
            });
        }
    });
    (address, switch)
}
