//! A page costs about the same, whatever its items hold.

use super::*;

#[test]
fn a_page_of_long_schedules_ends_early_and_the_next_goes_on() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    let create =
        |rounds| admin.create_auction(json!({"rounds": vec![json!({"durationMs": HOUR_MS, "gifts": 1}); rounds]}));
    let mut ids = [10_000, 1, 6000, 6000, 10_000, 10_000, 1, 1, 9999, 10_000, 1].map(create);
    ids.sort();

    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = admin.get(&format!("/auctions?limit=1000&cursor={after}")).ok();
        let auctions = page["data"].items();
        assert!(auctions.iter().map(|auction| auction["rounds"].items().len()).sum::<usize>() < 20_000);
        seen.extend(auctions.iter().map(|auction| auction["id"].text().to_owned()));
        cursor = page["nextCursor"].as_str().map(Into::into);
    }
    assert_eq!(seen, ids);
}
