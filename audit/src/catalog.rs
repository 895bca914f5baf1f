//! One shard's collections and auctions: that supply is not sold twice, and serials have no gaps.

use foldhash::HashSet;
use outcry_engine::{Fact, fact::Receipt};
use outcry_types::{AuctionId, BidRefusal, Collection, CollectionId, Id, Settings, ShardId};

use crate::{
    auction::{Auction, Close},
    desk::{Broken, Desk, Message, SentBid, require},
    story::Story,
};

#[derive(Default)]
pub struct Catalog {
    supplies: Vec<Supply>,
    auctions: Vec<Auction>,
    request_ids: HashSet<[u8; 16]>,
}

struct Supply {
    id: CollectionId,
    total: u32,
    sold: u32,
    latest_auction: Option<usize>,
}

impl Catalog {
    pub fn add_collection(
        &mut self,
        desk: &mut Desk,
        &Collection { id, total_gifts, .. }: &Collection,
        receipt: Option<Box<Receipt>>,
    ) -> Result<(), Broken> {
        self.check_creation(desk, id, self.supplies.len(), receipt)?;
        self.supplies.push(Supply { id, total: total_gifts, sold: 0, latest_auction: None });
        Ok(())
    }

    pub fn add_auction(
        &mut self,
        desk: &mut Desk,
        (id, number): (AuctionId, u64),
        collection: CollectionId,
        settings: Settings,
        receipt: Option<Box<Receipt>>,
    ) -> Result<(), Broken> {
        self.check_creation(desk, id, self.auctions.len(), receipt)?;
        desk.use_number(number);
        let Some(supply) = self.supplies.get_mut(collection.index() as usize).filter(|it| it.id == collection) else {
            return Err(Broken(format!("auction {id} sells collection {collection}, which does not exist")));
        };
        let is_busy = supply.latest_auction.replace(self.auctions.len()).is_some_and(|it| self.auctions[it].is_running);
        require!(!is_busy, "auction {id} is the second at once of collection {collection}");
        require!(settings.total_gifts <= supply.total - supply.sold, "auction {id} offers more gifts than are unsold");
        self.auctions.push(Auction::new(desk, id, number, collection, settings));
        desk.report.auctions += 1;
        Ok(())
    }

    pub fn at(&mut self, index: u32) -> Result<&mut Auction, Broken> {
        self.auctions.get_mut(index as usize).ok_or_else(|| Broken(format!("the shard has no auction {index}")))
    }

    pub fn find(&mut self, id: AuctionId) -> Result<&mut Auction, Broken> {
        self.get(id).ok_or_else(|| Broken(format!("there is no auction {id}")))
    }

    pub fn refuse(&mut self, desk: &mut Desk, home: ShardId, offer: &SentBid, refusal: BidRefusal) {
        let SentBid { auction, amount, .. } = offer;
        let right = self.get(*auction).map_or(Err(BidRefusal::NotFound), |auction| auction.judge(desk, home, offer));
        desk.expect(
            right == Err(refusal),
            format_args!("auction {auction} refuses a bid of {amount} as {refusal:?}, but the rules say {right:?}"),
        );
        desk.send(home, Message::Refused);
        desk.report.refused_bids += 1;
    }

    pub fn close_round(
        &mut self,
        desk: &mut Desk,
        index: u32,
        close: Close,
        due: &mut Vec<Fact<'static>>,
    ) -> Result<(), Broken> {
        let supply = self.at(index)?.collection.index() as usize;
        self.auctions[index as usize].close_round(desk, close, &mut self.supplies[supply].sold, due)
    }

    pub fn into_story(self) -> Option<Story> {
        self.auctions.into_iter().find_map(|auction| auction.story).map(|story| *story)
    }

    fn get(&mut self, id: AuctionId) -> Option<&mut Auction> {
        self.auctions.get_mut(id.index() as usize).filter(|auction| auction.id == id)
    }

    fn check_creation(
        &mut self,
        desk: &mut Desk,
        id: Id,
        index: usize,
        receipt: Option<Box<Receipt>>,
    ) -> Result<(), Broken> {
        require!(id.index() as usize == index && desk.is_home_of(id.slot()), "{id} is created out of its place");
        let is_new = receipt.is_none_or(|receipt| self.request_ids.insert(receipt.request_id));
        desk.expect(is_new, format_args!("{id} is created by a request that was applied already"));
        Ok(())
    }
}
