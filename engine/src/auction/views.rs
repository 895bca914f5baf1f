//! What readers see of an auction. Reading takes `&mut`, because the book sorts itself on demand.

use std::ops::Range;

use outcry_types::{
    self as types, AuctionId, Bid, BidStatus, CollectionId, Mode, Place, PlaceCursor, Refusal, Round, Schedule, Stake,
    Standing, Status, Tick, limits,
};

use super::{Auction, Catalog};
use crate::{Engine, book::Key};

/// How many places a dashboard shows.
const TOP_PLACES: usize = 10;

impl Engine {
    pub fn auction(&mut self, id: AuctionId) -> Result<types::Auction, Refusal> {
        Ok(self.find_auction(id)?.view())
    }

    /// One page of them, by id, either way.
    pub fn auctions(
        &mut self,
        status: Option<Status>,
        collection: Option<CollectionId>,
        after: Option<AuctionId>,
        newest_first: bool,
        limit: usize,
    ) -> Result<Vec<types::Auction>, Refusal> {
        let Catalog { lists, auctions, .. } = &self.catalog;
        let (start, end) = match after {
            None => (0, u32::MAX),
            Some(after) if newest_first => (0, auctions.0.partition_point(|slot| slot.id() < after) as u32),
            Some(after) => (auctions.0.partition_point(|slot| slot.id() <= after) as u32, u32::MAX),
        };
        let mut listed = lists.range((collection, status, start)..(collection, status, end));
        let in_order = std::iter::from_fn(|| if newest_first { listed.next_back() } else { listed.next() });
        let stubs = in_order.take(limit).map(|&(.., index)| auctions.stub(index));
        let page = limits::one_page(stubs, |stub| stub.listed_rounds.into());
        // Each is looked for, so that all that are old are fetched at once.
        let views: Vec<_> = page.iter().map(|stub| self.auction(stub.id)).collect();
        views.into_iter().collect()
    }

    /// The auction in which this serial of the collection was won, and all that auction's serials.
    pub fn auction_of_serial(&self, collection: CollectionId, serial: u32) -> Option<(AuctionId, Range<u32>)> {
        let own = self.catalog.lists.range((Some(collection), None, 0)..=(Some(collection), None, u32::MAX));
        let mut stubs = own.rev().map(|&(.., index)| self.catalog.auctions.stub(index));
        stubs.find(|stub| stub.serials.contains(&serial)).map(|stub| (stub.id, stub.serials))
    }

    /// Those that have not ended, newest first.
    pub fn live_auctions(&mut self) -> impl Iterator<Item = types::Auction> {
        self.catalog.live.iter().rev().map(|&index| self.catalog.auctions[index as usize].view())
    }

    /// The places below `after`, or else from rank `offset + 1`; and where to go on, unless that was all.
    pub fn leaderboard(
        &mut self,
        id: AuctionId,
        after: Option<PlaceCursor>,
        offset: u64,
        limit: usize,
    ) -> Result<(Vec<Place>, Option<PlaceCursor>), Refusal> {
        let Some(bids) = self.find_auction(id)?.bids.as_deref_mut() else { return Ok((Vec::new(), None)) };
        let offset = match after {
            Some(PlaceCursor { amount, order }) => bids.book.rank(Key { amount, order: order.saturating_add(1) }) - 1,
            None => bids.book.len().min(offset as usize),
        };
        let keys: Vec<_> = bids.book.best(offset).take(limit).collect();
        let places = keys.iter().zip(offset as u64 + 1..).map(|(&key, rank)| {
            let bid = &bids.rows[bids.row(key)];
            Place { rank, paddle: bid.paddle.get(), amount: key.amount, user: bids.names.text(bid.name) }
        });
        let last = keys.last().filter(|_| offset + keys.len() < bids.book.len());
        Ok((places.collect(), last.map(|&Key { amount, order }| PlaceCursor { amount, order })))
    }

    pub fn top(&mut self, id: AuctionId) -> Result<Vec<Place>, Refusal> {
        Ok(self.leaderboard(id, None, 0, TOP_PLACES)?.0)
    }

    pub fn closed_rounds(&mut self, id: AuctionId) -> Result<&[Round], Refusal> {
        Ok(&self.find_auction(id)?.closed_rounds)
    }

    /// The serials that have been won in the auction.
    pub fn serials(&self, id: AuctionId) -> Result<Range<u32>, Refusal> {
        Ok(self.catalog.auctions.stub(self.catalog.locate(id)?).serials)
    }

    pub fn last_event(&mut self, id: AuctionId) -> Result<u64, Refusal> {
        Ok(self.find_auction(id)?.events)
    }

    /// A bid as it stands now, from what its wallet's shard knew of it.
    pub fn position(&mut self, Stake { bid, row }: Stake) -> Result<Bid, Refusal> {
        let auction = self.find_auction(bid.auction)?;
        let (version, round) = (auction.version, auction.round.number);
        if bid.status != BidStatus::Active {
            return Ok(Bid { version, ..bid });
        }
        // If the auction ended between the two reads, the wallet's view stands, under its old version.
        let Some((held, bids)) = auction.bids.as_mut().and_then(|bids| Some((*bids.rows.get(row)?, bids))) else {
            return Ok(bid);
        };
        let bid = Bid { amount: held.amount.get(), version, round, ..bid };
        Ok(match held.serial.small() {
            0 if bids.is_in_book(row) => {
                let (rank, order) = (bids.rank(row) as u64, Some(bids.key(row).order));
                let min_amount =
                    auction.min_raise().map(|step| bid.amount + step).filter(|&least| least <= auction.max_amount());
                Bid { rank: Some(rank), order, min_amount, winning: rank <= auction.round.gifts.into(), ..bid }
            }
            0 => Bid { status: BidStatus::Refunded, reason: Some(bids.refund_reason(row)), ..bid },
            serial => {
                let round = auction.round_of(serial);
                Bid { status: BidStatus::Won, serial: Some(serial), round, winning: true, ..bid }
            }
        })
    }

    /// The book at a glance, without its latest bids: see [`Self::take_placed`].
    pub fn tick(&mut self, id: AuctionId) -> Result<Tick, Refusal> {
        let time = self.now;
        let auction = self.find_auction(id)?;
        let ladder = auction.bids.as_mut().map_or_else(Vec::new, |bids| bids.book.at_ranks(Tick::ranks()));
        Ok(Tick {
            auction: id,
            version: auction.version,
            round: auction.round.number,
            ladder: ladder.into_iter().map(|key| auction.standing(key)).collect(),
            active_bids: auction.active_bids(),
            accepted_bids: auction.accepted,
            price_to_win: auction.price_to_win(),
            line: auction.line().map(|key| auction.standing(key)),
            gifts: auction.round.gifts,
            ties: auction.settings.ties,
            min_raise: auction.min_raise(),
            max_amount: auction.max_amount(),
            placed: Vec::new(),
            time,
        })
    }

    /// The auction's latest bids since the last call.
    pub fn take_placed(&mut self, id: AuctionId) -> Vec<types::Placed> {
        let bids = self.find_auction(id).ok().and_then(|auction| auction.bids.as_mut());
        bids.map_or_else(Vec::new, |bids| bids.placed.drain(..).collect())
    }

    fn find_auction(&mut self, id: AuctionId) -> Result<&mut Auction, Refusal> {
        let index = self.catalog.find(id)?;
        Ok(self.catalog.at(index))
    }
}

impl Auction {
    pub(super) fn view(&mut self) -> types::Auction {
        let started = self.round.number > 0;
        types::Auction {
            id: self.id,
            number: self.number,
            collection: self.collection,
            settings: self.settings.clone(),
            status: self.status,
            settling: self.bids.as_ref().is_some_and(|bids| !bids.settling.is_empty()),
            version: self.version,
            round: self.round.number,
            total_rounds: self.total_rounds(),
            round_start: started.then_some(self.round.started_at),
            round_end: started.then_some(self.round.ended_at),
            gifts_this_round: self.round.gifts,
            gifts_left: self.gifts_left,
            active_bids: self.active_bids(),
            accepted_bids: self.accepted,
            price_to_win: self.price_to_win(),
            paused_at: self.paused_at,
            extensions: self.extensions,
            revenue: self.revenue,
            ended_at: self.ended_at,
        }
    }

    pub(super) fn total_rounds(&self) -> u32 {
        match self.settings.schedule {
            Schedule::Uniform { planned_rounds, .. } => planned_rounds.max(self.round.number),
            Schedule::Listed(_) => self.settings.last_round,
        }
    }

    fn standing(&mut self, key: Key) -> Standing {
        let bids = self.bids();
        Standing { amount: key.amount, order: key.order, paddle: bids.rows[bids.row(key)].paddle.get() }
    }

    fn min_raise(&self) -> Option<u64> {
        (self.settings.mode == Mode::CarryOver).then_some(self.settings.min_raise)
    }

    fn active_bids(&self) -> u64 {
        self.bids.as_ref().map_or(0, |bids| bids.book.len() as u64)
    }

    /// The last winning place of the open round, if there is a bid for each of its gifts.
    #[inline]
    pub(super) fn line(&mut self) -> Option<Key> {
        let gifts = self.round_open.then_some(self.round.gifts)?;
        self.bids().book.line(gifts as usize)
    }

    pub(super) fn price_to_win(&mut self) -> Option<u64> {
        let price = self.line().map_or(self.settings.min_bid, |key| key.amount + 1);
        (self.round_open && price <= self.max_amount()).then_some(price)
    }
}
