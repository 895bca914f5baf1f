//! The QUIC transport, on loopback.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use outcry_link::{
    Receiver, Transport,
    quic::{QuicTransport, SetupError},
};

use crate::{
    inbox::{inbox, parcel},
    suite::connected,
};

const SECRET: &[u8] = b"thirty-two bytes, and not one less";

transport_suite!(start);

fn start(receiver: Arc<dyn Receiver>) -> (QuicTransport, String, QuicTransport) {
    start_on("127.0.0.1:0", receiver)
}

/// A client, and a node with its address.
fn start_on(listen: &str, receiver: Arc<dyn Receiver>) -> (QuicTransport, String, QuicTransport) {
    let node = QuicTransport::bind(listen.parse().unwrap(), SECRET).unwrap();
    node.listen(receiver);
    (QuicTransport::client(SECRET).unwrap(), node.local_addr().to_string(), node)
}

async fn assert_unreachable(client: &QuicTransport, address: &str) {
    let (receiver, mut router) = inbox();
    let near = client.connect(address, receiver);
    near.send(parcel(0, 0));
    router.expect_closed(&near).await;
}

#[tokio::test]
async fn a_short_secret_or_a_taken_port_is_refused() {
    assert!(matches!(QuicTransport::client(&SECRET[..31]), Err(SetupError::ShortSecret(31))));
    let (_, address, node) = start(inbox().0);
    assert!(QuicTransport::bind(node.local_addr(), SECRET).err().unwrap().to_string().contains(&address));
}

#[tokio::test]
async fn a_wrong_secret_or_stray_packets_get_nothing_through() {
    let (receiver, mut node) = inbox();
    let (client, address, _node) = start(receiver);
    assert_unreachable(&QuicTransport::client(&[1; 32]).unwrap(), &address).await;
    let (socket, mut random) = (UdpSocket::bind("127.0.0.1:0").unwrap(), fastrand::Rng::with_seed(1));
    for length in (0..1400).step_by(25) {
        socket.send_to(&Vec::from_iter((0..length).map(|_| random.u8(..))), &address).unwrap();
    }
    node.expect_nothing().await;
    connected(&client, &address, &mut node).await;
}

#[tokio::test]
async fn a_connection_to_nobody_closes() {
    let (client, silent) = (QuicTransport::client(SECRET).unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    assert_unreachable(&client, "no port").await;
    assert_unreachable(&client, &silent.local_addr().unwrap().to_string()).await;
}

#[tokio::test]
async fn names_and_ipv6_addresses_work() {
    let (receiver, mut node) = inbox();
    let (client, _, first) = start(receiver.clone());
    let port = first.local_addr().port();
    // Some containers have no IPv6.
    let ipv6 = UdpSocket::bind("[::1]:0").is_ok().then(|| start_on(&format!("[::1]:{port}"), receiver));
    connected(&client, &format!("localhost:{port}"), &mut node).await;
    if let Some((_, address, _node)) = ipv6 {
        connected(&client, &address, &mut node).await;
    }
}

#[tokio::test]
async fn closing_the_transport_delivers_what_was_sent() {
    let (receiver, mut node) = inbox();
    let (client, address, transport) = start(receiver);
    let (near, mut router, far) = connected(&client, &address, &mut node).await;
    far.send(parcel(1, 100_000));
    transport.close().await;
    router.expect(&parcel(1, 100_000)).await;
    router.expect_closed(&near).await;
    node.expect_closed(&far).await;
    assert_unreachable(&transport, &address).await;
}

#[tokio::test]
async fn closing_ends_while_a_caller_keeps_dialling_a_dead_peer() {
    let (client, silent) = (QuicTransport::client(SECRET).unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let redial = async {
        for _ in 0..300 {
            client.connect(&silent.local_addr().unwrap().to_string(), inbox().0);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        biased;
        () = redial => panic!("the transport never closed"),
        () = client.close() => {}
    }
}

#[tokio::test]
async fn a_peer_too_far_behind_is_cut_off() {
    let (receiver, mut node) = inbox();
    let (client, address, _node) = start(receiver);
    let (near, mut router, _) = connected(&client, &address, &mut node).await;
    // This runtime has one thread, so nothing leaves the queue meanwhile.
    let queued = (0..100).take_while(|_| !near.is_closed()).map(|number| near.send(parcel(number, 1 << 20))).count();
    assert_eq!(queued, 65);
    router.expect_closed(&near).await;
}

#[tokio::test]
async fn an_idle_link_lives_and_a_frozen_peer_is_noticed() {
    let (receiver, mut node) = inbox();
    let (started, address) = tokio::sync::oneshot::channel();
    let (freeze, frozen) = tokio::sync::oneshot::channel::<()>();
    let node_thread = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (_, address, transport) = runtime.block_on(async { start(receiver) });
        started.send(address).unwrap();
        let _ = runtime.block_on(frozen);
        // Its socket stays open, with nobody to run it.
        (transport, runtime)
    });
    let client = QuicTransport::client(SECRET).unwrap();
    let (near, mut router, _) = connected(&client, &address.await.unwrap(), &mut node).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    near.send(parcel(1, 0));
    node.expect(&parcel(1, 0)).await;

    drop(freeze);
    router.expect_closed(&near).await;
    node_thread.join().unwrap().1.shutdown_background();
}
