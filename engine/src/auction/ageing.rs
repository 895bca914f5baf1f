//! Old auctions leave memory, and come back for as long as a call needs them.
//!
//! One is first stored, as a fact that history keeps, and dropped once history has that. A call that then needs it is
//! refused, and the caller fetches what [`Engine::take_wanted`] names and calls again under [`Engine::lend`].

use std::collections::VecDeque;

use outcry_types::Status;
use serde::{Deserialize, Serialize};

use super::{Auction, Catalog, shelf::Slot};
use crate::{Engine, Fact, fact::OldAuction};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ageing {
    /// The ended auctions that have not been stored, oldest first.
    pub ended: VecDeque<u32>,
    /// Those that have, and are still held: each with its version then, and the position of that batch.
    stored: VecDeque<(u32, u64, u64)>,
    #[serde(skip)]
    pub wanted: Vec<(u32, u64)>,
    #[serde(skip)]
    lent: Vec<u32>,
}

impl Engine {
    /// One step towards holding only the `recent` latest of the ended auctions; false if none is due. `position` is
    /// that of the next batch, and history has those before `written`.
    pub fn age_auctions(&mut self, recent: usize, position: u64, written: u64) -> bool {
        let Ageing { ended, stored, .. } = &self.catalog.ageing;
        let may_go =
            |&&(index, _, stored_at): &&(u32, u64, u64)| stored_at < written && !self.catalog.is_changed(index);
        if let Some(&(auction, ..)) = stored.front().filter(may_go) {
            self.record(Fact::AuctionDropped { auction });
        } else if let Some(&index) = ended.front().filter(|_| ended.len() > recent) {
            let auction = Box::new(self.catalog.at(index).to_old());
            self.record(Fact::AuctionStored { auction, position });
        } else {
            return false;
        }
        true
    }

    /// The index and version of each old auction that was needed since the last call.
    pub fn take_wanted(&mut self) -> Vec<(u32, u64)> {
        std::mem::take(&mut self.catalog.ageing.wanted)
    }

    /// Holds these until [`Self::end_loans`].
    pub fn lend(&mut self, auctions: &[OldAuction]) {
        for old in auctions {
            let index = old.id.index();
            let slot = &mut self.catalog.auctions.0[index as usize];
            if matches!(slot, Slot::Old(stub) if stub.version == old.version) {
                *slot = Slot::Held(Auction::from(old.clone()).into());
                self.catalog.ageing.lent.push(index);
            }
        }
    }

    pub fn end_loans(&mut self) {
        std::mem::take(&mut self.catalog.ageing.lent).into_iter().for_each(|index| self.catalog.put_away(index));
    }

    /// Call it before a fact changes an auction that may have ended, so that a replay has the auction too.
    pub(super) fn keep_if_lent(&mut self, index: u32) {
        if let Some(place) = self.catalog.ageing.lent.iter().position(|&lent| lent == index) {
            self.catalog.ageing.lent.swap_remove(place);
            let auction = Box::new(self.catalog.at(index).to_old());
            self.record(Fact::AuctionRecalled { auction });
        }
    }
}

impl Catalog {
    pub fn auction_stored(&mut self, auction: &OldAuction, position: u64) {
        assert_eq!(self.ageing.ended.pop_front(), Some(auction.id.index()), "stored in order");
        self.ageing.stored.push_back((auction.id.index(), auction.version, position));
    }

    pub fn auction_dropped(&mut self, index: u32) {
        let (_, version, _) = self.ageing.stored.pop_front_if(|next| next.0 == index).expect("dropped in order");
        if self.at(index).version == version {
            self.put_away(index);
        } else {
            // It has changed since, and must be stored again.
            self.ageing.ended.push_back(index);
        }
    }

    pub fn auction_recalled(&mut self, auction: OldAuction) {
        let index = auction.id.index();
        self.auctions.0[index as usize] = Slot::Held(Auction::from(auction).into());
        self.ageing.ended.push_back(index);
    }

    fn put_away(&mut self, index: u32) {
        self.auctions.0[index as usize] = Slot::Old(self.auctions.stub(index));
    }
}

impl Auction {
    fn to_old(&self) -> OldAuction {
        OldAuction {
            id: self.id,
            number: self.number,
            collection: self.collection,
            settings: self.settings.clone(),
            cancelled: self.cancelled,
            version: self.version,
            events: self.events,
            round: self.round,
            extensions: self.extensions,
            prolonged_to: self.prolonged_to,
            ended_at: self.ended_at,
            closed_rounds: self.closed_rounds.clone(),
            first_serial: self.first_serial,
            accepted: self.accepted,
        }
    }
}

impl From<OldAuction> for Auction {
    fn from(old: OldAuction) -> Self {
        Self {
            status: if old.cancelled { Status::Cancelled } else { Status::Finished },
            cancelled: old.cancelled,
            version: old.version,
            events: old.events,
            round: old.round,
            extensions: old.extensions,
            prolonged_to: old.prolonged_to,
            ended_at: old.ended_at,
            revenue: old.closed_rounds.iter().map(|round| round.revenue).sum(),
            gifts_left: old.settings.total_gifts
                - old.closed_rounds.iter().map(|round| round.winner_count).sum::<u32>(),
            closed_rounds: old.closed_rounds,
            accepted: old.accepted,
            bids: None,
            ..Self::new(old.id, old.number, old.collection, old.settings, old.first_serial)
        }
    }
}
