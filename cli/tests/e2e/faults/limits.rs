//! `outcry serve` with too little disk, and with too many bids, sockets and bytes for its capped memory.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    process::Command,
    slice, thread,
    time::Duration,
};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

use super::{
    calls::Call,
    load::{Failures, Load},
};
use crate::support::*;

const MIB: u64 = 1 << 20;
/// Address space that a server may take beyond what it has when it is ready. Past that, it aborts.
const SPARE_ADDRESS_SPACE: u64 = 1024 * MIB;
/// What any of these tests may add to a server's resident memory.
const MOST_GROWTH: u64 = 256 * MIB;
const BODY_BYTES: usize = 4 << 20;

#[test]
fn on_a_full_disk_nothing_is_acknowledged_and_a_repeat_credits_once() {
    let mut serve = Serve::start(&[]);
    serve.server.process.stop();
    // With that signal ignored, a write past the limit on file size fails as it does on a full disk.
    let (plain, mut shell) = (serve.command(), Command::new("sh"));
    shell.args(["-c", r#"trap "" XFSZ; exec "$@""#, "sh"]).arg(plain.get_program()).args(plain.get_args());
    shell.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    serve.server = Server::start(&mut shell);
    let load = Load::start(slice::from_ref(&serve.server), Failures::Retried);

    limit(&serve, Resource::Fsize, Some(0));
    let (admin, payment) = (serve.admin(), json!({"amount": 70, "requestId": "once"}));
    let mut deposit = Call::new("/users/alice/deposits".into(), payment.clone());
    deposit.attempt(&admin).unwrap_err();
    assert!(serve.server.process.stderr().contains("File too large"));

    limit(&serve, Resource::Fsize, getrlimit(Resource::Fsize).current);
    until("room on the disk", || deposit.attempt(&admin).is_ok());
    deposit.attempt(&admin).unwrap();
    assert_eq!(admin.wallet("alice"), [70, 0, 0]);
    load.check_beside(70);
    serve.restart();
    assert_has(&serve.admin().post("/users/alice/deposits", payment).ok(), json!({"available": 70, "duplicate": true}));
    serve.server.process.kill();
    serve.audit().ok();
}

/// The senders do not wait for answers, and write many times faster than the server can work.
#[test]
fn a_flood_of_bids_is_slowed_and_all_answered() {
    const SENDERS: u64 = 4;
    const USERS: u64 = 1000;
    const BIDS_EACH: u64 = 50 * USERS;
    /// Twice the number at which a router stops reading, and well below what is sent.
    const MOST_IN_FLIGHT: f64 = 131_072.0;
    /// On a very slow machine, bids run out of time.
    const OUTCOMES: [&str; 3] = ["bid_accepted", "outcome_unknown", "unavailable"];
    let capped = Capped::start(&[]);
    let (admin, server) = (capped.serve.admin(), &capped.serve.server);
    let item = |user| json!({"userId": user, "amount": 1_000_000, "requestId": "funds"});
    admin.post("/deposits/batch", json!({"items": Vec::from_iter((0..SENDERS * USERS).map(item))})).ok();
    let auction = admin.create_auction(json!({"totalGifts": 1, "totalRounds": 1, "roundDurationMs": HOUR_MS}));
    let frames = |sender: u64| {
        let frame = |index: u64| {
            let (user, amount) = (sender * USERS + index % USERS, 1 + index / USERS);
            text_frame(&format!(
                r#"{{"type":"bid","data":{{"auctionId":"{auction}","userId":{user},"amount":{amount}}}}}"#
            ))
        };
        Vec::from_iter((0..BIDS_EACH).map(frame)).concat()
    };

    let counts = thread::scope(|scope| {
        let send = |frames: Vec<u8>| {
            let mut socket = admin.socket().inner;
            let mut writer = socket.get_ref().try_clone().unwrap();
            scope.spawn(move || writer.write_all(&frames).unwrap());
            scope.spawn(move || {
                let texts = std::iter::repeat_with(|| socket.read().unwrap().into_text().unwrap());
                let answers = texts.filter(|text| !text.is_empty() && !text.contains("heartbeat"));
                let mut counts = [0; OUTCOMES.len()];
                for text in answers.take(BIDS_EACH as usize) {
                    counts[OUTCOMES.iter().position(|outcome| text.contains(outcome)).expect(&text)] += 1;
                }
                counts
            })
        };
        let readers = Vec::from_iter(Vec::from_iter((0..SENDERS).map(frames)).into_iter().map(send));
        while !readers.iter().all(|reader| reader.is_finished()) {
            assert!(server.metric("outcry_router_bids_in_flight") < MOST_IN_FLIGHT);
            thread::sleep(POLL * 4);
        }
        Vec::from_iter(readers.into_iter().map(|reader| reader.join().unwrap()))
    });
    let [accepted, unknown] = [0, 1].map(|outcome| counts.iter().map(|counts| counts[outcome]).sum::<u64>());
    until("the server to catch up", || admin.get("/totals").status == 200);
    assert!((accepted..=accepted + unknown).contains(&admin.auction(&auction)["acceptedBids"].number()), "{counts:?}");
    capped.check();
}

#[test]
fn a_client_that_never_reads_is_no_longer_read() {
    let capped = Capped::start(&[]);
    let admin = capped.serve.admin();
    let bid = json!({"type": "bid", "data": {"auctionId": "0".repeat(24), "userId": "a", "amount": 1}});
    let mut senders = Vec::new();
    for (mut stream, message) in [
        (admin.socket().inner.into_inner(), text_frame(&bid.to_string())),
        (admin.socket().inner.into_inner(), text_frame("not JSON")),
        (admin.socket().inner.into_inner(), [&[0x89, 0x80 | 125][..], &[0; 4 + 125]].concat()),
        (connect(&admin), b"GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n".to_vec()),
    ] {
        stream.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
        let many = message.repeat(MIB as usize / message.len());
        senders.push(thread::spawn(move || (0..100).any(|_| stream.write_all(&many).is_err()).then_some(stream)));
    }
    let _stalled =
        Vec::from_iter(senders.into_iter().map(|sender| sender.join().unwrap().expect("a stall within 100 MiB")));
    capped.check();
}

#[test]
fn thousands_of_slow_and_silent_sockets_keep_nobody_out() {
    const SOCKETS: usize = 3000;
    assert!(rlimit::increase_nofile_limit(u64::MAX).unwrap() > SOCKETS as u64 + 1000, "too few open files are allowed");
    let capped = Capped::start(&["--request-timeout", "1h", "--idle-timeout", "1h"]);
    let (admin, server) = (capped.serve.admin(), &capped.serve.server);
    let open = |index: usize| {
        let (mut stream, start) = match index % 5 {
            0 => (connect(&admin), Vec::new()),
            1 => (connect(&admin), b"GET /healthz HTTP/1.1\r\nho".to_vec()),
            2 => (connect(&admin), head(&admin, &format!("content-length: {BODY_BYTES}\r\n\r\n{{"))),
            3 => (admin.socket().inner.into_inner(), Vec::new()),
            _ => (admin.socket().inner.into_inner(), vec![0x81, 0x80 | 126, 0x3F, 0, 0, 0, 0, 0, b'{']),
        };
        stream.write_all(&start).unwrap();
        stream
    };
    let sockets = Vec::from_iter((0..SOCKETS).map(open));
    let connections = || server.metric("outcry_connections ") as usize;
    until("every socket to be taken", || connections() >= SOCKETS);
    capped.check();
    drop(sockets);
    until("the sockets to be let go", || connections() < 10);
}

#[test]
fn input_far_past_each_limit_is_refused_in_little_memory() {
    let capped = Capped::start(&[]);
    let admin = capped.serve.admin();
    let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
    for (start, endless, statuses) in [
        (head(&admin, "content-length: 1000000000000\r\n\r\n"), " ", &["413"][..]),
        (head(&admin, "transfer-encoding: chunked\r\n\r\n"), &chunk, &["413"]),
        (head(&admin, "x-long: "), "a", &["431"]),
        (head(&admin, ""), "x-many: a\r\n", &["431"]),
        (b"GET /".to_vec(), "a", &["414", "431"]),
    ] {
        let answer = send_endlessly(connect(&admin), &start, endless.as_bytes());
        // A reset may overtake the answer.
        assert!(
            answer.len() < 12 || statuses.contains(&str::from_utf8(&answer[9..12]).unwrap()),
            "{}",
            answer.escape_ascii()
        );
    }
    let fragment = [&[0x00, 0x80 | 100][..], &[0; 4], &[b' '; 100]].concat();
    for (start, endless) in
        [(&[0x81, 0xFF, 0x10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0][..], &b" "[..]), (&[0x01, 0x80, 0, 0, 0, 0], &fragment)]
    {
        let answer = send_endlessly(admin.socket().inner.into_inner(), start, endless);
        assert!(answer.is_empty() || answer[0] == 0x88 && answer[2..4] == 1009_u16.to_be_bytes(), "{answer:?}");
    }

    // Bodies that just fit, and hold as much as they can of what is limited.
    let fill = |unit: &str| unit.repeat((BODY_BYTES - 100) / unit.len());
    for (path, body, status) in [
        ("/deposits/batch", format!(r#"{{"items":[{}0]}}"#, fill("0,")), 413),
        ("/deposits/batch", format!(r#"{{"items":{}"#, fill("[")), 400),
        (
            "/auctions",
            format!(r#"{{"rounds":[{}]}}"#, fill(r#"{"durationMs":1000,"gifts":1},"#).trim_end_matches(',')),
            400,
        ),
        ("/collections", format!(r#"{{"totalGifts":1,"name":"{}"}}"#, fill("a")), 400),
        ("/collections", format!(r#"{{"{}":1}}"#, fill("a")), 400),
        ("/users/alice/deposits", format!(r#"{{"requestId":"a","amount":{}}}"#, fill("9")), 400),
        ("/users/alice/deposits", format!(r#"{{"amount":1,"requestId":"{}"}}"#, fill(r"\u0041")), 400),
    ] {
        let reply = admin.send("POST", path, &[], &body);
        assert!(reply.status == status && reply.text.len() < 2000, "{path}, {}: {}", &body[..40], reply.status);
    }
    assert_has(&admin.get("/totals").ok(), json!({"deposited": "0"}));
    capped.check();
}

/// A server whose address space is capped.
struct Capped {
    serve: Serve,
    resident_bytes_at_start: u64,
}

impl Capped {
    fn start(flags: &[&str]) -> Self {
        let serve = Serve::start(flags);
        limit(&serve, Resource::As, Some(memory(&serve, "VmSize:") + SPARE_ADDRESS_SPACE));
        Self { resident_bytes_at_start: memory(&serve, "VmRSS:"), serve }
    }

    /// It serves a newcomer, and has never been large.
    #[track_caller]
    fn check(&self) {
        let admin = self.serve.admin();
        let auction = admin.create_auction(json!({"totalGifts": 1, "totalRounds": 1, "roundDurationMs": HOUR_MS}));
        admin.deposit("newcomer", 10);
        assert_has(&admin.as_bidder("newcomer").bid(&auction, 10).ok(), json!({"seq": 1}));
        let growth = memory(&self.serve, "VmHWM:").saturating_sub(self.resident_bytes_at_start);
        println!("it grew by {} MiB", growth / MIB);
        assert!(growth < MOST_GROWTH);
    }
}

fn limit(serve: &Serve, resource: Resource, current: Option<u64>) {
    let id = Pid::from_raw(serve.server.process.id() as i32).unwrap();
    prlimit(Some(id), resource, Rlimit { current, ..getrlimit(resource) }).unwrap();
}

fn memory(serve: &Serve, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", serve.server.process.id())).unwrap();
    status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() * 1024
}

fn connect(client: &Client) -> TcpStream {
    TcpStream::connect(client.url.trim_start_matches("http://")).unwrap()
}

/// The start of a request for a batch of deposits, and then `rest`.
fn head(client: &Client, rest: &str) -> Vec<u8> {
    let token = client.token.as_ref().unwrap();
    let fields = format!("host: a\r\nauthorization: Bearer {token}\r\ncontent-type: application/json");
    format!("POST /deposits/batch HTTP/1.1\r\n{fields}\r\n{rest}").into()
}

/// Of under 126 bytes, and masked with zeros.
fn text_frame(text: &str) -> Vec<u8> {
    [&[0x81, 0x80 | text.len() as u8, 0, 0, 0, 0], text.as_bytes()].concat()
}

/// Sends `start` and then `unit` over and over, until the server ends the connection. Gives what it answered.
fn send_endlessly(mut stream: TcpStream, start: &[u8], unit: &[u8]) -> Vec<u8> {
    let (mut writer, mut answer) = (stream.try_clone().unwrap(), Vec::new());
    let (many, give_up) = (unit.repeat(1 + 0x10000 / unit.len()), now_ms() + PATIENCE.as_millis() as u64);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    writer.write_all(start).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| while now_ms() < give_up && writer.write_all(&many).is_ok() {});
        let ended = stream.read_to_end(&mut answer);
        assert!(ended.is_ok() || ended.is_err_and(|error| error.kind() != ErrorKind::WouldBlock), "it stays open");
        let _ = stream.shutdown(std::net::Shutdown::Both);
    });
    answer
}
