//! Holds all that the clients were told against the journals and the model.

mod fairness;
mod outages;
mod paths;
mod played;
mod restores;
mod truth;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use bytes::Bytes;
use outcry_link::Filter;
use outcry_types::{
    Accepted, Award, Direction, EntryKind, Event, LedgerEntry, Payment, Refusal, ShardId, Status, Wallet, Winner,
};

pub use self::restores::{Loss, check_cut};
use self::{played::AcceptedBid, truth::Truth};
use crate::{
    outside::Rows,
    timeline::Timeline,
    workload::{Attempt, Consumer, Told},
    world::World,
};

/// Each message starts with the name of its check.
macro_rules! check {
    ($holds:expr, $($violation:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($violation)*));
        }
    };
}
use check;

/// `ended` says whether, in the calm, every auction ended with nothing locked and all results could be read.
pub fn all(world: &World, journals: &[Vec<Bytes>], told: &Told, rows: &Rows, ended: bool) -> Result<(), String> {
    let mut timeline = std::mem::take(&mut *world.timeline());
    let truth = Truth::read(world, &timeline, journals, told)?;
    outages::add_takeovers(&mut timeline, &truth);
    outages::check_takeovers(world, &timeline, &truth)?;
    payments(world, &timeline, &truth, told)?;
    bids(world, &timeline, &truth, told)?;
    fairness::check_bids(world, &timeline, &truth, told)?;
    fairness::check_locks(&timeline, &truth, told)?;
    outages::check_outages(world, &timeline, &truth)?;
    other_writes(&truth, told)?;
    reads(world, &truth, told)?;
    check!(ended, "liveness: long after the last fault, an auction has not ended, or money is locked, or a read fails");
    results(&truth, told)?;
    history(&truth, told, rows)
}

/// An acknowledged payment is in the journal, and one that is there was not refused.
fn payments(world: &World, timeline: &Timeline, truth: &Truth, told: &Told) -> Result<(), String> {
    let has_id = |entry: &LedgerEntry, payment: &Payment| {
        entry.auction.is_none() && entry.user == payment.user && entry.request_id.as_ref() == Some(&payment.request_id)
    };
    let has_terms = |entry: &LedgerEntry, payment: &Payment| {
        let is_deposit = payment.direction == Direction::Deposit;
        (entry.amount, entry.kind == EntryKind::Deposit) == (payment.amount.get(), is_deposit)
    };
    let mut applied = BTreeSet::new();
    for Attempt { request: payment, outcome, .. } in &told.payments {
        let stored = truth.ledger(&payment.user).iter().find(|entry| has_id(entry, payment));
        let is_same = stored.map(|entry| has_terms(entry, payment));
        let is_refused = truth.refused_withdrawals.contains(&(payment.user.clone(), payment.request_id.clone()));
        match outcome {
            Ok(paid) => {
                check!(
                    is_same == Some(true),
                    "durability: {payment:?} was acknowledged, but the journal has {stored:?}"
                );
                let is_first = paid.duplicate || applied.insert((&payment.user, &payment.request_id));
                check!(is_first, "exactly once: {payment:?} was twice answered as new");
                if paid.duplicate {
                    world.count("path: payment answered as a repeat");
                }
            }
            Err(Refusal::IdempotencyConflict) => {
                check!(is_same == Some(false) || is_refused, "answers: {payment:?} was a conflict with {stored:?}");
            }
            Err(Refusal::InsufficientBalance | Refusal::AccountFrozen) => {
                check!(
                    is_refused && stored.is_none(),
                    "durability: {payment:?} was refused, but the journal has {stored:?}"
                );
            }
            Err(_) => {}
        }
    }
    let mut asked: Vec<_> =
        told.chargebacks.iter().map(|it| (it.user.clone(), it.request_id.clone(), it.amount.get())).collect();
    asked.retain(|chargeback| !truth.chargebacks.contains(chargeback));
    check!(asked.is_empty(), "durability: {asked:?} was charged back, but the journal does not have it");
    let is_payment = |entry: &&LedgerEntry| matches!(entry.kind, EntryKind::Deposit | EntryKind::Withdrawal);
    for entry in truth.ledgers.values().flatten().filter(is_payment) {
        let mut attempts =
            told.payments.iter().filter(|it| has_id(entry, &it.request) && has_terms(entry, &it.request));
        let is_explained = attempts.any(|it| it.outcome.is_ok_and(|paid| !paid.duplicate) || is_in_doubt(timeline, it));
        check!(is_explained, "refusals: {entry:?} was applied, but no attempt can have done it");
    }
    Ok(())
}

/// An acknowledged bid got the model's answer, and each accepted one has an attempt of its own that was not refused.
fn bids(world: &World, timeline: &Timeline, truth: &Truth, told: &Told) -> Result<(), String> {
    let (mut acknowledged, mut by_request, mut unknown) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
    for attempt @ Attempt { request: offer, outcome, .. } in &told.bids {
        let is_new = outcome.is_ok_and(|answer| !answer.duplicate);
        unknown.extend((!is_new && is_in_doubt(timeline, attempt)).then_some(offer));
        let Ok(answer @ Accepted { seq, duplicate, .. }) = *outcome else { continue };
        let stored = truth.auctions.get(&offer.auction).and_then(|played| played.accepted.get(seq as usize - 1));
        let is_stored = stored.map(|it| (&it.user, it.amount, it.answer))
            == Some((&offer.user, offer.amount, Accepted { duplicate: false, ..answer }));
        check!(is_stored, "durability: {offer:?} got {answer:?}, but the journal has {stored:?}");
        let is_as_named =
            offer.round.is_none_or(|it| it == answer.round) && offer.paddle.is_none_or(|it| it == answer.paddle);
        check!(is_as_named, "answers: {offer:?} got {answer:?}");
        check!(duplicate || acknowledged.insert((offer.auction, seq)), "exactly once: two bids got {answer:?}");
        let first = offer.request_id.as_ref().map(|id| *by_request.entry((&offer.user, id)).or_insert(seq));
        check!(first.is_none_or(|first| first == seq), "exactly once: {offer:?} was accepted twice");
        if duplicate {
            world.count("path: bid answered as a repeat");
        }
    }
    for (&auction, played) in &truth.auctions {
        for AcceptedBid { user, amount, .. } in
            played.accepted.iter().filter(|it| !acknowledged.contains(&(auction, it.answer.seq)))
        {
            let cause = unknown.iter().position(|it| (it.auction, &it.user, it.amount) == (auction, user, *amount));
            let cause = cause.map(|place| unknown.swap_remove(place));
            check!(
                cause.is_some(),
                "refusals: {auction} accepted {amount} from {user}, but no attempt can have done it"
            );
            world.count("path: bid accepted, and its answer lost");
        }
    }
    Ok(())
}

/// Whether it may have had an effect that its answer does not own to. A router that sends a request again may be told
/// that it is a repeat.
fn is_in_doubt<Request, Success>(timeline: &Timeline, attempt: &Attempt<Request, Success>) -> bool {
    match attempt.outcome {
        Ok(_) => timeline.has_attached(attempt.router, attempt.read_at..=attempt.answered_at),
        Err(refusal) => refusal == Refusal::OutcomeUnknown,
    }
}

fn other_writes(truth: &Truth, told: &Told) -> Result<(), String> {
    let mut given = BTreeSet::new();
    for (key, number, existing) in &told.numbers {
        let stored = truth.numbers.get(&(key.entity_type.clone(), key.uuid));
        check!(stored == Some(number), "durability: {key:?} got number {number}, but the journal has {stored:?}");
        check!(*existing || given.insert(number), "exactly once: number {number} was twice answered as new");
    }
    for (name, id) in &told.auctions {
        check!(truth.auctions.get(id).is_some_and(|it| it.name == *name), "durability: auction {id} is lost");
    }
    Ok(())
}

/// Nothing that was shown has been taken back.
fn reads(world: &World, truth: &Truth, told: &Told) -> Result<(), String> {
    let notices = told.feed.notices.iter().map(|notice| (&notice.user, &notice.wallet));
    for (user, shown) in told.wallets.iter().map(|(user, wallet)| (user, wallet)).chain(notices) {
        let stored = truth.wallets.get(user).and_then(|states| states.get(shown.version as usize));
        let is_true = stored.copied().unwrap_or_default() == *shown;
        check!(is_true, "durability: {user} was shown {shown:?}, but the journal has {stored:?}");
    }
    for (user, entries) in &told.ledgers {
        check!(truth.ledger(user).starts_with(entries), "history: {user} was shown another ledger than the journal's");
    }
    for ((auction, number), event) in &told.feed.events {
        world.count("work: event received");
        if let Event::RoundClosed(result) | Event::RoundSettled(result) = &event.event {
            let winners = truth.auctions[auction].winners().into_iter().filter(|it| it.round == result.round);
            let winners = winners.map(|it| Winner { paddle: it.paddle, amount: it.amount, serial: it.gift.serial });
            check!(winners.eq(result.winners.clone()), "events: event {number} of {auction} names the wrong winners");
        }
    }
    Ok(())
}

/// The winners are the model's, and each user paid for just what they won.
fn results(truth: &Truth, told: &Told) -> Result<(), String> {
    let mut awards = Vec::new();
    for (id, played) in &truth.auctions {
        let (status, winners, shown) = (played.model.status, played.winners(), told.winners.get(id));
        check!(matches!(status, Status::Finished | Status::Cancelled), "liveness: auction {id} is {status:?}");
        check!(status == Status::Cancelled || !told.cancelled.contains(id), "durability: {id} was cancelled");
        check!(shown == Some(&winners), "model: {id} shows the winners {shown:?}, but they should be {winners:?}");
        awards.extend(winners);
    }
    for (user, gifts) in &told.gift_lists {
        let won: Vec<_> = awards.iter().filter(|award| award.user == *user).collect();
        let Wallet { locked, spent, .. } = wallet_after(truth.ledger(user));
        let is_kept = |award: &&&Award| {
            let bids = &truth.auctions[&award.auction].model.bids;
            bids.iter().any(|bid| bid.serial == Some(award.gift.serial) && bid.revoked != Some(true))
        };
        let owed: u64 = won.iter().filter(is_kept).map(|award| award.amount).sum();
        check!((locked, spent) == (0, owed), "money: {user} won for {owed}, but has {locked} locked and {spent} spent");
        let own: Vec<_> = awards.iter().filter(|it| it.user == *user || it.other_recipient() == Some(user)).collect();
        let is_same = gifts.len() == own.len() && own.iter().all(|award| gifts.contains(award));
        check!(is_same, "history: {user} is shown the gifts {gifts:?}, but has {own:?}");
    }
    for (user, list) in &told.bid_lists {
        let mut shown: Vec<_> =
            list.iter().map(|it| (it.auction, it.paddle, it.amount, Some(it.round), it.serial)).collect();
        shown.sort();
        let all = truth.auctions.iter().flat_map(|(&id, played)| played.model.bids.iter().map(move |bid| (id, bid)));
        let own = all.filter(|(_, bid)| bid.user == *user);
        let made: Vec<_> = own.map(|(id, bid)| (id, bid.paddle, bid.amount, bid.round, bid.serial)).collect();
        check!(shown == made, "history: {user} is shown the bids {shown:?}, but made {made:?}");
    }
    for (auction, user, shown) in &told.latest_bids {
        let made = truth.auctions[auction].model.bids.iter().rfind(|bid| bid.user == *user);
        let is_same =
            shown.map(|it| (it.paddle, it.amount, it.status)) == made.map(|it| (it.paddle, it.amount, it.status));
        check!(is_same, "history: {user} is shown the bid {shown:?}, but made {made:?}");
    }
    Ok(())
}

fn history(truth: &Truth, told: &Told, rows: &Rows) -> Result<(), String> {
    check!(!rows.changed, "history: a row was written again with other contents");
    for (user, entries) in &rows.ledgers {
        let is_true = entries.iter().all(|(&number, entry)| truth.ledger(user).get(number as usize - 1) == Some(entry));
        check!(is_true, "history: the stored ledger of {user} is not the journal's");
    }
    consumers("awards", &told.awards, &truth.awards, |_, _| true)?;
    consumers("events", &told.events, &truth.events, |filter, (time, event)| {
        let (kind, auction) = event.kind.subject();
        filter.takes(kind as u8, auction, *time)
    })?;
    consumers("ledger", &told.entries, &truth.entries, |filter, it| filter.takes(it.kind as u8, it.auction, it.time))
}

/// Each has had every item that its filter takes, once and in order.
fn consumers<Item: PartialEq + Debug>(
    list: &str,
    consumers: &[Consumer<Item>],
    stored: &BTreeMap<ShardId, Vec<Item>>,
    takes: fn(&Filter, &Item) -> bool,
) -> Result<(), String> {
    for Consumer { shard, filter, items, .. } in consumers {
        let due: Vec<_> = stored.get(shard).into_iter().flatten().filter(|item| takes(filter, item)).collect();
        check!(items.iter().eq(due.clone()), "{list}: shard {shard} gave {items:?} for {filter:?}, but has {due:?}");
    }
    Ok(())
}

/// Its balances alone.
fn wallet_after(entries: &[LedgerEntry]) -> Wallet {
    let sum = |kind| entries.iter().filter(|entry| entry.kind == kind).map(|entry| entry.amount).sum::<u64>();
    let spent = sum(EntryKind::Capture) - sum(EntryKind::Reversal);
    let locked = sum(EntryKind::Lock) - sum(EntryKind::Release) - sum(EntryKind::Refund) - sum(EntryKind::Capture);
    let available = sum(EntryKind::Deposit) - sum(EntryKind::Withdrawal) - sum(EntryKind::Chargeback) - locked - spent;
    Wallet { available, locked, spent, ..Wallet::default() }
}
