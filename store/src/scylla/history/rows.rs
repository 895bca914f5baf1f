//! Ledger entries and awards as columns that a person can read.

use outcry_types::{Award, Dedication, Ending, EntryKind, Gift, Id, LedgerEntry, RefundReason, Sale};
use scylla::value::{CqlTimestamp, MaybeUnset};

pub const ENTRY_COLUMNS: &str = "user_id, number, kind, amount, time, journal_position, auction_id, request_id, \
                                 bid_amount, paddle, round, auction_version, collection_id, serial, restore, reason, \
                                 actor, sale";
pub const AWARD_COLUMNS: &str = "auction_id, serial, collection_id, round, paddle, user_id, amount, \
                                 bid_amount, time, recipient, note, anonymous, restore";

const KINDS: [EntryKind; 8] = {
    use EntryKind::*;
    [Deposit, Withdrawal, Lock, Release, Capture, Refund, Chargeback, Reversal]
};

/// An entry as it is written. A null would leave a tombstone, so what is absent is left unset.
#[derive(scylla::SerializeRow)]
#[scylla(flavor = "enforce_order", skip_name_checks)]
pub struct NewEntry<'a> {
    shard: i32,
    block: i32,
    page: i32,
    user_id: &'a str,
    number: i64,
    kind: &'static str,
    amount: i64,
    time: CqlTimestamp,
    journal_position: i64,
    auction_id: MaybeUnset<String>,
    request_id: MaybeUnset<&'a str>,
    bid_amount: MaybeUnset<i64>,
    paddle: MaybeUnset<i64>,
    round: MaybeUnset<i32>,
    auction_version: MaybeUnset<i64>,
    collection_id: MaybeUnset<String>,
    serial: MaybeUnset<i32>,
    restore: MaybeUnset<i64>,
    reason: MaybeUnset<&'static str>,
    actor: MaybeUnset<&'a str>,
    /// In Outcry's own encoding. People find it in the tables of awards.
    sale: MaybeUnset<Vec<u8>>,
}

#[derive(scylla::DeserializeRow)]
pub struct EntryRow {
    user_id: String,
    number: i64,
    kind: String,
    amount: i64,
    time: CqlTimestamp,
    journal_position: i64,
    auction_id: Option<String>,
    request_id: Option<String>,
    bid_amount: Option<i64>,
    paddle: Option<i64>,
    round: Option<i32>,
    auction_version: Option<i64>,
    collection_id: Option<String>,
    serial: Option<i32>,
    restore: Option<i64>,
    reason: Option<String>,
    actor: Option<String>,
    sale: Option<Vec<u8>>,
}

/// An award as it is written, after the columns that only its table has.
#[derive(scylla::SerializeRow)]
pub struct AwardColumns<'a> {
    auction_id: String,
    serial: i32,
    collection_id: String,
    round: i32,
    paddle: i64,
    user_id: &'a str,
    amount: i64,
    bid_amount: i64,
    time: CqlTimestamp,
    recipient: MaybeUnset<&'a str>,
    note: MaybeUnset<&'a str>,
    anonymous: MaybeUnset<bool>,
    restore: MaybeUnset<i64>,
}

#[derive(scylla::SerializeRow)]
pub struct NewWinner<'a> {
    pub bucket: i32,
    #[scylla(flatten)]
    pub award: AwardColumns<'a>,
}

#[derive(scylla::SerializeRow)]
pub struct NewAward<'a> {
    pub shard: i32,
    pub bucket: i64,
    pub number: i64,
    #[scylla(flatten)]
    pub award: AwardColumns<'a>,
}

#[derive(scylla::DeserializeRow)]
pub struct AwardRow {
    /// A paid award's number. A winner has none, and repeats its paddle here.
    pub number: i64,
    auction_id: String,
    serial: i32,
    collection_id: String,
    round: i32,
    paddle: i64,
    user_id: String,
    amount: i64,
    bid_amount: i64,
    time: CqlTimestamp,
    recipient: Option<String>,
    note: Option<String>,
    anonymous: Option<bool>,
    restore: Option<i64>,
}

impl<'a> NewEntry<'a> {
    pub fn of([shard, block, page]: [i32; 3], entry: LedgerEntry<&'a str>) -> Self {
        let (ending, gift) = (entry.ending, entry.ending.and_then(|ending| ending.gift));
        Self {
            shard,
            block,
            page,
            user_id: entry.user,
            number: entry.number.cast_signed(),
            kind: kind_name(entry.kind),
            amount: entry.amount.cast_signed(),
            time: CqlTimestamp(entry.time.cast_signed()),
            journal_position: entry.position.cast_signed(),
            auction_id: MaybeUnset::from_option(entry.auction.map(|auction| auction.to_string())),
            request_id: MaybeUnset::from_option(entry.request_id),
            bid_amount: MaybeUnset::from_option(entry.bid_amount.map(u64::cast_signed)),
            paddle: MaybeUnset::from_option(ending.map(|ending| ending.paddle.cast_signed())),
            round: MaybeUnset::from_option(ending.map(|ending| ending.round.cast_signed())),
            auction_version: MaybeUnset::from_option(ending.map(|ending| ending.version.cast_signed())),
            collection_id: MaybeUnset::from_option(gift.map(|gift| gift.collection.to_string())),
            serial: MaybeUnset::from_option(gift.map(|gift| gift.serial.cast_signed())),
            restore: MaybeUnset::from_option(gift.and_then(restore)),
            reason: MaybeUnset::from_option(entry.reason().map(reason_name)),
            actor: MaybeUnset::from_option(entry.actor),
            sale: MaybeUnset::from_option(entry.sale.map(|sale| postcard::to_stdvec(&sale).expect("plain data"))),
        }
    }
}

impl EntryRow {
    /// `None` if the row is not one that Outcry wrote.
    pub fn entry(self, wallet: u32) -> Option<LedgerEntry> {
        let gift = match self.collection_id {
            Some(collection) => Some(gift(&collection, self.serial?, self.restore)?),
            None => None,
        };
        let ending = match self.paddle {
            Some(paddle) => Some(Ending {
                paddle: paddle.cast_unsigned(),
                round: self.round?.cast_unsigned(),
                version: self.auction_version?.cast_unsigned(),
                gift,
                reason: RefundReason::ALL.into_iter().find(|&it| Some(reason_name(it)) == self.reason.as_deref()),
            }),
            None => None,
        };
        Some(LedgerEntry {
            wallet,
            user: self.user_id,
            number: self.number.cast_unsigned(),
            kind: KINDS.into_iter().find(|kind| kind_name(*kind) == self.kind)?,
            amount: self.amount.cast_unsigned(),
            time: self.time.0.cast_unsigned(),
            position: self.journal_position.cast_unsigned(),
            auction: self.auction_id.as_deref().map(str::parse::<Id>).transpose().ok()?,
            request_id: self.request_id,
            bid_amount: self.bid_amount.map(i64::cast_unsigned),
            ending,
            sale: self.sale.as_deref().map(postcard::from_bytes).transpose().ok()?,
            actor: self.actor,
        })
    }
}

impl<'a> AwardColumns<'a> {
    pub fn of(award: &'a Award) -> Self {
        let Sale { bid_amount, time, dedication } = &award.sale;
        Self {
            auction_id: award.auction.to_string(),
            serial: award.gift.serial.cast_signed(),
            collection_id: award.gift.collection.to_string(),
            round: award.round.cast_signed(),
            paddle: award.paddle.cast_signed(),
            user_id: &award.user,
            amount: award.amount.cast_signed(),
            bid_amount: bid_amount.cast_signed(),
            time: CqlTimestamp(time.cast_signed()),
            recipient: MaybeUnset::from_option(dedication.recipient.as_deref()),
            note: MaybeUnset::from_option(dedication.note.as_deref()),
            anonymous: MaybeUnset::from_option(dedication.anonymous),
            restore: MaybeUnset::from_option(restore(award.gift)),
        }
    }
}

impl AwardRow {
    /// `None` if the row is not one that Outcry wrote.
    pub fn award(self) -> Option<Award> {
        let dedication = Dedication { recipient: self.recipient, note: self.note, anonymous: self.anonymous };
        Some(Award {
            auction: self.auction_id.parse().ok()?,
            gift: gift(&self.collection_id, self.serial, self.restore)?,
            round: self.round.cast_unsigned(),
            paddle: self.paddle.cast_unsigned(),
            user: self.user_id,
            amount: self.amount.cast_unsigned(),
            sale: Sale { bid_amount: self.bid_amount.cast_unsigned(), time: self.time.0.cast_unsigned(), dedication },
            revoked: false,
        })
    }
}

fn gift(collection: &str, serial: i32, restore: Option<i64>) -> Option<Gift> {
    let restore = restore.unwrap_or(0).try_into().ok()?;
    Some(Gift { collection: collection.parse().ok()?, serial: serial.cast_unsigned(), restore })
}

fn restore(gift: Gift) -> Option<i64> {
    (gift.restore != 0).then_some(gift.restore.into())
}

fn kind_name(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::Deposit => "deposit",
        EntryKind::Withdrawal => "withdrawal",
        EntryKind::Lock => "lock",
        EntryKind::Release => "release",
        EntryKind::Capture => "capture",
        EntryKind::Refund => "refund",
        EntryKind::Chargeback => "chargeback",
        EntryKind::Reversal => "reversal",
    }
}

fn reason_name(reason: RefundReason) -> &'static str {
    match reason {
        RefundReason::Lost => "lost",
        RefundReason::Outbid => "outbid",
        RefundReason::Cancelled => "cancelled",
        RefundReason::Voided => "voided",
        RefundReason::PriceDifference => "price_difference",
    }
}
