//! Bids in bulk, with no allocation for each.

use outcry_types::{Accepted, AuctionId, BidRequest, DeclinedBid, Extras, Offer, Refusal, limits, wire_types};

wire_types! {
    /// Up to `limits::BATCH_ITEMS` bids whose users share a shard. Their texts lie end to end in one string.
    #[derive(Default)]
    pub struct Bids {
        items: Vec<Item>,
        text: String,
        /// For the bids that have any, by index.
        extras: Vec<(u32, Extras)>,
    }

    #[derive(Copy)]
    struct Item {
        auction: AuctionId,
        offer: Offer,
        text_start: u32,
        user_bytes: u8,
        request_id_bytes: u8,
    }

    /// The answer to bid `index` of request `request`. One request's verdicts may come in any order and many frames.
    #[derive(Copy)]
    pub struct Verdict {
        pub request: u64,
        pub index: u32,
        pub outcome: Result<Accepted, Refusal>,
        /// Whether the bid left facts in the journals.
        pub is_stored: bool,
    }

    /// In place of a verdict. The router gets that from the auction's shard, by `query::RankRefusals`.
    pub struct Declined {
        pub request: u64,
        pub index: u32,
        pub bid: DeclinedBid,
    }
}

impl Bids {
    pub fn with_capacity(bids: usize) -> Self {
        /// A Telegram id and a UUID.
        const USUAL_TEXT_BYTES: usize = 48;
        Self {
            items: Vec::with_capacity(bids),
            text: String::with_capacity(bids * USUAL_TEXT_BYTES),
            extras: Vec::new(),
        }
    }

    /// Adds a bid whose ids are within their limits.
    #[inline]
    pub fn push(&mut self, bid: BidRequest<'_>) {
        let request_id = bid.request_id.unwrap_or_default();
        if let Some(extras) = bid.extras {
            self.extras.push((self.items.len() as u32, extras.clone()));
        }
        self.items.push(Item {
            auction: bid.auction,
            offer: bid.offer,
            text_start: self.text.len() as u32,
            user_bytes: bid.user.len().try_into().expect("a checked user id"),
            request_id_bytes: request_id.len().try_into().expect("a checked request id"),
        });
        self.text.push_str(bid.user);
        self.text.push_str(request_id);
    }

    /// The bid at `index`; `None` past the end, or if a faulty peer sent an item that points outside the text.
    #[inline]
    pub fn get(&self, index: usize) -> Option<BidRequest<'_>> {
        let item = self.items.get(index)?;
        let (user, rest) = self.text.get(item.text_start as usize..)?.split_at_checked(item.user_bytes.into())?;
        let request_id = Some(rest.get(..item.request_id_bytes.into())?).filter(|id| !id.is_empty());
        let place = self.extras.binary_search_by_key(&index, |&(index, _)| index as usize);
        let extras = place.ok().map(|place| &self.extras[place].1);
        Some(BidRequest { auction: item.auction, user, request_id, offer: item.offer, extras })
    }

    pub fn iter(&self) -> impl Iterator<Item = BidRequest<'_>> + Clone {
        (0..self.len()).map_while(|index| self.get(index))
    }

    /// The auction of each run of bids that share one.
    pub fn auctions(&self) -> impl Iterator<Item = AuctionId> {
        self.items.chunk_by(|one, next| one.auction == next.auction).map(|run| run[0].auction)
    }

    /// Whether so many more bids of any kind would fit. One with extras can take the room of three.
    #[inline]
    pub fn has_room_for(&self, bids: usize) -> bool {
        self.items.len() + self.extras.len() * 2 + bids * 3 <= limits::BATCH_ITEMS + 2
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}
