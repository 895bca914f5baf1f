//! Real journals pass, and each forgery of them is found, although its checksums are right.

use outcry_audit::Report;
use outcry_engine::Fact;
use outcry_store::{EmbeddedStore, ShardChoice, Store, StoreError, batch::Tip};
use outcry_types::*;

use outcry_harness::{OwnedBid, START, Shards, carry_over, payment};

type Journals<'a> = Vec<Vec<Vec<Fact<'a>>>>;

/// A user id that would forge a line, or colour a terminal, if it were printed as it is.
const HOSTILE: &str = "eve\"\n\u{1b}[31m";

/// Two gifts in two rounds, with a raise, a refusal, an outbid refund and an extension; then a cancelled auction.
fn play() -> (Shards, AuctionId) {
    let terms = NewAuction {
        name: Some("<b>\r".into()),
        min_bid: Some(10),
        max_bid: Some(90),
        min_raise: Some(5),
        refund_outbid: true,
        extension: Some(Extension { top: 1, window_ms: 300, max_count: 1 }),
        ..carry_over(2, 2)
    };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &["amy", "bob", HOSTILE], 100);
    shards.pay(&payment("amy", Direction::Withdrawal, 1, "out")).unwrap();
    for (uuid, number) in [(0, 7), (1, 8), (2, 9)] {
        let key = SequenceKey { entity_type: "gift".into(), uuid: [uuid; 16] };
        shards.home(key.slot()).number(&key, || Some(number));
    }
    shards.bid(OwnedBid::new(auction, "amy", 20).with_id("one")).unwrap();
    shards.bid(OwnedBid::new(auction, "amy", 24)).unwrap_err();
    shards.bid(OwnedBid::new(auction, "amy", 25).with_id("two")).unwrap();
    shards.bid(OwnedBid::new(auction, "bob", 10)).unwrap();
    shards.pass_time(START + 800);
    shards.bid(OwnedBid::new(auction, HOSTILE, 50)).unwrap();
    shards.pass_time(START + 1310);
    shards.pass_time(START + 2300);
    let cancelled = shards.create(&NewAuction { mode: Mode::SingleBid, ..carry_over(1, 1) }).unwrap();
    shards.bid(OwnedBid::new(cancelled, "bob", 30)).unwrap();
    shards.home(cancelled.slot()).cancel(cancelled, &"operator".into()).unwrap();
    shards.settle();
    shards.pass_time(START + 4_000_000);
    (shards, auction)
}

/// Bids sent together, a tie under `first_to_reach`, a refused withdrawal, eleven outages and a clock that returns.
fn play_with_troubles() -> (Shards, AuctionId) {
    let terms =
        NewAuction { ties: Ties::FirstToReach, outage_grace_ms: Some(500), max_bid: Some(50), ..carry_over(1, 1) };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &["amy", "bob"], 100);
    shards.pay(&payment("amy", Direction::Withdrawal, 101, "out")).unwrap_err();
    shards.pay(&payment("amy", Direction::Withdrawal, 1, "small")).unwrap();
    [60, 5, 10].into_iter().for_each(|amount| _ = shards.offer(OwnedBid::new(auction, "amy", amount)));
    shards.settle();
    for (user, amount) in [("bob", 50), ("amy", 50)] {
        shards.bid(OwnedBid::new(auction, user, amount)).unwrap();
    }
    shards.bid(OwnedBid::new(auction, "amy", 50)).unwrap_err();
    for ended_at in (START + 600..).step_by(100).take(11) {
        shards.pass_time(ended_at);
        shards.home(auction.slot()).outage(ended_at - 50, ended_at);
    }
    shards.home(auction.slot()).set_time_back(START + 100);
    shards.settle();
    shards.create(&carry_over(1, 1)).unwrap();
    shards.pass_time(START + 2000);
    (shards, auction)
}

/// A pause, a longer round, a void, a tagged gift at a uniform price, its reversal, and a chargeback that voids a bid.
fn play_with_controls() -> (Shards, AuctionId) {
    let (required_tag, actor) = (Some("member".into()), &Actor::from("operator"));
    let terms = NewAuction { pricing: Pricing::Uniform, allow_recipient: true, required_tag, ..carry_over(2, 2) };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &["amy", "bob", "cy"], 100);
    let dedication = Dedication { recipient: Some("dan".into()), ..Dedication::default() };
    let extras = Some(Extras { tags: vec![Tag::of("member")], dedication });
    shards.bid(OwnedBid::new(auction, "bob", 30)).unwrap();
    shards.bid(OwnedBid { by_bidder: true, extras, ..OwnedBid::new(auction, "amy", 50) }).unwrap();
    shards.bid(OwnedBid::new(auction, "cy", 40)).unwrap();
    shards.home(auction.slot()).void(auction, 2, actor).unwrap();
    shards.home(auction.slot()).pause(auction, actor).unwrap();
    shards.pass_time(START + 5000);
    shards.home(auction.slot()).resume(auction, actor).unwrap();
    let (settings, values) = (vec![Setting::Name], NewAuction { name: Some("Owls".into()), ..NewAuction::default() });
    let edit = AuctionEdit { settings, values, round_end: Some(START + 7000) };
    shards.home(auction.slot()).edit_auction(auction, &edit, actor).unwrap();
    shards.pass_time(START + 7000);
    let award = shards.awards().remove(0);
    shards.home(auction.slot()).revoke(&award, true, actor).unwrap();
    let chargeback = Chargeback { user: "bob".into(), amount: Amount::new(80).unwrap(), request_id: "back".into() };
    shards.home(Slot::of("bob")).charge_back(&chargeback, actor).unwrap();
    shards.settle();
    (shards, auction)
}

fn decode(shards: &Shards) -> Journals<'_> {
    let facts =
        |batch| Fact::decode_all(outcry_types::JOURNAL_FORMAT, Vec::as_slice(batch)).map(Result::unwrap).collect();
    shards.journals.iter().map(|journal| journal.iter().map(facts).collect()).collect()
}

/// Format 1 lacks the event log, and some fields that it therefore cannot have here.
fn encode(fact: &Fact<'_>, format: u16, bytes: &mut Vec<u8>) {
    let mut fact = fact.clone();
    // How many bytes to take out, and how many follow those.
    let (lacking, kept) = match &mut fact {
        _ if format > 1 => (0, 0),
        Fact::Logged(_) | Fact::Displaced { .. } => return,
        Fact::Deposited { actor, .. } | Fact::Withdrawn { actor, .. } => (actor.take().map_or(1, |_| 1), 0),
        Fact::Won { sale, .. } => (sale.take().map_or(2, |_| 2), 0),
        Fact::BidEnded { ending, sale, .. } => {
            (ending.reason, *sale) = (None, None);
            (2 + usize::from(ending.gift.is_some()), 0)
        }
        Fact::BidSent { request_id, .. } => (1, postcard::to_stdvec(&(request_id, 0_u8)).unwrap().len()),
        Fact::CollectionCreated { receipt, .. } => (1, postcard::to_stdvec(receipt).unwrap().len()),
        Fact::AuctionCreated { settings, receipt, .. } => {
            settings.implied = Implied::default();
            (1, postcard::to_stdvec(receipt).unwrap().len())
        }
        _ => (0, 0),
    };
    fact.encode(bytes);
    assert!(bytes.drain(bytes.len() - kept - lacking..bytes.len() - kept).all(|byte| byte == 0));
    bytes.pop_if(|_| format == 1 && matches!(fact, Fact::BidSent { .. }));
}

async fn audit(journals: &Journals<'_>, story: Option<AuctionId>) -> Result<Report, StoreError> {
    audit_in_formats(journals, story, |_| JOURNAL_FORMAT).await
}

/// `format_at` gives the format of the batch at a position.
async fn audit_in_formats(
    journals: &Journals<'_>,
    story: Option<AuctionId>,
    format_at: impl Fn(u64) -> u16,
) -> Result<Report, StoreError> {
    let directory = tempfile::tempdir().unwrap();
    let store = EmbeddedStore::open(directory.path(), ShardChoice::Exactly(2)).unwrap();
    for (shard, journal) in (0..).zip(journals) {
        let mut tip = Tip::default();
        for facts in journal {
            let (position, format, mut bytes) = (tip.position, format_at(tip.position), Vec::new());
            facts.iter().for_each(|fact| encode(fact, format, &mut bytes));
            let mut batch = Vec::from(tip.seal(shard, &bytes));
            batch[16..18].copy_from_slice(&format.to_le_bytes());
            tip.checksum = xxhash_rust::xxh3::xxh3_128(&batch[16..]);
            batch[..16].copy_from_slice(&tip.checksum.to_le_bytes());
            store.append(shard, position, batch.into()).await.unwrap();
        }
    }
    outcry_audit::run(&store, story).await
}

async fn assert_fault(journals: &Journals<'_>, fault: &str) {
    let report = audit(journals, None).await.unwrap();
    assert!(!report.holds() && report.to_string().contains(fault), "expected {fault:?} in:\n{report}");
}

/// Each row changes the first fact that matches, and names the fault that must then be found.
macro_rules! forgeries {
    ($play:ident: $($pattern:pat $(if $guard:expr)? => $change:expr, $fault:literal;)*) => {
        let (shards, _) = $play();
        let report = audit(&decode(&shards), None).await.unwrap();
        assert!(report.holds(), "{report}");
        $(
            let mut journals = decode(&shards);
            let is_changed = journals.iter_mut().flatten().flatten().any(|fact| match fact {
                $pattern $(if $guard)? => { $change; true }
                _ => false,
            });
            assert!(is_changed, "no fact for {:?}", $fault);
            assert_fault(&journals, $fault).await;
        )*
    };
}

const SECOND_ROUND: Millis = START + 1300;

/// Stands where a fact was left out.
const NOTHING: Fact<'static> = Fact::TakenOver { node: "", epoch: 0 };

#[tokio::test]
async fn forged_money_is_found() {
    forgeries! { play:
        Fact::Deposited { entry, .. } => entry.amount = u64::MAX, "passes the limit";
        Fact::Deposited { entry, .. } => entry.number = 2, "should be number 1";
        Fact::Deposited { entry, .. } => entry.user = "ben", "on the wrong shard";
        Fact::Withdrawn { entry, .. } => entry.amount = 101, "more than is available";
        Fact::Withdrawn { entry, .. } => entry.user = "ben", "is not that of";
        Fact::Withdrawn { request_id, .. } => *request_id = "funds", "applied twice";
        Fact::BidSent { entry, .. } => entry.amount -= 1, "is locked for a bid of";
        Fact::BidSent { request_id: Some(id @ "two"), .. } => *id = "one", "repeats an accepted request id";
        Fact::BidReleased { entry, .. } => entry.amount += 1, "does not match its lock";
        Fact::BidAccepted { acceptance, .. } => acceptance.paddle += 1, "did not make";
        Fact::BidEnded { ending: Ending { gift: gift @ Some(_), .. }, .. } => *gift = None, "is not the one that auction";
        Fact::BidEnded { entry, .. } => entry.amount -= 1, "is not the one that auction";
        fact @ Fact::BidEnded { .. } => *fact = NOTHING, "skips a message";
        Fact::BidPlaced { amount, .. } => *amount += 1, "not the one for which money was locked";
        Fact::Numbered { number, .. } => *number = 1, "given twice";
        Fact::Time(time) if *time == START + 4_000_000 => *time = START + 3_000_000, "forgotten too soon";
    }
}

#[tokio::test]
async fn forged_results_are_found() {
    forgeries! { play:
        Fact::Won { row, .. } => *row = 0, "not what it won";
        Fact::Won { gift, .. } => gift.serial += 1, "not what it won";
        Fact::Won { user, .. } => *user = "amy", "is not the one that auction";
        fact @ Fact::Won { .. } => *fact = Fact::Settled { auction: 0 }, "owes a capture or refund";
        fact @ Fact::Settled { .. } => *fact = Fact::Ended { auction: 0 }, "before all its bids are settled";
        Fact::RoundClosed { winner_count, .. } => *winner_count = 2, "closes with";
        Fact::Refunded { to, .. } => *to = u32::MAX, "may still win";
        Fact::BidRefused { refusal, .. } => *refusal = BidRefusal::AlreadyWon, "refuses a bid of 24";
        Fact::CollectionCreated { collection, .. } => collection.total_gifts = 1, "more gifts than are unsold";
        Fact::BidPlaced { home, .. } => *home = 9, "names shard 9";
        Fact::Outbid { row, .. } => *row = 0, "but the journal has Outbid";
        Fact::RoundExtended { ends_at, .. } => *ends_at += 1, "Fact(RoundExtended { auction: 0, ends_at: 1800000001300 })], but";
        Fact::RoundStarted { starts_at, .. } if *starts_at > START => *starts_at += 10, "cannot count from";
        Fact::RoundStarted { ends_at, .. } => *ends_at += 1, "does not last 1000 ms";
        Fact::RoundStarted { gifts, .. } => *gifts = 2, "should hold back 1";
        fact @ Fact::RoundStarted { starts_at: SECOND_ROUND, .. } => *fact = NOTHING, "call for [NextRound";
        Fact::Time(time) if *time == START + 1310 => *time = START + 1299, "closes before its deadline";
        Fact::Time(time) if *time == START + 1310 => *time = START + 2301, "cannot count from";
        Fact::Time(time) if *time == START + 2300 => *time = START, "clock runs back";
    }
}

#[tokio::test]
async fn bids_against_the_settings_are_found() {
    forgeries! { play:
        Fact::AuctionCreated { settings, .. } => settings.min_bid = 11, "say Err(TooLow { min_amount: 11 })";
        Fact::AuctionCreated { settings, .. } => settings.min_raise = 6, "say Err(TooLow { min_amount: 26 })";
        Fact::AuctionCreated { settings, .. } => settings.max_bid = Some(49), "say Err(TooHigh";
        Fact::AuctionCreated { settings, .. } => settings.mode = Mode::SingleBid, "say Err(AlreadyBid)";
        Fact::AuctionCreated { settings, .. } => settings.max_wins_per_user = 0, "say Err(AlreadyWon)";
        Fact::AuctionCreated { settings, .. } => settings.refund_outbid = false, "Fact(RoundExtended { auction: 0, ends_at: 1800000001300 })], but";
        Fact::AuctionCreated { settings, .. } => settings.extension = None, "but the journal has RoundExtended";
        Fact::AuctionCreated { settings, .. } => settings.starts_at += 1, "starts out of turn";
    }
}

#[tokio::test]
async fn forged_outages_clocks_ties_and_refusals_are_found() {
    forgeries! { play_with_troubles:
        Fact::AuctionCreated { settings, .. } => settings.ties = Ties::FirstToEnter, "call for [Displaced";
        Fact::AuctionCreated { settings, .. } => settings.outage_grace_ms = Some(0), "extends no round";
        Fact::AuctionCreated { settings, .. } => settings.outage_grace_ms = Some(400), "extends no round";
        Fact::AuctionCreated { settings, .. } => settings.outage_grace_ms = Some(2001), "closes before its deadline";
        Fact::Outage { ended_at, .. } => *ended_at += 1, "is not past";
        Fact::TimeSetBack { to } => *to = START + 1600, "which is no earlier";
        fact @ Fact::TimeSetBack { .. } => *fact = Fact::Outage { started_at: START + 1550, ended_at: START + 1600 }, "extends no round";
        Fact::IdsAhead { by_ms } => *by_ms += 1, "do not follow the others'";
        fact @ Fact::IdsAhead { .. } => *fact = NOTHING, "do not follow the others'";
        Fact::CollectionCreated { collection, .. } => collection.id.0[5] += 1, "does not carry the time";
        Fact::WithdrawalRefused { amount, .. } => *amount = 100, "though the wallet covers it";
        Fact::WithdrawalRefused { frozen, .. } => *frozen = !*frozen, "for the wrong cause";
        Fact::WithdrawalRefused { entry, .. } => entry.amount = 1, "moves money";
        Fact::Withdrawn { request_id, .. } => *request_id = "out", "after it was refused";
        Fact::BidSent { offer, .. } if offer.amount.get() == 10 => offer.paddle = 2.try_into().ok(), "to the wrong paddle";
        Fact::BidSent { entry, offer, .. } if offer.amount.get() == 5 => (entry.amount, entry.number) = (5, entry.number + 1), "with 60 locked already";
        Fact::BidReleased { entry, total: 60, .. } => entry.amount = 60, "does not match its lock";
        Fact::BidRefused { refusal: refusal @ BidRefusal::NoAmountLeft, .. } => *refusal = BidRefusal::TooLow { min_amount: 51 }, "say Err(NoAmountLeft)";
    }
}

#[tokio::test]
async fn forged_controls_are_found() {
    forgeries! { play_with_controls:
        Fact::BidSent { extras: Some(extras), .. } => extras.tags.clear(), "say Err(NotEligible)";
        Fact::Dedicated { dedication, .. } => dedication.recipient = Some("eve".into()), "Fact(Dedicated";
        fact @ Fact::Displaced { .. } => *fact = NOTHING, "call for [Displaced";
        Fact::Voided { row, .. } => *row = 7, "voids a bid that is not active";
        Fact::Resumed { ends_at, .. } => *ends_at = Some(START + 5999), "resumes with the deadline";
        Fact::Logged(event) if matches!(event.kind, LogKind::AuctionPaused { .. }) => event.actor = None, "call for [Actor]";
        Fact::RoundProlonged { ends_at, .. } => *ends_at = START + 5500, "cuts a round";
        Fact::AuctionEdited { settings, .. } => settings.min_bid = 2, "change under its bidders";
        Fact::Won { amount, .. } => *amount = 50, "not what it won";
        Fact::BidEnded { sale: Some(sale), .. } => sale.dedication.recipient = None, "is not the one that auction";
        Fact::BidEnded { ending: Ending { reason: Some(reason), .. }, .. } => *reason = RefundReason::Lost, "is not the one that auction";
        fact @ Fact::DifferenceRefunded { .. } => *fact = NOTHING, "call for [DifferenceRefunded";
        Fact::Revoked { refund, .. } => *refund = 50, "not owed for #1";
        Fact::Reversed { entry, .. } => entry.amount += 1, "did not give 31 back";
        Fact::ChargedBack { entry, .. } => entry.amount -= 1, "takes the wrong amount";
        fact @ Fact::VoidingStarted { .. } => *fact = NOTHING, "voids a bid without a cause";
        fact @ Fact::DebtRecovered { .. } => *fact = NOTHING, "call for [DebtRecovered";
    }
}

#[tokio::test]
async fn each_batch_is_held_to_the_rules_of_its_format() {
    let (shards, _) = play();
    let mut journals = decode(&shards);
    for upgraded_at in [0, 3, 6, u64::MAX] {
        let report = audit_in_formats(&journals, None, |at| 1 + u16::from(at >= upgraded_at)).await.unwrap();
        assert!(report.holds(), "{report}");
    }
    let report = audit_in_formats(&journals, None, |at| 1 + u16::from(at < 3)).await.unwrap();
    assert!(report.to_string().contains("it has format 1, after 2"), "{report}");

    let (mut together, auction) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 100);
    [10, 20].into_iter().for_each(|amount| _ = together.offer(OwnedBid::new(auction, "amy", amount)));
    together.settle();
    let report = audit_in_formats(&decode(&together), None, |_| 1).await.unwrap();
    assert!(report.to_string().contains("has two bids at once"), "{report}");

    // A bid that reaches the book on the deadline counts, and extends the round, but not in format 1.
    for fact in journals.iter_mut().flatten().flatten().filter(|fact| **fact == Fact::Time(START + 800)) {
        *fact = Fact::Time(START + 1000);
    }
    assert!(audit(&journals, None).await.unwrap().holds());
    let report = audit_in_formats(&journals, None, |_| 1).await.unwrap();
    assert!(report.to_string().contains("say Err(RoundNotOpen)"), "{report}");
}

#[tokio::test]
async fn a_journal_that_lost_its_end_is_found_but_a_kill_is_no_fault() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 100);
    shards.offer(OwnedBid::new(auction, "amy", 40));
    shards.deliver(1, 0);
    let mut journals = decode(&shards);
    let report = audit(&journals, None).await.unwrap();
    assert_eq!((report.holds(), report.messages_on_their_way, report.totals.locked), (true, 1, 40), "{report}");
    journals[1].pop();
    assert_fault(&journals, "ahead of shard 1").await;
}

#[tokio::test]
async fn the_batches_before_a_break_in_the_chain_are_checked() {
    let directory = tempfile::tempdir().unwrap();
    let store = EmbeddedStore::open(directory.path(), ShardChoice::Exactly(1)).unwrap();
    let (mut tip, mut facts) = (Tip::default(), Vec::new());
    Fact::Time(START).encode(&mut facts);
    let batches = [tip.seal(0, &facts), tip.seal(0, &facts), Tip { position: 2, checksum: 0 }.seal(0, &facts)];
    for (position, batch) in (0..).zip(batches) {
        store.append(0, position, batch).await.unwrap();
    }
    let report = outcry_audit::run(&store, None).await.unwrap();
    assert_eq!((report.holds(), report.batches), (false, 2), "{report}");
    assert!(
        report.to_string().contains("batch 2 of the journal of shard 0 is damaged: it does not follow"),
        "{report}"
    );
}

#[tokio::test]
async fn sound_journals_hold_and_tell_their_story() {
    let (shards, auction) = play();
    let report = audit(&decode(&shards), Some(auction)).await.unwrap();
    assert!(report.to_string().starts_with(include_str!("story.txt")) && report.holds(), "{report}");
    assert_eq!(report.totals, Totals { deposited: 300, withdrawn: 1, available: 224, locked: 0, spent: 75, debt: 0 });

    let unknown = audit(&decode(&shards), Some(Id::default())).await.unwrap_err();
    assert!(unknown.to_string().contains("no auction 000000000000000000000000"));
}
