//! Packed bodies, and how large a body may be.

use flate2::{Compression, write::GzEncoder};

use super::*;

const GZIP: &[(&str, &str)] = &[("content-encoding", "gzip")];

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

/// The JSON, and then white space up to this length.
fn padded(json: &str, bytes: usize) -> String {
    json.to_owned() + &" ".repeat(bytes - json.len())
}

#[test]
fn a_gzip_body_is_unpacked() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    let items: Value = (0..2000).map(|user| json!({"userId": user, "amount": 7, "requestId": "funds"})).collect();
    let batch = json!({"items": items}).to_string();
    let (first, second) = batch.split_at(100);
    let send = |encoding, body: &[u8]| admin.send("POST", "/deposits/batch", &[("content-encoding", encoding)], body);
    for (encoding, body) in [
        ("gzip", gzip(&batch)),
        ("X-GZIP", gzip(&batch)),
        ("identity, gzip", [gzip(first), gzip(second)].concat()),
        ("identity", batch.clone().into()),
    ] {
        assert_has(&send(encoding, &body).ok()["results"][1999], json!({"userId": "1999", "available": 7}));
    }

    let packed = gzip(&batch);
    send("gzip", batch.as_bytes()).invalid("gzip");
    send("gzip", &packed[..packed.len() - 1]).invalid("gzip");
    for encoding in ["br", "zstd", "gzip, gzip"] {
        let reply = send(encoding, &packed);
        assert_eq!(reply.header("accept-encoding"), Some("gzip"));
        reply.refused(415, "unsupported_encoding");
    }
}

#[test]
fn the_limit_holds_for_what_a_body_unpacks_to() {
    let serve = Serve::start(&[]);
    let (admin, bids) = (serve.admin(), format!("/auctions/{}/bids", open_auction(&serve.admin())));
    admin.deposit("alice", 5);
    for (client, limit) in [(admin.as_bidder("alice"), 8 << 10), (admin, 4 << 20)] {
        let bid = |bytes| padded(r#"{"userId": "alice", "amount": 5, "requestId": "a"}"#, bytes);
        client.send("POST", &bids, &[], bid(limit)).ok();
        client.send("POST", &bids, GZIP, gzip(&bid(limit))).ok();
        client.send("POST", &bids, &[], bid(limit + 1)).refused(413, "too_large");
        client.send("POST", &bids, GZIP, gzip(&bid(limit + 1))).refused(413, "too_large");
        // More often than there is room for at once, so the room must come back.
        let bomb = gzip(&bid(limit)).repeat(50);
        (0..5).for_each(|_| drop(client.send("POST", &bids, GZIP, &bomb).refused(413, "too_large")));
    }
}
