//! A journal's batch: its envelope, and the facts in it.

#![no_main]

use outcry_engine::Fact;
use outcry_store::batch::Tip;
use outcry_types::JOURNAL_FORMAT;
use xxhash_rust::xxh3::xxh3_128;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    open(input.to_vec());
    // No fuzzer guesses a checksum, and the checks behind it must be reached too.
    open([&xxh3_128(input).to_le_bytes(), input].concat());

    for fact in (1..=JOURNAL_FORMAT).flat_map(|format| Fact::decode_all(format, input)).flatten() {
        let mut bytes = Vec::new();
        fact.encode(&mut bytes);
        assert!(fact.ledger_entry(0, 0).is_none_or(|entry| entry.amount > 0));
        assert_eq!(Fact::decode_all(JOURNAL_FORMAT, &bytes).map(Result::unwrap).collect::<Vec<_>>(), [fact]);
    }
});

/// Only what `seal` makes may open, and a refusal leaves the tip where it was.
fn open(batch: Vec<u8>) {
    let (mut reader, mut writer) = (Tip::default(), Tip::default());
    match reader.open(0, batch.clone().into()) {
        Ok(opened) if opened.format < JOURNAL_FORMAT => return,
        Ok(opened) => assert_eq!(writer.seal(0, &opened.facts), batch),
        Err(_) => {}
    }
    assert_eq!(reader, writer);
}
