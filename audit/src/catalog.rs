//! One shard's collections and auctions: that supply is not sold twice, and serials have no gaps.

use std::collections::BTreeSet;

use foldhash::HashSet;
use outcry_engine::fact::Receipt;
use outcry_types::{AuctionId, BidRefusal, Collection, CollectionId, Gift, Id, Millis, Settings, ShardId};

use crate::{
    auction::{Auction, Close},
    context::{Broken, Context, Due, require},
    messages::{Message, Notice, SentBid},
    story::Story,
};

#[derive(Default)]
pub struct Catalog {
    supplies: Vec<Supply>,
    auctions: Vec<Auction>,
    request_ids: HashSet<[u8; 16]>,
    /// The revocations that this shard knows of.
    pub revoked: BTreeSet<Gift>,
    /// The id of the latest restore, or 0.
    restore: u32,
    /// How far the time in a new id must be ahead of the clock, for ids to sort by age.
    pub ids_ahead_ms: Millis,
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
        context: &mut Context,
        &Collection { id, total_gifts, .. }: &Collection,
        receipt: Option<Box<Receipt>>,
    ) -> Result<(), Broken> {
        self.check_creation(context, id, self.supplies.len(), receipt)?;
        self.supplies.push(Supply { id, total: total_gifts, sold: 0, latest_auction: None });
        Ok(())
    }

    pub fn add_auction(
        &mut self,
        context: &mut Context,
        (id, number): (AuctionId, u64),
        collection: CollectionId,
        settings: Settings,
        receipt: Option<Box<Receipt>>,
    ) -> Result<(), Broken> {
        self.check_creation(context, id, self.auctions.len(), receipt)?;
        context.use_number(number);
        let Some(supply) = self.supplies.get_mut(collection.index() as usize).filter(|it| it.id == collection) else {
            return Err(Broken(format!("auction {id} sells collection {collection}, which does not exist")));
        };
        let is_busy = supply.latest_auction.replace(self.auctions.len()).is_some_and(|it| self.auctions[it].is_running);
        require!(!is_busy, "auction {id} is the second at once of collection {collection}");
        require!(settings.total_gifts <= supply.total - supply.sold, "auction {id} offers more gifts than are unsold");
        self.auctions.push(Auction::new(context, id, number, collection, settings));
        context.report.auctions += 1;
        Ok(())
    }

    pub fn edit_collection(&mut self, context: &mut Context, new: &Collection) -> Result<(), Broken> {
        let supply = self.supplies.get(new.id.index() as usize).map(|it| (it.id, it.total, it.sold));
        require!(supply == Some((new.id, new.total_gifts, new.sold_gifts)), "an edit changes the supply of {}", new.id);
        context.call_for(Due::Actor);
        Ok(())
    }

    pub fn edit_auction(&mut self, context: &mut Context, index: u32, settings: Settings) -> Result<(), Broken> {
        let (gifts, auction) = (settings.total_gifts, self.at(index)?);
        let (id, supply, is_scheduled) = (auction.id, auction.collection.index() as usize, auction.is_scheduled());
        let owns_supply = settings.implied.collection;
        auction.edit(context, settings)?;
        let supply = &mut self.supplies[supply];
        if is_scheduled && owns_supply {
            supply.total = gifts;
        }
        require!(
            !is_scheduled || gifts <= supply.total - supply.sold,
            "auction {id} offers more gifts than are unsold"
        );
        Ok(())
    }

    pub fn at(&mut self, index: u32) -> Result<&mut Auction, Broken> {
        self.auctions.get_mut(index as usize).ok_or_else(|| Broken(format!("the shard has no auction {index}")))
    }

    pub fn find(&mut self, id: AuctionId) -> Result<&mut Auction, Broken> {
        self.get(id).ok_or_else(|| Broken(format!("there is no auction {id}")))
    }

    pub fn refuse(&mut self, context: &mut Context, home: ShardId, bid: &SentBid, refusal: BidRefusal) {
        let (auction, amount) = (bid.auction, bid.offer.amount.get());
        let right = self.get(auction).map_or(Err(BidRefusal::NotFound), |auction| auction.judge(context, home, bid));
        context.expect(
            right == Err(refusal),
            format_args!("auction {auction} refuses a bid of {amount} as {refusal:?}, but the rules say {right:?}"),
        );
        context.send(home, Message::Refused);
        context.report.refused_bids += 1;
    }

    pub fn close_round(&mut self, context: &mut Context, index: u32, close: Close) -> Result<(), Broken> {
        let supply = self.at(index)?.collection.index() as usize;
        self.auctions[index as usize].close_round(context, close, self.restore, &mut self.supplies[supply].sold)
    }

    pub fn restored(&mut self, id: u32) -> Result<(), Broken> {
        require!(id != 0, "a restore has no id");
        self.restore = id;
        self.auctions.iter_mut().for_each(Auction::call_for_pause);
        Ok(())
    }

    pub fn outage(&mut self, context: &mut Context, started_at: Millis, ended_at: Millis) -> Result<(), Broken> {
        require!(
            started_at <= ended_at && ended_at <= context.now,
            "an outage from {started_at} to {ended_at} is not past"
        );
        let extends = self.auctions.iter_mut().fold(false, |any, it| it.outage(context, started_at, ended_at) | any);
        context.expect(extends, format_args!("the outage from {started_at} to {ended_at} extends no round"));
        Ok(())
    }

    pub fn set_time_back(&mut self, context: &mut Context, by_ms: Millis) {
        self.auctions.iter_mut().for_each(|auction| auction.set_time_back(context, by_ms));
        self.ids_ahead_ms = self.ids_ahead_ms.saturating_add(by_ms);
        context.send_to_all(Message::Notice(Notice::IdsAhead(self.ids_ahead_ms)));
    }

    pub fn into_story(self) -> Option<Story> {
        self.auctions.into_iter().find_map(|auction| auction.story).map(|story| *story)
    }

    fn get(&mut self, id: AuctionId) -> Option<&mut Auction> {
        self.auctions.get_mut(id.index() as usize).filter(|auction| auction.id == id)
    }

    fn check_creation(
        &mut self,
        context: &mut Context,
        id: Id,
        index: usize,
        receipt: Option<Box<Receipt>>,
    ) -> Result<(), Broken> {
        require!(id.index() as usize == index && context.is_home_of(id.slot()), "{id} is created out of its place");
        let is_in_order = id.created() == context.now.saturating_add(self.ids_ahead_ms);
        context.expect(is_in_order, format_args!("{id} does not carry the time of its creation"));
        context.call_for(Due::Actor);
        let is_new = receipt.is_none_or(|receipt| self.request_ids.insert(receipt.request_id));
        context.expect(is_new, format_args!("{id} is created by a request that was applied already"));
        Ok(())
    }
}
