//! What released formats wrote differently, and how it is lifted to the present one. The rest of the engine never sees
//! an older form.

use outcry_types::*;
use serde::{Deserialize, Serialize};

use super::forms::BaseSettings;
use crate::{
    Fact, Garbled,
    fact::{Entry, Receipt},
    stored,
};

/// The first fact in a batch of journal format 1, and the bytes after it.
pub(crate) fn fact_of_format_1(bytes: &[u8]) -> Result<(Fact<'_>, &[u8]), Garbled> {
    const BID_SENT: u8 = 6;
    const AUCTION_CREATED: u8 = 13;

    #[derive(Deserialize)]
    struct Total(#[serde(with = "stored")] Amount);

    Ok(match bytes {
        [BID_SENT, fields @ ..] => {
            let ((entry, auction, stake, Total(amount), round, request_id), rest) =
                postcard::take_from_bytes::<(Entry<'_>, _, _, _, _, _)>(fields)?;
            (Fact::BidSent { entry, auction, stake, offer: Offer { round, ..amount.into() }, request_id }, rest)
        }
        [AUCTION_CREATED, fields @ ..] => {
            let ((id, number, collection, SettingsWithoutOptions(settings), receipt), rest) =
                postcard::take_from_bytes::<(_, _, _, _, Option<Box<Receipt>>)>(fields)?;
            (Fact::AuctionCreated { id, number, collection, settings: settings.into(), receipt }, rest)
        }
        _ => postcard::take_from_bytes(bytes)?,
    })
}

/// The head of a snapshot of format 2, as the present format would have it. Of its pages, only those of stakes
/// differ: see `Stakes::expect_whole_digests`.
///
/// The types below read the one and write the other: `skip_deserializing` marks what has been added since, and
/// `skip_serializing` what has gone. A table is its number of rows.
pub(crate) fn head_of_format_2(head: &[u8]) -> Result<Vec<u8>, Garbled> {
    type Head = (ShardId, Millis, Vec<Peer>, Wallets, Catalog, Table);
    let (shard, now, peers, wallets, catalog, numbers) = postcard::from_bytes::<Head>(head)?;
    let received: u64 = peers.iter().map(|(_, [_, _, received, _])| received).sum();
    let (forgotten, forgotten_unlisted) = (Vec::<()>::new(), Some((now, received)));
    Ok(postcard::to_stdvec(&(shard, now, peers, (wallets, forgotten, forgotten_unlisted), catalog, numbers))?)
}

type Table = u64;
type Digest = [u8; 16];
type Peer = (Vec<(u64, Vec<Message>, String)>, [u64; 4]);
type Stakes = (Table, Table, u64, bool, bool);
type Round = (u32, Millis, Millis, u32, u32, Option<u64>);
type Settling = (Option<(u32, u32, Vec<(u64, u64, u32)>)>, Vec<u32>, u32);
type Supply = (Id, String, Option<String>, u32, u32, Option<u32>);

#[derive(Serialize, Deserialize)]
struct SettingsWithoutOptions(
    #[serde(deserialize_with = "BaseSettings::deserialize", serialize_with = "stored::serialize")] Settings,
);

#[derive(Serialize, Deserialize)]
struct Wallets {
    accounts: ([Table; 2], [u128; 5]),
    #[serde(skip_deserializing)]
    first_payments: Table,
    payments: Table,
    stakes: Vec<(Id, Stakes)>,
    forgetting: Vec<(Millis, Id)>,
    pending: Vec<Vec<PendingBid>>,
    captures: u64,
}

#[derive(Serialize, Deserialize)]
struct PendingBid {
    bid: (Id, u32, u32, u64, u64),
    #[serde(skip_serializing)]
    _first_half_of_digest: [u8; 8],
    rest: ([u8; 8], Millis),
}

#[derive(Serialize, Deserialize)]
enum Message {
    Bid {
        offer: (Id, u64, Option<u32>),
        #[serde(skip_deserializing)]
        options: Vec<()>,
        bidder: (Option<u32>, bool, u32, u32, u16, u8),
    },
    Accepted(#[serde(with = "stored")] Acceptance),
    Refused(#[serde(with = "stored")] BidRefusal),
    Settle(Id, u32, u64, u32, u64, Option<(Id, u32)>),
    Ended(Id),
}

#[derive(Serialize, Deserialize)]
struct Catalog {
    collections: Vec<Supply>,
    auctions: Vec<Auction>,
    receipts: Vec<(Digest, Digest, Id)>,
    live: Vec<u32>,
    #[serde(skip_serializing)]
    _deadlines: Vec<(Millis, u32)>,
    settling: Vec<u32>,
    #[serde(skip_deserializing)]
    ids_ahead_ms: Millis,
}

#[derive(Serialize, Deserialize)]
struct Auction {
    terms: (Id, u64, Id, SettingsWithoutOptions),
    course: (u8, bool, u64, u64, Round, bool, u32),
    #[serde(skip_deserializing)]
    outages: (u32, Millis),
    results: (Vec<Round>, u32, u32, u64),
    bids: Option<Bids>,
}

#[derive(Serialize, Deserialize)]
struct Bids {
    tables: [Table; 2],
    #[serde(skip_deserializing)]
    reached: Option<()>,
    settlement: (u32, u32, u64, Vec<Settling>, Vec<u64>),
}
