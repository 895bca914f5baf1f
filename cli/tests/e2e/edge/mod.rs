//! Where a server meets the outside: tokens, browsers, sockets, signals and logs.

mod bodies;
mod budgets;
mod connections;
mod framing;
mod jwks;
mod monitoring;
mod pages;
mod policy;
mod public;
mod routes;
mod schedules;
mod tokens;

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::support::*;

/// A TCP connection to the server, on which these bytes have been sent.
fn raw(serve: &Serve, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(serve.server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

/// All that the server says before it hangs up.
#[track_caller]
fn last_words(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the connection stays open");
    }
    String::from_utf8_lossy(&bytes).into()
}

/// An auction of one gift that outlasts the test.
fn open_auction(admin: &Client) -> String {
    admin.create_auction(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS}))
}

/// Alice's claims, with these changed. A null removes one.
fn claims_with(changes: Value) -> Value {
    let mut claims = token::claims("alice", None);
    let fields = claims.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    claims
}

/// Asserts that neither HTTP nor the WebSocket takes this token.
#[track_caller]
fn assert_refused(serve: &Serve, token: &str) {
    let client = serve.admin().with_token(token);
    client.get("/users/alice/wallet").refused(401, "unauthorized");
    assert_eq!(client.socket().close_code(), Some(1008));
}

#[track_caller]
fn assert_taken(serve: &Serve, token: &str) {
    serve.admin().with_token(token).get("/users/alice/wallet").ok();
}
