//! From an auction as it was asked for to its terms: defaults, and settings that contradict each other.

use outcry_types::{
    Collection, Failure, Implied, Millis, Mode, NewAuction, Pricing, Refusal, RoundPlan, Schedule, Settings, limits,
};

/// A lower `startsAt` is before 1973, and so surely in seconds.
const EARLIEST_START: Millis = 100_000_000_000;

/// A start that lies further back is a slip, such as the wrong month or year.
const OLDEST_START_MS: Millis = 24 * 3600 * 1000;

/// Everything that can be judged without the collection.
pub(super) fn check(new: &NewAuction, now: Millis) -> Result<(), Failure> {
    if new.mode == Mode::SingleBid {
        let options = [
            ("rounds", new.rounds.is_some()),
            ("minRaise", new.min_raise.is_some()),
            ("extension", new.extension.is_some()),
            ("refundOutbid", new.refund_outbid),
            ("maxWinsPerUser", new.max_wins_per_user.is_some_and(|wins| wins != 1)),
        ];
        for (field, given) in options {
            require(
                !given,
                format_args!("{field}: only a carry_over auction has this option, and mode is single_bid"),
            )?;
        }
    }
    if let Some(rounds) = &new.rounds {
        check_rounds("rounds", rounds.len() as u64)?;
        let sum: u64 = rounds.iter().map(|round| u64::from(round.gifts)).sum();
        check_gifts("rounds", sum)?;
        for (field, given) in
            [("giftsPerRound", new.gifts_per_round.is_some()), ("roundDurationMs", new.round_duration_ms.is_some())]
        {
            require(!given, format_args!("{field}: cannot be given with rounds, which says it for each round"))?;
        }
        let (gifts, count) = (new.total_gifts.map(u64::from), new.total_rounds.map(|count| count as usize));
        require(gifts.is_none_or(|gifts| gifts == sum), format_args!("totalGifts: rounds adds up to {sum} gifts"))?;
        let listed = rounds.len();
        require(count.is_none_or(|count| count == listed), format_args!("totalRounds: rounds lists {listed} rounds"))?;
    } else {
        require(new.round_duration_ms.is_some(), format_args!("roundDurationMs: is required, unless rounds is given"))?;
    }
    require(
        !(new.pricing == Pricing::Uniform && new.refund_outbid),
        format_args!("pricing: uniform cannot go with refundOutbid, which leaves no losing bid to set the price"),
    )?;
    let (min_bid, max_bid) = (new.min_bid.unwrap_or(1), new.max_bid.unwrap_or(u64::MAX));
    require(min_bid <= max_bid, format_args!("minBid: is more than maxBid"))?;
    require(
        new.starts_at.is_none_or(|time| (EARLIEST_START..=limits::LATEST_TIME_MS).contains(&time)),
        format_args!("startsAt: must be in Unix milliseconds (not seconds) or RFC 3339, and from 1974 to 9999"),
    )?;
    require(
        new.starts_at.is_none_or(|time| time + OLDEST_START_MS >= now),
        format_args!("startsAt: is over a day in the past; leave it out to start now"),
    )?;
    require(
        !new.replace_active || new.collection.is_some(),
        format_args!("replaceActive: needs the collectionId whose auction it replaces"),
    )
}

/// For a request that passed [`check`]. The name is empty if there is none to give.
pub(super) fn resolve(new: &NewAuction, collection: Option<&Collection>, now: Millis) -> Result<Settings, Failure> {
    let unsold = collection.map(|collection| collection.total_gifts - collection.sold_gifts);
    let listed = new.rounds.as_ref().map(|rounds| rounds.iter().map(|round| round.gifts).sum());
    let product = new.gifts_per_round.zip(new.total_rounds).map(|(gifts, rounds)| gifts.saturating_mul(rounds));
    let total_gifts =
        listed.or(new.total_gifts).or(unsold).or(product).ok_or_else(|| {
            Failure::Invalid("totalGifts: is required, unless collectionId or rounds is given".into())
        })?;
    if unsold.is_some_and(|unsold| unsold == 0 || total_gifts > unsold) {
        return Err(Refusal::SoldOut.into());
    }
    check_gifts("totalGifts", total_gifts.into())?;

    let (schedule, last_round) = match (&new.rounds, new.round_duration_ms) {
        (Some(rounds), _) => (Schedule::Listed(rounds.clone()), rounds.len() as u32),
        (None, duration_ms) => {
            let gifts = new.gifts_per_round.unwrap_or(total_gifts.div_ceil(new.total_rounds.unwrap_or(1).max(1)));
            let planned_rounds = new.total_rounds.unwrap_or(total_gifts.div_ceil(gifts.max(1)));
            check_rounds(
                if new.total_rounds.is_some() { "totalRounds" } else { "giftsPerRound" },
                planned_rounds.into(),
            )?;
            let runs_on = new.mode == Mode::SingleBid && new.total_rounds.is_none();
            let round = RoundPlan { duration_ms: duration_ms.unwrap_or_default(), gifts };
            (Schedule::Uniform { round, planned_rounds }, if runs_on { limits::ROUNDS } else { planned_rounds })
        }
    };
    Ok(Settings {
        name: new.name.clone().or(collection.map(|collection| collection.name.clone())).unwrap_or_default(),
        mode: new.mode,
        total_gifts,
        last_round,
        schedule,
        starts_at: new.starts_at.map_or(now, |time| time.max(now)),
        min_bid: new.min_bid.unwrap_or(1),
        max_bid: new.max_bid,
        min_raise: new.min_raise.unwrap_or(1),
        extension: new.extension,
        refund_outbid: new.refund_outbid,
        max_wins_per_user: new.max_wins_per_user.unwrap_or(1),
        ties: new.ties,
        outage_grace_ms: new.outage_grace_ms,
        public: new.public,
        description: new.description.clone(),
        required_tag: new.required_tag.clone(),
        pricing: new.pricing,
        allow_recipient: new.allow_recipient,
        implied: Implied {
            collection: collection.is_none(),
            total_gifts: new.total_gifts.is_none(),
            total_rounds: new.total_rounds.is_none(),
            gifts_per_round: new.gifts_per_round.is_none(),
        },
    })
}

pub(super) fn check_gifts(field: &str, gifts: u64) -> Result<(), Failure> {
    let most = limits::GIFTS;
    require(
        (1..=most.into()).contains(&gifts),
        format_args!("{field}: makes {gifts} gifts; from 1 to {most} are allowed"),
    )
}

fn check_rounds(field: &str, count: u64) -> Result<(), Failure> {
    let most = limits::ROUNDS;
    require(
        (1..=most.into()).contains(&count),
        format_args!("{field}: makes {count} rounds; from 1 to {most} are allowed"),
    )
}

pub(super) fn require(holds: bool, message: std::fmt::Arguments<'_>) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Invalid(message.to_string())) }
}
