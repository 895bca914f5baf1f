//! Ledger entries in bulk: packed into one buffer, and grouped into tiles.
//!
//! A write for each user would cost a store more than the bid that caused it, and a list that users share without a
//! bound would make each of them read what the others do. A tile lies between: a fixed range of entry numbers of a
//! fixed range of wallets. Many entries of a step fall into each, and none can outgrow its size.

use std::ops::Range;

use outcry_types::{AuctionId, Ending, EntryKind, LedgerEntry, Millis, Sale};
use serde::{Deserialize, Serialize};

use crate::Owner;

/// Entries of one shard.
#[derive(Debug, Clone, Default)]
pub struct Entries {
    base: Base,
    /// For each entry, the user id and then its [`Row`].
    bytes: Vec<u8>,
    places: Vec<Place>,
}

/// Where one entry lies in [`Entries`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    number: u64,
    wallet: u32,
    start: u32,
    user_bytes: u16,
    row_bytes: u16,
}

/// `ENTRIES` entries each of `WALLETS` wallets. Both count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tile<const WALLETS: u32, const ENTRIES: u64> {
    pub block: u32,
    pub page: u32,
}

impl<const WALLETS: u32, const ENTRIES: u64> Tile<WALLETS, ENTRIES> {
    #[inline]
    pub fn of(wallet: u32, number: u64) -> Self {
        Self { block: wallet / WALLETS, page: ((number - 1) / ENTRIES) as u32 }
    }

    /// Those that hold these entries of the wallet.
    pub fn holding(wallet: u32, numbers: &Range<u64>) -> Vec<Self> {
        let mut tiles: Vec<_> = numbers.clone().map(|number| Self::of(wallet, number)).collect();
        tiles.dedup();
        tiles
    }

    /// Puts each tile's entries together, in the order in which they came.
    pub fn sort(entries: &mut Entries) {
        entries.places.sort_unstable_by_key(|place| {
            let Self { block, page } = Self::of(place.wallet, place.number);
            u128::from(block) << 64 | u128::from(page) << 32 | u128::from(place.start)
        });
    }

    /// The tiles of sorted entries.
    pub fn split(entries: &Entries) -> impl Iterator<Item = (Self, &[Place])> {
        let tile = |place: &Place| Self::of(place.wallet, place.number);
        entries.places.chunk_by(move |one, next| tile(one) == tile(next)).map(move |places| (tile(&places[0]), places))
    }
}

impl Entries {
    /// The memory that they fill.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.places[..])
    }

    #[inline]
    pub fn push(&mut self, entry: &LedgerEntry<&str>) {
        if self.places.is_empty() {
            self.base = Base { time: entry.time, position: entry.position, auction: None };
        }
        self.base.auction = self.base.auction.or(entry.auction);
        let start = self.bytes.len();
        self.bytes.extend_from_slice(entry.user.as_bytes());
        postcard::to_io(&Row::new(entry, &self.base), &mut self.bytes).expect("plain data, written to memory");
        self.places.push(Place {
            number: entry.number,
            wallet: entry.wallet,
            start: start as u32,
            user_bytes: entry.user.len() as u16,
            row_bytes: (self.bytes.len() - start - entry.user.len()).try_into().expect("a few short texts"),
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = LedgerEntry<&str>> {
        self.places.iter().map(|place| self.get(place))
    }

    /// The first entry of each wallet that has it here.
    pub(crate) fn firsts(&self) -> impl Iterator<Item = LedgerEntry<&str>> {
        self.places.iter().filter(|place| place.number == 1).map(|place| self.get(place))
    }

    pub(crate) fn get(&self, place: &Place) -> LedgerEntry<&str> {
        let user = &self.bytes[place.start as usize..][..place.user_bytes.into()];
        let row: Row = postcard::from_bytes(self.row(place)).expect("a row that was pushed");
        row.into_entry(place.wallet, str::from_utf8(user).expect("a user id that was pushed"), &self.base)
    }

    /// Writes entries of one tile as a chunk: the [`Base`], and for each entry the low byte of its wallet, the length
    /// of its [`Row`] in two bytes, and the row.
    pub(crate) fn pack(&self, places: &[Place], chunk: &mut Vec<u8>) {
        postcard::to_io(&self.base, &mut *chunk).expect("plain data, written to memory");
        for place in places {
            let [low, high] = place.row_bytes.to_le_bytes();
            chunk.extend_from_slice(&[place.wallet as u8, low, high]);
            chunk.extend_from_slice(self.row(place));
        }
    }

    /// Gives `take` the owner's entries in a chunk of a tile of at most 256 wallets.
    pub(crate) fn unpack(chunk: &[u8], owner: &Owner, mut take: impl FnMut(LedgerEntry<&str>)) -> postcard::Result<()> {
        let (base, mut rest) = postcard::take_from_bytes::<Base>(chunk)?;
        while let Some((&[wallet, low, high], tail)) = rest.split_first_chunk() {
            let row_bytes = u16::from_le_bytes([low, high]).into();
            let row;
            (row, rest) = tail.split_at_checked(row_bytes).ok_or(postcard::Error::DeserializeUnexpectedEnd)?;
            if wallet == owner.wallet as u8 {
                take(postcard::from_bytes::<Row>(row)?.into_entry(owner.wallet, &owner.user, &base));
            }
        }
        Ok(())
    }

    #[inline]
    fn row(&self, place: &Place) -> &[u8] {
        &self.bytes[place.start as usize + usize::from(place.user_bytes)..][..place.row_bytes.into()]
    }
}

/// What rows are written against: the first time, position and auction among them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Base {
    time: Millis,
    position: u64,
    auction: Option<AuctionId>,
}

#[derive(Serialize, Deserialize)]
struct Row<'a> {
    number: u64,
    kind: EntryKind,
    amount: u64,
    /// A journal's time can step back.
    time_after_base: i64,
    position_after_base: u64,
    auction: RowAuction,
    request_id: Option<&'a str>,
    bid_amount: Option<u64>,
    ending: Option<Ending>,
    sale: Option<Box<Sale>>,
    actor: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
enum RowAuction {
    None,
    Base,
    Other(AuctionId),
}

impl<'a> Row<'a> {
    #[inline]
    fn new(entry: &LedgerEntry<&'a str>, base: &Base) -> Self {
        Self {
            number: entry.number,
            kind: entry.kind,
            amount: entry.amount,
            time_after_base: entry.time.wrapping_sub(base.time).cast_signed(),
            position_after_base: entry.position.wrapping_sub(base.position),
            auction: match entry.auction {
                None => RowAuction::None,
                same if same == base.auction => RowAuction::Base,
                Some(other) => RowAuction::Other(other),
            },
            request_id: entry.request_id,
            bid_amount: entry.bid_amount,
            ending: entry.ending,
            sale: entry.sale.clone(),
            actor: entry.actor,
        }
    }

    fn into_entry(self, wallet: u32, user: &'a str, base: &Base) -> LedgerEntry<&'a str> {
        LedgerEntry {
            wallet,
            user,
            number: self.number,
            kind: self.kind,
            amount: self.amount,
            time: base.time.wrapping_add_signed(self.time_after_base),
            position: base.position.wrapping_add(self.position_after_base),
            auction: match self.auction {
                RowAuction::None => None,
                RowAuction::Base => base.auction,
                RowAuction::Other(other) => Some(other),
            },
            request_id: self.request_id,
            bid_amount: self.bid_amount,
            ending: self.ending,
            sale: self.sale,
            actor: self.actor,
        }
    }
}
