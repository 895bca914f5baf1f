//! Peers that do not keep to the protocol, and what each end makes of them.

use std::time::Instant;

use super::{
    codec::VERSION,
    fault::Fault,
    handshake::{DIALER, LISTENER, Stream},
    *,
};
use crate::Frame;

const SECRET: &[u8] = &[7; SHORTEST_SECRET_BYTES];

/// An address, and the outcome of the first handshake there.
fn listener() -> (String, impl Future<Output = Result<Stream, Fault>>) {
    let endpoint = endpoint::listen("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = endpoint.local_addr().unwrap().to_string();
    (address, async move { handshake::accept(endpoint.accept().await.unwrap(), &Secret::new(SECRET)).await })
}

async fn unproved(address: &str) -> Stream {
    let connection = endpoint::connect(address).await.unwrap();
    let (send, receive) = connection.open_bi().await.unwrap();
    Stream { connection, send, receive }
}

#[tokio::test]
async fn both_ends_name_a_wrong_secret() {
    let ((address, accepted), other) = (listener(), Secret::new(b"another"));
    let outcomes = tokio::join!(accepted, handshake::dial(&address, &other));
    assert!(matches!(outcomes, (Err(Fault::Secret), Err(Fault::Secret))));
}

#[tokio::test]
async fn both_ends_learn_the_others_version() {
    let (address, accepted) = listener();
    let dialed = async {
        let mut stream = unproved(&address).await;
        stream.send.write_all(&99_u32.to_le_bytes()).await.unwrap();
        Fault::from(stream.connection.closed().await)
    };
    assert!(matches!(tokio::join!(accepted, dialed), (Err(Fault::Version(99)), Fault::Version(VERSION))));
}

#[tokio::test]
async fn a_proof_holds_only_for_its_own_session_and_role() {
    let ((elsewhere, accepted), secret) = (listener(), Secret::new(SECRET));
    let (_kept, other) = tokio::join!(accepted, handshake::dial(&elsewhere, &secret));
    let other = other.unwrap().connection;
    for (session, role, holds) in [(None, DIALER, true), (None, LISTENER, false), (Some(&other), DIALER, false)] {
        let (address, accepted) = listener();
        let (accepted, _kept) = tokio::join!(accepted, async {
            let mut stream = unproved(&address).await;
            secret.prove(session.unwrap_or(&stream.connection), role, &mut stream.send).await.unwrap();
            stream
        });
        assert!(if holds { accepted.is_ok() } else { matches!(accepted, Err(Fault::Secret)) });
    }
}

#[tokio::test]
async fn a_listener_must_prove_the_secret_too() {
    let endpoint = endpoint::listen("127.0.0.1:0".parse().unwrap()).unwrap();
    let (address, secret) = (endpoint.local_addr().unwrap().to_string(), Secret::new(SECRET));
    let (dialed, _kept) = tokio::join!(handshake::dial(&address, &secret), async {
        let connection = endpoint.accept().await.unwrap().await.unwrap();
        let (mut send, receive) = connection.accept_bi().await.unwrap();
        Secret::new(b"another").prove(&connection, LISTENER, &mut send).await.unwrap();
        Stream { connection, send, receive }
    });
    assert!(matches!(dialed, Err(Fault::Secret)));
}

#[tokio::test]
async fn a_peer_that_never_proves_the_secret_is_dropped() {
    let (address, accepted) = listener();
    let (accepted, stream) = tokio::join!(accepted, unproved(&address));
    assert!(matches!(accepted, Err(Fault::Silent)));
    stream.connection.closed().await;
}

#[tokio::test]
async fn a_malformed_or_oversized_frame_closes_the_connection() {
    struct NoFrames;
    impl Receiver for NoFrames {
        fn frame(&self, _: &Connection, frame: Frame) {
            panic!("{frame:?} was let in");
        }
        fn closed(&self, _: u64) {}
    }
    let node = QuicTransport::bind("127.0.0.1:0".parse().unwrap(), SECRET).unwrap();
    node.listen(Arc::new(NoFrames));
    let malformed = [&512_u32.to_le_bytes()[..], &[0xFF; 512]].concat();
    for garbage in [&malformed[..], &[0; 4], &(MAX_FRAME_BYTES as u32 + 1).to_le_bytes()] {
        let mut stream = handshake::dial(&node.local_addr().to_string(), &Secret::new(SECRET)).await.unwrap();
        stream.send.write_all(garbage).await.unwrap();
        assert!(matches!(stream.connection.closed().await.into(), Fault::Rejected));
    }
}

#[test]
fn each_kind_of_fault_is_logged_now_and_then() {
    let (log, start) = (FaultLog::default(), Instant::now());
    let faults = [(Fault::Secret, 0), (Fault::Secret, 9), (Fault::Silent, 9), (Fault::Secret, 10)];
    let logged = faults.map(|(fault, seconds)| log.is_due(&fault, start + Duration::from_secs(seconds)));
    assert_eq!(logged, [true, false, true, true]);
}
