//! Small random auctions, in both modes and with every option.

use fastrand::Rng;
use outcry_types::{
    CollectionId, Dedication, Extension, Extras, Millis, Mode, NewAuction, Pricing, RoundPlan, Tag, Ties,
};

/// Valid terms, for bids of up to about 100.
pub fn random(random: &mut Rng, now: Millis, collection: Option<CollectionId>) -> NewAuction {
    let mut terms = NewAuction {
        collection,
        mode: if random.u8(..3) == 0 { Mode::SingleBid } else { Mode::CarryOver },
        starts_at: sometimes(random, |random| now - 200 + random.u64(..1000)),
        min_bid: sometimes(random, |random| random.u64(1..10)),
        max_bid: sometimes(random, |random| random.u64(30..60)),
        ties: if random.bool() { Ties::FirstToReach } else { Ties::FirstToEnter },
        outage_grace_ms: random.bool().then(|| [0, 0, 300, 2000][random.usize(..4)]),
        required_tag: (random.u8(..6) == 0).then(|| "member".into()),
        allow_recipient: random.u8(..4) > 0,
        replace_active: collection.is_some() && random.bool(),
        ..NewAuction::default()
    };
    let round = |random: &mut Rng| RoundPlan { duration_ms: 1000 + 250 * random.u64(..3), gifts: random.u32(1..3) };
    if terms.mode == Mode::CarryOver {
        terms.rounds = sometimes(random, |random| (0..random.u32(1..5)).map(|_| round(random)).collect());
        terms.min_raise = sometimes(random, |random| random.u64(1..6));
        terms.extension = random.bool().then(|| Extension {
            top: random.u32(1..4),
            window_ms: 100 * random.u64(1..8),
            max_count: random.u32(1..3),
        });
        terms.refund_outbid = random.u8(..5) < 2;
        terms.max_wins_per_user = random.bool().then(|| random.u32(1..4));
    }
    if !terms.refund_outbid && random.u8(..3) == 0 {
        terms.pricing = Pricing::Uniform;
    }
    if terms.rounds.is_none() {
        let (plan, shape) = (round(random), random.u8(..3));
        terms.round_duration_ms = Some(plan.duration_ms);
        terms.total_gifts = (collection.is_none() || random.u8(..4) > 0).then(|| random.u32(1..6));
        terms.gifts_per_round = (shape != 0).then_some(plan.gifts);
        terms.total_rounds = (shape != 1).then(|| random.u32(1..5));
    }
    terms
}

/// Now and then some tags, or a dedication to one of these users.
pub fn random_extras(random: &mut Rng, users: &[String]) -> Option<Extras> {
    sometimes(random, |random| Extras {
        tags: ["guest", "member"].into_iter().filter(|_| random.bool()).map(Tag::of).collect(),
        dedication: Dedication {
            recipient: sometimes(random, |random| users[random.usize(..users.len())].clone()),
            note: sometimes(random, |random| ["", "42", "for you"][random.usize(..3)].into()),
            anonymous: sometimes(random, Rng::bool),
        },
    })
}

fn sometimes<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..3) == 0).then(|| make(random))
}
