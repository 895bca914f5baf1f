//! Every auction of the shard, by index: whole while it is recent, and a stub once it has left memory.

use std::ops::{Index, IndexMut, Range};

use outcry_types::{AuctionId, CollectionId, Schedule, Status};
use serde::{Deserialize, Serialize};

use super::Auction;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Shelf(pub Vec<Slot>);

#[derive(Serialize, Deserialize)]
pub(super) enum Slot {
    Held(Box<Auction>),
    Old(Stub),
}

/// Enough to list an auction, to refuse its bids and to find its awards.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stub {
    pub id: AuctionId,
    pub collection: CollectionId,
    #[serde(with = "crate::stored")]
    pub status: Status,
    pub version: u64,
    pub serials: Range<u32>,
    pub listed_rounds: u16,
}

impl Shelf {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn held(&self, index: u32) -> Option<&Auction> {
        if let Slot::Held(auction) = self.0.get(index as usize)? { Some(auction) } else { None }
    }

    pub fn all_held(&mut self) -> impl Iterator<Item = &mut Auction> {
        self.0.iter_mut().filter_map(|slot| if let Slot::Held(auction) = slot { Some(&mut **auction) } else { None })
    }

    pub fn stub(&self, index: u32) -> Stub {
        let auction = match &self.0[index as usize] {
            Slot::Old(stub) => return stub.clone(),
            Slot::Held(auction) => auction,
        };
        let Auction { id, collection, status, version, first_serial, gifts_left, ref settings, .. } = **auction;
        let listed_rounds = if let Schedule::Listed(rounds) = &settings.schedule { rounds.len() as u16 } else { 0 };
        let serials = first_serial..first_serial + settings.total_gifts - gifts_left;
        Stub { id, collection, status, version, serials, listed_rounds }
    }
}

impl Slot {
    #[inline]
    pub fn id(&self) -> AuctionId {
        match self {
            Self::Held(auction) => auction.id,
            Self::Old(stub) => stub.id,
        }
    }
}

impl Index<usize> for Shelf {
    type Output = Auction;

    #[inline]
    fn index(&self, index: usize) -> &Auction {
        self.held(index as u32).expect("an auction in memory")
    }
}

impl IndexMut<usize> for Shelf {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Auction {
        let Slot::Held(auction) = &mut self.0[index] else { panic!("an auction in memory") };
        auction
    }
}
