//! The shard's collections and auctions, and how they are created.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use outcry_types::{
    self as types, Actor, AuctionId, Collection, CollectionId, Failure, Id, LogKind, Millis, NewAuction, NewCollection,
    Refusal, Settings, Slot, Status,
};
use serde::{Deserialize, Serialize};

use super::{
    Auction, Bids,
    ageing::Ageing,
    settings,
    shelf::{self, Shelf, Stub},
};
use crate::{Engine, Fact, fact::Receipt, stored, table::Table};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub(super) collections: Vec<Supply>,
    pub(super) auctions: Shelf,
    pub(super) ageing: Ageing,
    /// For each request id that created something, the digest of the request and what it made.
    receipts: BTreeMap<[u8; 16], ([u8; 16], Id)>,
    /// The auctions that have not ended.
    pub(super) live: BTreeSet<u32>,
    /// Each auction under every filter that it passes, so that a page of a list costs no more than its length.
    #[serde(skip)]
    pub(super) lists: BTreeSet<(Option<CollectionId>, Option<Status>, u32)>,
    /// When each scheduled auction starts.
    #[serde(skip)]
    pub(super) starts: BTreeSet<(Millis, u32)>,
    /// When each open round ends, until the caller has taken it as due.
    #[serde(skip)]
    pub(super) ends: BTreeSet<(Millis, u32)>,
    /// The auctions with something to settle, in the order in which they get their turn.
    pub(super) settling: VecDeque<u32>,
    /// The revoked awards of all shards, by collection and serial; for this shard's own, whether the price went back.
    pub(super) revoked: BTreeMap<(CollectionId, u32), bool>,
    /// The id of the store's latest restore; 0 if it has had none.
    pub(super) restore: u32,
    /// How far the time in new ids is ahead of the clock, which was set back by that much.
    pub ids_ahead_ms: Millis,
    /// The auctions whose version has moved since the last tick, and a bit for each auction that says so.
    #[serde(skip)]
    changed: (Vec<u32>, Vec<bool>),
    /// The auctions whose deadline has moved since the caller last asked.
    #[serde(skip)]
    pub(super) moved_deadlines: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Supply {
    #[serde(with = "stored")]
    pub collection: Collection,
    latest_auction: Option<u32>,
    /// The serials that were won before the latest restore, in runs: the last of each, and its [`Catalog::restore`].
    pub former_restores: Vec<(u32, u32)>,
}

/// Request ids of collections and of auctions are kept apart.
const COLLECTION_SCOPE: u64 = 1;
const AUCTION_SCOPE: u64 = 2;

impl Engine {
    pub fn create_collection(
        &mut self,
        slot: Slot,
        new: &NewCollection,
        actor: &Actor,
    ) -> Result<CollectionId, Failure> {
        let receipt = receipt(COLLECTION_SCOPE, new.request_id.as_deref(), || stored::collection_request(new));
        if let Some(first) = self.catalog.made_by(receipt.as_deref())? {
            return Ok(first);
        }
        settings::check_gifts("totalGifts", new.total_gifts.into())?;
        self.check_room()?;
        Ok(self.add_collection(slot, new.clone(), receipt, actor))
    }

    /// A new auction takes its display number from `draw`; `None` if that has none, and then nothing was done.
    pub fn create_auction(
        &mut self,
        slot: Slot,
        new: &NewAuction,
        actor: &Actor,
        draw: impl FnOnce() -> Option<u64>,
    ) -> Result<Option<AuctionId>, Failure> {
        let receipt = receipt(AUCTION_SCOPE, new.request_id.as_deref(), || stored::auction_request(new));
        if let Some(first) = self.catalog.made_by(receipt.as_deref())? {
            return Ok(Some(first));
        }
        let (mut settings, running) = self.plan(new)?;
        let Some(number) = draw() else { return Ok(None) };

        if let Some(auction) = running {
            self.cancel(auction, actor)?;
        }
        if settings.name.is_empty() {
            settings.name = format!("Auction {number}");
        }
        let collection = new.collection.unwrap_or_else(|| {
            let (name, total_gifts) = (settings.name.clone(), settings.total_gifts);
            let own = NewCollection { name, total_gifts, image_url: None, description: None, request_id: None };
            self.add_collection(slot, own, None, actor)
        });
        let id = Id::auction(self.id_time(), self.catalog.auctions.len() as u32, collection.slot());
        self.record(Fact::AuctionCreated { id, number, collection, settings: Box::new(settings), receipt });
        self.log(Some(actor), LogKind::AuctionCreated { auction: id, collection });
        self.start_if_due(id.index());
        Ok(Some(id))
    }

    /// The auction that [`Self::create_auction`] would make, before its start, and with zeros for what it would draw.
    pub fn preview_auction(&self, new: &NewAuction) -> Result<types::Auction, Failure> {
        let collection = new.collection.unwrap_or_default();
        Ok(Auction::new(Id::default(), 0, collection, self.plan(new)?.0, 1).view())
    }

    pub fn collection(&self, id: CollectionId) -> Result<&Collection, Refusal> {
        let found = self.catalog.collections.get(id.index() as usize).map(|supply| &supply.collection);
        found.filter(|collection| collection.id == id).ok_or(Refusal::CollectionNotFound)
    }

    /// By id.
    pub fn collections(&self, after: Option<CollectionId>) -> impl Iterator<Item = &Collection> {
        let all = &self.catalog.collections;
        all[all.partition_point(|supply| Some(supply.collection.id) <= after)..].iter().map(|it| &it.collection)
    }

    /// The auctions that changed since the last call.
    pub fn take_changed(&mut self) -> Vec<AuctionId> {
        let Catalog { changed: (changed, flags), auctions, .. } = &mut self.catalog;
        changed.iter().for_each(|&index| flags[index as usize] = false);
        changed.drain(..).map(|index| auctions.0[index as usize].id()).collect()
    }

    /// A new auction's settings, and the running one that it replaces.
    fn plan(&self, new: &NewAuction) -> Result<(Settings, Option<AuctionId>), Failure> {
        settings::check(new, self.now)?;
        let collection = new.collection.map(|id| self.collection(id)).transpose()?;
        let latest = collection.and_then(|it| self.catalog.collections[it.id.index() as usize].latest_auction);
        let running = latest.and_then(|index| self.catalog.auctions.held(index)).filter(|auction| auction.is_running());
        if running.is_some() && !new.replace_active {
            return Err(Refusal::CollectionBusy.into());
        }
        let settings = settings::resolve(new, collection, self.now)?;
        self.check_room()?;
        Ok((settings, running.map(|auction| auction.id)))
    }

    fn add_collection(
        &mut self,
        slot: Slot,
        NewCollection { name, total_gifts, image_url, description, .. }: NewCollection,
        receipt: Option<Box<Receipt>>,
        actor: &Actor,
    ) -> CollectionId {
        let id = Id::collection(self.id_time(), self.catalog.collections.len() as u32, slot);
        let collection = Box::new(Collection { id, name, image_url, description, total_gifts, sold_gifts: 0 });
        self.record(Fact::CollectionCreated { collection, receipt });
        self.log(Some(actor), LogKind::CollectionCreated { collection: id });
        id
    }
}

impl Catalog {
    pub fn collection_created(&mut self, collection: Collection, receipt: Option<Box<Receipt>>) {
        self.keep(receipt, collection.id);
        self.collections.push(Supply { collection, latest_auction: None, former_restores: Vec::new() });
    }

    pub fn auction_created(
        &mut self,
        id: AuctionId,
        number: u64,
        collection: CollectionId,
        settings: Settings,
        receipt: Option<Box<Receipt>>,
    ) {
        self.keep(receipt, id);
        let index = id.index();
        let supply = &mut self.collections[collection.index() as usize];
        supply.latest_auction = Some(index);
        self.live.insert(index);
        let auction = Auction::new(id, number, collection, settings, supply.collection.sold_gifts + 1);
        self.auctions.0.push(shelf::Slot::Held(auction.into()));
        self.changed.1.push(false);
        self.schedule(index);
        self.list(index, None);
        self.change(index);
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.0.is_empty()
    }

    pub(super) fn is_changed(&self, index: u32) -> bool {
        self.changed.1[index as usize]
    }

    pub fn active_bids(&self) -> u64 {
        let all = self.live.iter().filter_map(|&index| self.auctions[index as usize].bids.as_ref());
        all.map(|bids| bids.book.len() as u64).sum()
    }

    pub fn settlements_owed(&self) -> u64 {
        self.settling
            .iter()
            .filter_map(|&index| self.auctions[index as usize].bids.as_ref())
            .map(|bids| bids.owed)
            .sum()
    }

    pub fn tables(&mut self) -> impl Iterator<Item = &mut dyn Table> {
        let all = self.auctions.all_held().filter_map(|auction| auction.bids.as_deref_mut());
        all.flat_map(Bids::tables)
    }

    pub fn reindex(&mut self) {
        self.changed.1 = vec![false; self.auctions.len()];
        self.live.clone().into_iter().for_each(|index| self.schedule(index));
        (0..self.auctions.len() as u32).for_each(|index| self.list(index, None));
        for bids in self.auctions.all_held().filter_map(|auction| auction.bids.as_mut()) {
            bids.dedications.reindex();
            for row in bids.closed_rows..bids.rows.next_row() {
                if bids.is_in_book(row) {
                    bids.book.insert(bids.key(row));
                }
            }
        }
    }

    /// The auction's index, though it may have left memory.
    #[inline]
    pub(super) fn locate(&self, id: AuctionId) -> Result<u32, Refusal> {
        let found = self.auctions.0.get(id.index() as usize).is_some_and(|slot| slot.id() == id);
        found.then(|| id.index()).ok_or(Refusal::AuctionNotFound)
    }

    /// The same for one that is in memory. Any other is noted as wanted.
    pub(super) fn find(&mut self, id: AuctionId) -> Result<u32, Refusal> {
        let index = self.locate(id)?;
        if self.auctions.held(index).is_none() {
            self.ageing.wanted.push((index, self.auctions.stub(index).version));
            return Err(Refusal::Unavailable);
        }
        Ok(index)
    }

    #[inline]
    pub(super) fn at(&mut self, index: u32) -> &mut Auction {
        &mut self.auctions[index as usize]
    }

    /// Lists the auction under its status, and no longer under the one that it had.
    pub(super) fn list(&mut self, index: u32, before: Option<Status>) {
        let Stub { collection, status, .. } = self.auctions.stub(index);
        for collection in [None, Some(collection)] {
            self.lists.remove(&(collection, before, index));
            self.lists.extend([None, Some(status)].map(|status| (collection, status, index)));
        }
    }

    /// Puts the auction's deadline, if it has one, among the starts or the ends.
    pub(super) fn schedule(&mut self, index: u32) {
        let auction = &self.auctions[index as usize];
        let deadlines = if auction.round_open { &mut self.ends } else { &mut self.starts };
        deadlines.extend(auction.deadline().map(|time| (time, index)));
        self.moved_deadlines.insert(index);
    }

    /// The auction, under its next version.
    #[inline]
    pub(super) fn change(&mut self, index: u32) -> &mut Auction {
        if !std::mem::replace(&mut self.changed.1[index as usize], true) {
            self.changed.0.push(index);
        }
        let auction = self.at(index);
        auction.version += 1;
        auction
    }

    fn made_by(&self, receipt: Option<&Receipt>) -> Result<Option<Id>, Refusal> {
        match receipt.and_then(|receipt| Some((receipt, self.receipts.get(&receipt.request_id)?))) {
            Some((receipt, (contents, _))) if receipt.contents != *contents => Err(Refusal::IdempotencyConflict),
            first => Ok(first.map(|(_, (_, id))| *id)),
        }
    }

    fn keep(&mut self, receipt: Option<Box<Receipt>>, id: Id) {
        self.receipts.extend(receipt.map(|receipt| (receipt.request_id, (receipt.contents, id))));
    }
}

fn receipt(scope: u64, request_id: Option<&str>, contents: impl FnOnce() -> Vec<u8>) -> Option<Box<Receipt>> {
    let request_id = stored::digest(scope, request_id?.as_bytes());

    Some(Box::new(Receipt { request_id, contents: stored::digest(scope, &contents()) }))
}
