//! RFC 6455, with frames written byte by byte.

use tungstenite::Message;

use super::*;

const FINAL: u8 = 0x80;
const MORE: u8 = 0x0;
const TEXT: u8 = 0x1;
const BINARY: u8 = 0x2;
const CLOSE: u8 = 0x8;
const PING: u8 = 0x9;
const PONG: u8 = 0xA;

/// A client's frame, which is masked.
fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    let (mut bytes, mask) = (vec![first_byte], [0x37, 0xFA, 0x21, 0x3D]);
    match payload.len() {
        length @ ..126 => bytes.push(0x80 | length as u8),
        length => bytes.extend([0xFE].into_iter().chain(u16::try_from(length).unwrap().to_be_bytes())),
    }
    bytes.extend(mask);
    bytes.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    bytes
}

fn close(code: u16, reason: &[u8]) -> Vec<u8> {
    frame(FINAL | CLOSE, &[&code.to_be_bytes(), reason].concat())
}

fn handshake(serve: &Serve, version: u8) -> String {
    let token = serve.admin().token.unwrap();
    format!(
        "GET /ws/auction?token={token} HTTP/1.1\r\nHost: outcry\r\nUpgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n\
         Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: {version}\r\n\r\n"
    )
}

#[test]
fn fragments_join_around_pings_however_the_bytes_arrive() {
    let serve = Serve::start(&[]);
    let (admin, auction) = (serve.admin(), open_auction(&serve.admin()));
    admin.deposit("zoé", 100);
    let mut socket = admin.socket();
    for (amount, piece_bytes) in [(1, usize::MAX), (2, 1)] {
        let bid = json!({"type": "bid", "data": {"auctionId": auction, "userId": "zoé", "amount": amount}}).to_string();
        let (start, end) = bid.as_bytes().split_at(bid.find('é').unwrap() + 1);
        let frames =
            [frame(TEXT, start), frame(FINAL | PING, b"\xFFhi"), frame(MORE, b""), frame(FINAL | PONG, b"unasked")];
        frames.concat().chunks(piece_bytes).for_each(|piece| socket.inner.get_mut().write_all(piece).unwrap());
        // The ping is answered before the message is whole.
        until("the pong", || socket.inner.read().unwrap() == Message::Pong(b"\xFFhi"[..].into()));
        socket.inner.get_mut().write_all(&frame(FINAL | MORE, end)).unwrap();
        socket.expect("bid_accepted", json!({"userId": "zoé", "amount": amount}));
    }
    socket.inner.get_mut().write_all(&frame(FINAL | BINARY, b"{}")).unwrap();
    socket.expect("error", json!({"code": "invalid_request"}));
    socket.subscribe(&auction);
}

#[test]
fn each_breach_and_each_close_gets_its_code() {
    let (serve, half) = (Serve::start(&[]), [b' '; 8192]);
    let cases = [
        ("unmasked", b"\x81\x02{}".to_vec(), 1002),
        ("a reserved bit", frame(FINAL | 0x40 | TEXT, b"{}"), 1002),
        ("a reserved opcode", frame(FINAL | 0x3, b""), 1002),
        ("a reserved control opcode", frame(FINAL | 0xB, b""), 1002),
        ("a fragmented ping", frame(PING, b""), 1002),
        ("a long ping", frame(FINAL | PING, &[0; 126]), 1002),
        ("a fragment of nothing", frame(FINAL | MORE, b"{}"), 1002),
        ("a message within a message", [frame(TEXT, b"{"), frame(FINAL | TEXT, b"{}")].concat(), 1002),
        ("bad UTF-8", frame(FINAL | TEXT, b"\"\xED\xA0\x80\""), 1007),
        ("UTF-8 cut short", [frame(TEXT, b"\xF0\x9F"), frame(FINAL | MORE, b"\x8E")].concat(), 1007),
        ("too large over fragments", [frame(TEXT, &half), frame(MORE, &half), frame(MORE, b" ")].concat(), 1009),
        ("a huge length, and no payload", b"\x81\xFF\0\0\x01\0\0\0\0\0mask".to_vec(), 1009),
        ("a close", close(1000, b"bye"), 1000),
        ("a close between fragments", [frame(TEXT, b"{"), close(4000, b"")].concat(), 4000),
        ("a close without a code", frame(FINAL | CLOSE, b""), 1000),
        ("a close with half a code", frame(FINAL | CLOSE, b"\x03"), 1002),
        ("a close with a reserved code", close(1005, b""), 1002),
        ("a close with bad UTF-8", close(1000, b"\xFF"), 1007),
    ];
    for (name, bytes, code) in cases {
        let mut socket = serve.admin().socket();
        socket.inner.get_mut().write_all(&bytes).unwrap();
        assert_eq!(socket.close_code(), Some(code), "{name}");
        assert_eq!(last_words(socket.inner.get_mut()), "", "{name}");
    }
}

#[test]
fn the_handshake_is_that_of_the_rfc() {
    let serve = Serve::start(&[]);
    let mut eager = raw(&serve, "");
    eager
        .write_all(&[handshake(&serve, 13).as_bytes(), &frame(FINAL | PING, b"early"), &close(1000, b"")].concat())
        .unwrap();
    let answer = last_words(eager);
    assert!(
        answer.starts_with("HTTP/1.1 101")
            && answer.contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
            && answer.contains("early")
    );

    let older = handshake(&serve, 8).replace("keep-alive", "close");
    let answer = last_words(raw(&serve, &older)).to_lowercase();
    assert!(answer.starts_with("http/1.1 4") && answer.contains("sec-websocket-version: 13"), "{answer}");
    serve.admin().get("/ws/auction").refused(400, "invalid_request");
}

#[test]
fn a_browser_offers_its_token_as_a_protocol() {
    let serve = Serve::start(&[]);
    let token = serve.admin().as_bidder("alice").token.unwrap();
    for (offer, is_agreed, ending) in [
        (format!("outcry, bearer.{token}"), true, "early"),
        (format!("bearer.{token}\r\nSec-WebSocket-Protocol: other,outcry"), true, "early"),
        (format!("bearer.{token}"), false, "early"),
        ("outcry, bearer.wrong".into(), true, "not a signed JWT"),
    ] {
        let head = handshake(&serve, 13).replace("?token=", "?_=");
        let mut stream = raw(&serve, &format!("{}\r\nSec-WebSocket-Protocol: {offer}\r\n\r\n", head.trim_end()));
        stream.write_all(&[frame(FINAL | PING, b"early"), close(1000, b"")].concat()).unwrap();
        let answer = last_words(stream);
        assert_eq!(answer.contains("sec-websocket-protocol: outcry\r\n"), is_agreed, "{answer}");
        assert!(answer.contains(ending) && !answer.contains(&token), "{answer}");
    }
}
