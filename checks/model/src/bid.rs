//! A bid that owns its text.

use outcry_types::{Amount, AuctionId, BidRequest};

#[derive(Debug, Clone)]
pub struct OwnedBid {
    pub auction: AuctionId,
    pub user: String,
    pub amount: u64,
    pub request_id: Option<String>,
    pub round: Option<u32>,
}

impl OwnedBid {
    pub fn request(&self) -> BidRequest<'_> {
        let Self { auction, ref user, amount, ref request_id, round } = *self;
        let amount = Amount::new(amount).expect("a valid amount");
        BidRequest { auction, user, amount, request_id: request_id.as_deref(), round }
    }
}
