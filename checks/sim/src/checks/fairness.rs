//! That in time is in time, and late is late, by when a router read the bid; and that a raise is not a second bid.

use outcry_model::OwnedBid;
use outcry_types::{Accepted, Millis, Refusal};

use super::{
    check,
    played::{ClosedRound, Played},
    truth::Truth,
    wallet_after,
};
use crate::{
    timeline::{Span, Timeline, Trouble},
    workload::{Attempt, Told},
    world::World,
};

/// A bid that is read this long before a deadline competes, and one that is read this long after it does not.
const MARGIN_MS: Millis = 100;
/// A router is cut off after a second. Troubles add up, so one of this length may already lead to that.
const LONG_TROUBLE_MS: Millis = 300;
/// How long a router may take to connect and attach again.
const RECONNECT_MS: Millis = 500;
/// The longest commit that is no trouble, and the way to the routers.
const NEWS_MS: Millis = 1100;

type Bid = Attempt<OwnedBid, Accepted>;

pub fn check_bids(world: &World, timeline: &Timeline, truth: &Truth, told: &Told) -> Result<(), String> {
    for bid in &told.bids {
        let Some(played) = truth.auctions.get(&bid.request.auction) else { continue };
        for round in played.rounds.iter().filter(|round| timeline.is_true_at(round.stored_at)) {
            if bid.read_at + MARGIN_MS <= round.deadline {
                in_time(world, timeline, truth, played, round, bid)?;
            }
            if is_heard(timeline, bid, round.deadline..=round.stored_at.max(bid.read_at)) {
                late(world, round, bid)?;
                raise(played, round, bid)?;
            }
        }
    }
    Ok(())
}

/// No money is locked for an auction that does not exist, or that the routers know to be over.
pub fn check_locks(timeline: &Timeline, truth: &Truth, told: &Told) -> Result<(), String> {
    for (auction, user, amount) in &truth.sent_bids {
        let played = truth.auctions.get(auction);
        check!(played.is_some(), "refusals: {amount} of {user} is locked for {auction}, which does not exist");
        let Some(over_at) = played.and_then(|played| played.over_at) else { continue };
        let attempts = told.bids.iter().filter(|Attempt { request, .. }| {
            (&request.auction, &request.user, &request.amount) == (auction, user, amount)
        });
        let read_at = attempts.map(|bid| bid.read_at).min().unwrap_or(0);
        let is_excused =
            read_at <= over_at + NEWS_MS || timeline.troubles_during(over_at - RECONNECT_MS..=read_at).next().is_some();
        check!(
            is_excused,
            "refusals: {amount} of {user} is locked for {auction}, {} ms after it was over",
            read_at - over_at
        );
    }
    Ok(())
}

fn in_time(
    world: &World,
    timeline: &Timeline,
    truth: &Truth,
    played: &Played,
    round: &ClosedRound,
    bid: &Bid,
) -> Result<(), String> {
    let may_be_cut_off = || {
        let troubles = timeline.troubles_during(bid.read_at.min(round.deadline - NEWS_MS)..=round.stored_at);
        let own = troubles.filter(|(trouble, _)| trouble.hits_router(bid.router));
        own.map(|(_, span)| span.end() - span.start()).sum::<Millis>() >= LONG_TROUBLE_MS
    };
    let is_for_it = round.opened_at < bid.read_at && bid.request.round.is_none_or(|named| named == round.number);
    let earlier_wins = played.wins(&bid.request.user).filter(|&won| won < round.number).count() as u32;
    let is_missed = match bid.outcome {
        Ok(accepted) => accepted.round > round.number && !accepted.duplicate,
        Err(_) if !is_for_it || !is_surely_sent(truth, bid) => false,
        // The wallet also declines a raise of a bid that has won.
        Err(Refusal::RoundNotOpen | Refusal::AuctionNotActive) => earlier_wins == 0,
        Err(Refusal::AlreadyWon) => earlier_wins < played.model.terms.max_wins_per_user.unwrap_or(1),
        Err(Refusal::BidClosed) => earlier_wins == 0,
        Err(_) => false,
    };
    check!(!is_missed || may_be_cut_off(), "in time: {bid:?} did not compete in {round:?}");
    if is_missed {
        world.count("path: bid in time is lost with its router");
    } else if bid
        .outcome
        .is_ok_and(|it| it.round == round.number && played.accepted[it.seq as usize - 1].at >= round.deadline)
    {
        world.count("path: bid in time reaches the book after the deadline");
    }
    Ok(())
}

fn late(world: &World, round: &ClosedRound, bid: &Bid) -> Result<(), String> {
    if bid.read_at >= round.deadline + MARGIN_MS {
        check!(
            !bid.outcome.is_ok_and(|it| it.round == round.number && !it.duplicate),
            "late: {bid:?} competed in {round:?}"
        );
        if bid.read_at < round.closed_at {
            world.count("path: late bid waits behind a close");
        }
    }
    Ok(())
}

/// A bid that was read before its user's bid won is a raise of that one, unless it names a later round.
fn raise(played: &Played, round: &ClosedRound, bid: &Bid) -> Result<(), String> {
    let is_raise = bid.read_at < round.closed_at
        && bid.request.round <= Some(round.number)
        && played.wins(&bid.request.user).any(|won| won == round.number);
    let is_second_bid = bid.outcome.is_ok_and(|it| it.round > round.number && !it.duplicate);
    check!(!(is_raise && is_second_bid), "raise: {bid:?} became a second bid, after its user won {round:?}");
    Ok(())
}

/// Whether the bid's router could hear the auction's shard at once, all that time.
fn is_heard(timeline: &Timeline, bid: &Bid, span: Span) -> bool {
    let (from, until) = span.into_inner();
    let mut troubles = timeline.troubles_during(from - RECONNECT_MS..=until);
    !troubles.any(|&(trouble, _)| trouble.hits_router(bid.router) || trouble == Trouble::Pause)
        && !timeline.has_attached(bid.router, from..=until)
}

/// A bid that its wallet declines never competes. Its refusal is ranked later, perhaps after the close.
fn is_surely_sent(truth: &Truth, bid: &Bid) -> bool {
    let ledger = truth.ledger(&bid.request.user);
    let count_at = |time| ledger.partition_point(|entry| entry.time < time);
    let mut counts = count_at(bid.read_at)..=count_at(bid.answered_at + 1);
    let mut freezes = truth.freezes.get(&bid.request.user).into_iter().flatten();
    let was_frozen = freezes.any(|span| span.start <= bid.answered_at && bid.read_at <= span.end);
    !was_frozen
        && bid.request.paddle.is_none()
        && counts.all(|count| wallet_after(&ledger[..count]).available >= bid.request.amount)
}
