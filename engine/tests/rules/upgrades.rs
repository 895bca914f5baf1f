//! What format 1 remembered still holds.

use outcry_harness::Shards;
use outcry_types::*;

/// The facts that release 0.1.0 wrote for the three requests below.
const CREATIONS: &[u8] = include_bytes!("creations-1.facts");

#[test]
fn a_creation_that_format_1_remembers_is_still_a_repeat() {
    let mut shards = Shards::new(1);
    shards.engines[0].replay(1, CREATIONS).unwrap();
    let id = |hex: &str| hex.parse::<Id>().unwrap();
    let (collection, image_url) = (id("01a2e756431300000000a532"), Some("https://example.com/a.png".into()));
    let new = NewCollection {
        name: "gifts".into(),
        total_gifts: 9,
        image_url,
        description: None,
        request_id: Some("collection".into()),
    };
    assert_eq!(shards.engines[0].create_collection(Slot(0), &new, &"operator".into()), Ok(collection));

    let listed = NewAuction {
        collection: Some(collection),
        name: Some("drop".into()),
        rounds: Some(vec![RoundPlan { duration_ms: 60_000, gifts: 2 }]),
        starts_at: Some(1_700_000_000_000),
        min_bid: Some(3),
        max_bid: Some(400),
        min_raise: Some(5),
        extension: Some(Extension { top: 6, window_ms: 7000, max_count: 8 }),
        refund_outbid: true,
        max_wins_per_user: Some(9),
        replace_active: true,
        request_id: Some("listed".into()),
        ..NewAuction::default()
    };
    let uniform = NewAuction {
        mode: Mode::SingleBid,
        total_gifts: Some(6),
        total_rounds: Some(3),
        gifts_per_round: Some(2),
        round_duration_ms: Some(60_000),
        request_id: Some("uniform".into()),
        ..NewAuction::default()
    };
    for (terms, made) in [(listed, "01a2e7564436000000002532"), (uniform, "01a2e756444f0000000139b7")] {
        assert_eq!(shards.create(&terms), Ok(id(made)));
        let conflict = Err(Refusal::IdempotencyConflict.into());
        assert_eq!(shards.create(&NewAuction { ties: Ties::FirstToReach, ..terms.clone() }), conflict);
        assert_eq!(shards.create(&NewAuction { outage_grace_ms: Some(0), ..terms }), conflict);
    }
}
