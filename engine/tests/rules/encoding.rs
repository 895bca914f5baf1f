//! The bytes of every kind of fact. Journals keep them for good: a failure here means a new journal format.

use outcry_engine::{
    Fact,
    fact::{Entry, OldAuction, Receipt},
};
use outcry_types::*;

const FORMAT_1: &str = include_str!("facts-1.golden");
const FORMAT_2: &str = include_str!("facts-2.golden");

/// All that format 1 has, in the order of their variants. No two fields of a fact share a value, so that a swap shows.
fn facts_of_format_1() -> Vec<Fact<'static>> {
    let (auction, collection) = (Id(*b"auction-id-1"), Id(*b"collection-1"));
    let entry = Entry { wallet: 1, user: "é", number: 2, amount: Amount::MAX };
    let (gift, request_id) = (Gift { collection, serial: 300, restore: 0 }, "id");
    let ending = Ending { paddle: 4, round: 5, version: 6, gift: Some(gift), reason: None };
    let receipt = Some(Box::new(Receipt { request_id: [1; 16], contents: [2; 16] }));
    let round = RoundPlan { duration_ms: 1000, gifts: 2 };
    let settings = Settings {
        name: "drop".into(),
        mode: Mode::CarryOver,
        total_gifts: 3,
        last_round: 4,
        schedule: Schedule::Listed(vec![round]),
        starts_at: 5,
        min_bid: 6,
        max_bid: Some(7),
        min_raise: 8,
        extension: Some(Extension { top: 9, window_ms: 10, max_count: 11 }),
        refund_outbid: true,
        max_wins_per_user: 12,
        ties: Ties::FirstToEnter,
        outage_grace_ms: None,
        public: false,
        description: None,
        required_tag: None,
        pricing: Pricing::PayAsBid,
        allow_recipient: false,
        implied: Implied::default(),
    };
    let schedule = Schedule::Uniform { round, planned_rounds: 13 };
    let single_bid = Settings { mode: Mode::SingleBid, schedule, max_bid: None, extension: None, ..settings.clone() };
    let (name, image_url) = ("gifts".into(), Some("url".into()));
    let supply =
        Box::new(Collection { id: collection, name, image_url, description: None, total_gifts: 3, sold_gifts: 0 });
    let offer = Offer { round: Some(5), ..Amount::new(4).unwrap().into() };
    let mut facts = vec![
        Fact::Time(1_800_000_000_000),
        Fact::TakenOver { node: "node", epoch: 1 },
        Fact::Received { peer: 1, count: 2 },
        Fact::Acknowledged { peer: 1, count: 2 },
        Fact::Deposited { entry, request_id, actor: None },
        Fact::Withdrawn { entry, request_id, actor: None },
        Fact::BidSent { entry, auction, stake: 3, offer, request_id: Some(request_id), extras: None },
        Fact::BidAccepted { peer: 1, acceptance: Acceptance { row: 2, seq: 3, paddle: 4, round: 5 } },
        Fact::BidReleased { entry, auction, total: 3 },
        Fact::BidEnded { entry, auction, stake: 3, ending, sale: None },
        Fact::StakesClosed { auction },
        Fact::StakesForgotten { auction },
        Fact::CollectionCreated { collection: supply, receipt: receipt.clone() },
        Fact::AuctionCreated { id: auction, number: 1, collection, settings: settings.into(), receipt },
        Fact::AuctionCreated { id: auction, number: 1, collection, settings: single_bid.into(), receipt: None },
        Fact::RoundStarted { auction: 1, starts_at: 2, ends_at: 3, gifts: 4 },
        Fact::BidPlaced { auction: 1, home: 2, stake: 3, user: "é", amount: 4 },
        Fact::BidRaised { auction: 1, row: 2, amount: 3 },
    ];
    let refusals = [
        BidRefusal::NotFound,
        BidRefusal::NotActive,
        BidRefusal::RoundNotOpen,
        BidRefusal::AlreadyBid,
        BidRefusal::AlreadyWon,
        BidRefusal::TooLow { min_amount: 2 },
        BidRefusal::TooHigh { max_amount: 2 },
        BidRefusal::RaisedBidEnded,
    ];
    facts.extend(refusals.map(|refusal| Fact::BidRefused { home: 9, refusal }));
    facts.extend([
        Fact::RoundExtended { auction: 1, ends_at: 2 },
        Fact::RoundClosed { auction: 2, winner_count: 3, losers_refunded: true, last: false },
        Fact::Cancelled { auction: 1 },
        Fact::Won { auction, row: 1, user: "é", amount: 2, paddle: 3, round: 4, gift, sale: None },
        Fact::Outbid { auction: 1, row: 2 },
        Fact::Refunded { auction: 1, from: 2, to: 3 },
        Fact::Settled { auction: 1 },
        Fact::Ended { auction: 1 },
        Fact::Numbered { entity_type: "gift", uuid: [1; 16], number: 2 },
    ]);
    facts
}

fn facts() -> Vec<Fact<'static>> {
    let mut facts = facts_of_format_1();
    let dedication = Dedication { recipient: Some("to".into()), note: Some("hi".into()), anonymous: Some(true) };
    let sold = Box::new(Sale { bid_amount: 7, time: 8, dedication: dedication.clone() });
    let with_options = facts.iter().cloned().filter_map(|mut fact| {
        match &mut fact {
            Fact::Deposited { actor, .. } | Fact::Withdrawn { actor, .. } => *actor = Some("shop"),
            Fact::BidSent { offer, extras, .. } => {
                (offer.paddle, offer.by_bidder) = (6.try_into().ok(), true);
                *extras = Some(Extras { tags: vec![Tag::of("member")], dedication: dedication.clone() }.into());
            }
            Fact::BidEnded { ending, sale, .. } => {
                (ending.reason, *sale) = (Some(RefundReason::Voided), Some(sold.clone()))
            }
            Fact::Won { sale, .. } => *sale = Some(sold.clone()),
            Fact::CollectionCreated { collection, .. } => collection.description = Some("about".into()),
            Fact::AuctionCreated { settings, .. } => {
                (settings.ties, settings.outage_grace_ms, settings.public) = (Ties::FirstToReach, Some(14), true);
                (settings.description, settings.required_tag) = (Some("about".into()), Some("member".into()));
                (settings.pricing, settings.allow_recipient) = (Pricing::Uniform, true);
                settings.implied = Implied { collection: true, total_rounds: true, ..Implied::default() };
            }
            _ => return None,
        }
        Some(fact)
    });
    facts.extend(with_options.collect::<Vec<_>>());
    let entry = Entry { wallet: 1, user: "é", number: 2, amount: 0 };
    facts.extend([
        Fact::BidRefused { home: 9, refusal: BidRefusal::NoAmountLeft },
        Fact::Outage { started_at: 1, ended_at: 2 },
        Fact::TimeSetBack { to: 1 },
        Fact::IdsAhead { by_ms: 1 },
        Fact::WithdrawalRefused { entry, amount: 3, request_id: "id", frozen: true },
        Fact::SteppedDown,
    ]);
    let refusals = [BidRefusal::NotEligible, BidRefusal::Paused, BidRefusal::RecipientNotAllowed];
    facts.extend(refusals.map(|refusal| Fact::BidRefused { home: 9, refusal }));
    let edits = facts_of_format_1().into_iter().filter_map(|fact| match fact {
        Fact::CollectionCreated { collection, .. } => Some(Fact::CollectionEdited { collection }),
        Fact::AuctionCreated { settings, .. } => Some(Fact::AuctionEdited { auction: 1, settings }),
        _ => None,
    });
    let (auction, collection) = (Id(*b"auction-id-1"), Id(*b"collection-1"));
    let (gift, actor) =
        (Gift { collection, serial: 300, restore: 7 }, Actor { id: "shop".into(), reason: Some("why".into()) });
    facts.extend(edits.chain([
        Fact::Displaced { auction, user: "é", amount: 1, price_to_win: Some(2) },
        Fact::DifferenceRefunded { entry, auction },
        Fact::ChargedBack { entry, amount: 3, request_id: "id", actor: "shop" },
        Fact::DebtRecovered { entry },
        Fact::Frozen { entry, frozen: true },
        Fact::VoidingStarted { wallet: 2, all: true, actor: actor.clone().into() },
        Fact::VoidSent { wallet: 1, auction, row: 2 },
        Fact::VoidingEnded { wallet: 1 },
        Fact::Reversed { entry, auction },
        Fact::RevocationHeard { gift },
        Fact::Paused { auction: 1 },
        Fact::Resumed { auction: 2, ends_at: Some(3) },
        Fact::RoundProlonged { auction: 1, ends_at: 2 },
        Fact::Dedicated { auction: 1, row: 2, dedication: dedication.into() },
        Fact::Voided { auction: 1, row: 2 },
        Fact::Revoked { auction: 1, serial: 2, user: "é", refund: 3 },
        Fact::Restored { id: 7 },
    ]));
    let (user, fields) = (|| "é".to_owned(), || vec!["name".to_owned()]);
    let logged = [
        LogKind::RoundClosed { auction, round: 2, winner_count: 3, lowest_winning_amount: Some(4), revenue: 5 },
        LogKind::AuctionStarted { auction },
        LogKind::AuctionFinished { auction, cancelled: true, revenue: 2 },
        LogKind::AuctionCreated { auction, collection },
        LogKind::AuctionEdited { auction, fields: fields() },
        LogKind::AuctionPaused { auction },
        LogKind::AuctionResumed { auction },
        LogKind::AuctionCancelled { auction },
        LogKind::CollectionCreated { collection },
        LogKind::CollectionEdited { collection, fields: fields() },
        LogKind::UserFrozen { user: user(), void_bids: true },
        LogKind::UserUnfrozen { user: user() },
        LogKind::BidVoided { auction, user: user(), paddle: 1, amount: 2 },
        LogKind::Chargeback { user: user(), amount: 1, request_id: "id".into(), debt: 3 },
        LogKind::AwardRevoked { auction, gift, user: user(), amount: 2, refund: true },
    ];
    facts.extend(logged.map(|kind| Fact::Logged(LogEvent { kind, actor: Some(actor.clone()) }.into())));
    facts.push(Fact::PaymentsAged { position: 1, filter_rows: 2 });
    let settings = facts.iter().find_map(|fact| match fact {
        Fact::AuctionCreated { settings, .. } => Some(Settings::clone(settings)),
        _ => None,
    });
    let (lowest_winning_amount, price) = (Some(6), Some(7));
    let round = Round {
        number: 1,
        started_at: 2,
        ended_at: 3,
        gifts: 4,
        winner_count: 5,
        lowest_winning_amount,
        price,
        revenue: 8,
    };
    let old = Box::new(OldAuction {
        id: auction,
        number: 9,
        collection,
        settings: settings.unwrap(),
        cancelled: true,
        version: 10,
        events: 11,
        round,
        extensions: 12,
        prolonged_to: Some(13),
        ended_at: Some(14),
        closed_rounds: vec![round],
        first_serial: 15,
        accepted: 16,
    });
    facts.extend([
        Fact::AuctionStored { auction: old.clone(), position: 17 },
        Fact::AuctionDropped { auction: 1 },
        Fact::AuctionRecalled { auction: old },
    ]);
    facts
}

#[test]
fn the_facts_of_format_1_are_lifted() {
    let hex: String = FORMAT_1.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    let bytes: Vec<u8> =
        (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    assert_eq!(Fact::decode_all(1, &bytes).map(Result::unwrap).collect::<Vec<_>>(), facts_of_format_1());
}

#[test]
fn every_fact_keeps_its_bytes() {
    let (mut text, mut variants) = (String::new(), Vec::new());
    for fact in facts() {
        let mut bytes = Vec::new();
        fact.encode(&mut bytes);
        assert!(Fact::decode_all(JOURNAL_FORMAT, &bytes).map(Result::unwrap).eq([fact.clone()]));
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        text += &format!("{} {hex}\n", format!("{fact:?}").split([' ', '(']).next().unwrap());
        variants.push(bytes[0]);
    }
    assert!(text == FORMAT_2, "the facts are now:\n{text}");

    // The list is whole: a variant past its last would decode from all zeros, whatever its fields.
    variants.sort_unstable();
    variants.dedup();
    assert!(variants.iter().copied().eq(0..variants.len() as u8));
    let unlisted = [&[variants.len() as u8], &[0; 256][..]].concat();
    assert!(Fact::decode_all(JOURNAL_FORMAT, &unlisted).next().unwrap().is_err(), "a kind of fact has no golden bytes");
}
