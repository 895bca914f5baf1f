//! Requests as people write them, and answers as clients read them.

use outcry_types::{self as types, Amount, BidRequest, Refusal};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Code,
    answer::Accepted,
    event::Event,
    field::Id,
    frame::Header,
    json,
    message::{Message, Subject},
    request::*,
};

const ID: &str = "0123456789abcdef01234567";

fn read<'a, T: Deserialize<'a>>(body: &'a str) -> T {
    json::read_body(body.as_bytes()).unwrap()
}

#[track_caller]
fn assert_names<T>(result: Result<T, crate::ApiError>, field: &str) {
    let error = result.err().expect("an error");
    assert_eq!(error.code, Code::InvalidRequest);
    assert!(error.message.contains(field), "{error} does not name {field}");
}

fn auction(body: &str) -> Result<types::NewAuction, crate::ApiError> {
    json::read_body::<NewAuction>(body.as_bytes())?.into_request(None)
}

#[test]
fn an_amount_may_be_spelt_in_many_ways() {
    for amount in ["100", "100.0", "1e2", r#""100""#, r#""100.00""#, r#""\u003100""#] {
        assert_eq!(read::<NewBid>(&format!("\u{feff} {{\"amount\" : {amount} }}\n")).amount.0.get(), 100, "{amount}");
    }
    assert_eq!(read::<NewBid>(r#"{"amount":9007199254740991}"#).amount.0.get(), Amount::MAX);
}

#[test]
fn a_bad_amount_is_named() {
    let amounts =
        ["2.9999999999999996", "0", "-5", "1e400", r#""ten""#, "true", "9007199254740992", "null", "[1]", "{}"];
    for amount in amounts {
        assert_names(json::read_body::<NewBid>(format!(r#"{{"amount":{amount}}}"#).as_bytes()), "amount: must be");
    }
}

#[test]
fn a_user_id_is_a_string_or_an_integer() {
    for (written, user) in [("42", "42"), ("42.0", "42"), ("-7", "-7"), (r#""042""#, "042"), (r#""a\"/🎁""#, "a\"/🎁")]
    {
        let body = format!(r#"{{"amount":1,"userId":{written},"requestId":null}}"#);
        let bid: NewBid = read(&body);
        assert_eq!((&*bid.user_id.unwrap().0, bid.request_id), (user, None));
    }
    let long = format!("\"{}\"", "é".repeat(128));
    for written in [r#""""#, r#""a\n""#, "\"\u{7f}\"", "\"\u{85}\"", r#""\ud800""#, "1.5", "true", &long] {
        assert_names(json::read_body::<NewBid>(format!(r#"{{"amount":1,"userId":{written}}}"#).as_bytes()), "userId");
    }
}

#[test]
fn errors_name_the_path() {
    for (body, field) in [
        ("", "body"),
        ("[]", "body"),
        ("{} x", "body"),
        (r#"{"totalGift":1}"#, "totalGift"),
        (r#"{"name":"a","name":"b"}"#, "name"),
        (r#"{"name":"  "}"#, "name"),
        (r#"{"mode":"dutch"}"#, "mode"),
        (r#"{"mode":3}"#, "mode"),
        (r#"{"collectionId":"abc"}"#, "collectionId"),
        (r#"{"refundOutbid":"yes"}"#, "refundOutbid"),
        (r#"{"roundDurationMs":999}"#, "roundDurationMs"),
        (r#"{"rounds":[]}"#, "rounds"),
        (r#"{"rounds":[[1000,1]]}"#, "rounds[0]"),
        (r#"{"rounds":[{"durationMs":1000,"gifts":1},{"durationMs":1000,"gifts":0}]}"#, "rounds[1].gifts"),
        (r#"{"extension":{"top":1,"windowMs":1}}"#, "maxCount"),
        (r#"{"startsAt":"2027-01-02T03:04:05"}"#, "startsAt"),
        (r#"{"round_duration":300,"gifts_per_round":5}"#, "collection_id"),
        (r#"{"gifts_per_round":5,"collectionId":"0123456789abcdef01234567"}"#, "gifts_per_round"),
    ] {
        assert_names(auction(body), field);
    }
    assert_names(json::read_body::<NewBid>(b"{\"userId\":\"\xff\"}"), "UTF-8");
}

#[test]
fn a_start_is_milliseconds_or_rfc_3339() {
    for time in
        ["1000000000500", r#""1000000000500""#, r#""2001-09-09T01:46:40.5Z""#, r#""2001-09-09t03:46:40.500+02:00""#]
    {
        assert_eq!(auction(&format!(r#"{{"startsAt":{time}}}"#)).unwrap().starts_at, Some(1_000_000_000_500), "{time}");
    }
}

#[test]
fn the_short_form_makes_a_single_bid_auction() {
    let short = auction(&format!(r#"{{"collection_id":"{ID}","round_duration":300,"gifts_per_round":5}}"#));
    let long = format!(r#"{{"collectionId":"{ID}","roundDurationMs":300000,"giftsPerRound":5,"mode":"single_bid"}}"#);
    assert_eq!(short.unwrap(), auction(&long).unwrap());
}

#[test]
fn a_name_is_any_text_without_control_characters() {
    let body = |name: &str| json!({"name": name, "totalGifts": 1}).to_string();
    // A joiner and a mark of direction are invisible too, but emoji and Hebrew need them.
    for name in ["Brass Owl", "👩\u{200d}🚀", "ינשוף\u{200f} 2"] {
        assert_eq!(read::<NewCollection>(&body(name)).name.0, name);
        assert_eq!(auction(&body(name)).unwrap().name.as_deref(), Some(name));
    }
    for name in ["two\nlines", "a\tb", "nul\0", "\u{1b}[2J", "del\u{7f}", "é\u{9b}"] {
        assert_names(json::read_body::<NewCollection>(body(name).as_bytes()), "name: must not hold control");
        assert_names(auction(&body(name)), "name: must not hold control");
    }
}

#[test]
fn an_image_is_on_the_web() {
    let body = |url| json!({"name": "<img src=x>", "totalGifts": 1, "imageUrl": url}).to_string();
    assert!(read::<NewCollection>(&body("HTTPS://example.com/a.png")).image_url.is_some());
    for url in ["javascript:alert(1)//://x", "data:image/png,x", "//example.com", "https://", "http:///x"] {
        assert_names(json::read_body::<NewCollection>(body(url).as_bytes()), "imageUrl");
    }
}

#[test]
fn uuids_compare_by_value() {
    let key =
        |uuid| types::SequenceKey::from(read::<SequenceKey>(&json!({"entity_type": "a", "uuid": uuid}).to_string()));
    assert_eq!(key("550e8400-e29b-41d4-a716-446655440000"), key("550E8400E29B41D4A716446655440000"));
}

#[test]
fn the_request_id_and_the_header_must_agree() {
    let bid: NewBid = read(r#"{"amount":1,"requestId":"a"}"#);
    assert_eq!(request_id(&bid.request_id, Some("a")), Ok(Some("a")));
    assert_eq!(request_id(&None, Some("b")), Ok(Some("b")));
    assert_names(request_id(&bid.request_id, Some("b")), "Idempotency-Key");
}

#[test]
fn a_bad_item_fails_alone() {
    let batch = Batch::read(br#"{"items":[{"amount":1},7,{"amount":1e400},{"amount":2}]}"#).unwrap();
    assert_eq!(batch.items::<NewBid>().map(|item| item.is_ok()).collect::<Vec<_>>(), [true, false, false, true]);
    let too_many = json!({"items": vec![0; 10_001]}).to_string();
    assert_eq!(Batch::read(too_many.as_bytes()).unwrap_err().code, Code::TooLarge);
}

#[test]
fn a_message_has_its_fields_in_any_order() {
    let data = format!(r#""data":{{"amount":"5","auctionId":"{}"}}"#, ID.to_uppercase());
    for text in [format!(r#"{{"type":"bid",{data}}}"#), format!("\u{feff}{{{data},\"type\":\"bid\"}}")] {
        let Ok(Message::Bid(auction, bid)) = Message::read(&text) else { panic!("{text}") };
        assert_eq!((auction.to_string(), bid.amount.0.get()), (ID.to_owned(), 5));
    }
    let subscribe = Message::read(r#"{"data":{"auctionId":"*"},"type":"subscribe"}"#);
    assert!(matches!(subscribe, Ok(Message::Subscribe { subject: Subject::List, view }) if view == Default::default()));
}

#[test]
fn a_bad_message_gets_its_ids_back() {
    let text =
        json!({"type": "bid", "data": {"amount": 0, "auctionId": ID, "requestId": "r", "userId": 7}}).to_string();
    let error = serde_json::to_value(Message::read(&text).unwrap_err()).unwrap();
    assert_eq!((&error["auctionId"], &error["requestId"], &error["userId"]), (&json!(ID), &json!("r"), &json!("7")));
    assert!(error["message"].as_str().unwrap().starts_with("amount"));
    for (text, field) in [("x", "message"), (r#"{"type":"bit","data":{}}"#, "type"), (r#"{"type":"bid"}"#, "data")] {
        assert!(Message::read(text).unwrap_err().message.contains(field), "{text}");
    }
}

#[test]
fn a_verdict_is_written_as_serde_would_write_it() {
    let auction = ID.parse().unwrap();
    let payload = |bid, outcome| {
        let mut frame = Vec::new();
        Event::write_verdict(&mut frame, bid, outcome);
        String::from_utf8(frame.split_off(Header::parse(&frame).unwrap().unwrap().header_bytes)).unwrap()
    };
    for (request_id, duplicate) in [(None, false), (Some("r\n1"), true)] {
        let bid =
            BidRequest { auction, user: "a\"🎁", request_id, offer: Amount::new(5).unwrap().into(), extras: None };
        let expected = Event::BidAccepted(Accepted {
            auction_id: Id(auction),
            user_id: bid.user.into(),
            amount: 5,
            seq: 9,
            paddle: 3,
            round_number: 2,
            duplicate,
            request_id: request_id.map(Into::into),
        });
        let written = payload(bid, Ok(types::Accepted { seq: 9, paddle: 3, round: 2, duplicate }));
        assert_eq!(written, serde_json::to_string(&expected).unwrap());
        assert_eq!(serde_json::from_str::<Event>(&written).unwrap(), expected);

        let refused: Value =
            serde_json::from_str(&payload(bid, Err(Refusal::BidTooLow { min_amount: Some(6) }))).unwrap();
        assert_eq!((&refused["type"], &refused["data"]["minAmount"]), (&json!("error"), &json!(6)));
    }
}

#[test]
fn damaged_messages_never_panic() {
    let valid = json!({"type": "bid", "data": {"amount": "1.0e2", "auctionId": ID, "userId": "é\\", "requestId": 1}});
    let (valid, mut random) = (valid.to_string().into_bytes(), fastrand::Rng::with_seed(1));
    let refused = (0..20_000).filter(|_| {
        let mut bytes = valid.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { valid[random.usize(..valid.len())] };
        }
        let _ = Header::parse(&bytes[random.usize(..bytes.len())..]);
        Message::read(&String::from_utf8_lossy(&bytes)).is_err()
    });
    assert!(refused.count() > 10_000);
}

/// Whatever the scanner takes, `serde_json` reads the same way.
#[test]
fn the_plain_scanner_agrees_with_serde() {
    let fields = r#""userId":"zoë 7","amount":1500,"requestId":42,"roundNumber": 2"#;
    let message = format!(r#"{{"data": {{"auctionId":"0123456789abcdef01234567",{fields}}}, "type":"bid"}}"#);
    let batch = format!(r#"{{"items":[{{{fields}}}, {{"amount":9007199254740991}}]}}"#);
    let pieces = ["", " ", "\t", "\u{1}", "\u{7f}", "\"", "\\", ",", ":", "{", "}", "]", "0", "9", ".", "e", "-", "é"];
    let pieces = [&pieces[..], &[r#""amount":1,"#, r#""type":"bid","#, r#""items":[],"#, "00000000000000000"]].concat();
    let (mut random, mut scanned) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut mutate = |text: &str| {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.ceil_char_boundary((start + random.usize(..3)).min(text.len()));
            [&text[..start], pieces[random.usize(..pieces.len())], &text[end..]].concat()
        };
        let (message, batch, single) = (mutate(&message), mutate(&batch), mutate(&format!("{{{fields}}}")));
        if let Some(bid) = crate::message::SocketBid::scan(&message) {
            scanned += 1;
            assert_eq!(format!("Ok({bid:?})"), format!("{:?}", Message::read_by_type(&message)), "{message}");
        }
        let by_serde = Batch::read(batch.as_bytes()).map(|batch| batch.items::<NewBid>().collect::<Vec<_>>());
        assert_eq!(format!("{:?}", NewBid::read_batch(batch.as_bytes())), format!("{by_serde:?}"), "{batch}");
        let by_serde = crate::json::read_body::<NewBid>(single.as_bytes());
        assert_eq!(format!("{:?}", NewBid::read(single.as_bytes())), format!("{by_serde:?}"), "{single}");
    }
    assert!(scanned > 500, "only {scanned} messages were plain");
}
