//! The body of every kind of HTTP request, and the auction that the engine makes of one.

#![no_main]

use outcry_api::{json::read_body, request::*};
use outcry_engine::Engine;
use outcry_types::{Actor, Millis, Slot};

const NOW: Millis = 1_800_000_000_000;
const DEADLINES_PASSED: usize = 4;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    assert_eq!(format!("{:?}", NewBid::read(body)), format!("{:?}", read_body::<NewBid>(body)));
    let by_serde = Batch::read(body).map(|batch| batch.items::<NewBid>().collect::<Vec<_>>());
    assert_eq!(format!("{:?}", NewBid::read_batch(body)), format!("{by_serde:?}"));
    let _ = read_body::<NewPayment>(body);
    let _ = read_body::<SequenceKey>(body).map(outcry_types::SequenceKey::from);
    let _ = read_body::<NewCollection>(body).and_then(|collection| collection.into_request(None));
    if let Ok(batch) = Batch::read(body) {
        batch.items::<NewDeposit>().for_each(drop);
    }
    if let Ok(terms) = read_body::<NewAuction>(body).and_then(|auction| auction.into_request(None)) {
        run(&terms);
    }
});

fn run(terms: &outcry_types::NewAuction) {
    let mut engine = Engine::new(0, 1);
    engine.set_time(NOW);
    let actor = Actor { id: "operator".into(), reason: None };
    let _ = engine.create_auction(Slot::of(""), terms, &actor, || Some(1));
    for _ in 0..DEADLINES_PASSED {
        engine.set_time(engine.next_work_time().unwrap_or(NOW));
        while engine.receive_own() || engine.work() {}
    }
    engine.seal(|facts| Engine::new(0, 1).replay(outcry_types::JOURNAL_FORMAT, facts)).unwrap();
}
