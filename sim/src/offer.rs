//! A bid that owns its text. The engine's tests include this file too.

use outcry_model::{Amount, AuctionId, BidRequest};

#[derive(Debug, Clone)]
pub struct Offer {
    pub auction: AuctionId,
    pub user: String,
    pub amount: u64,
    pub request_id: Option<String>,
    pub round: Option<u32>,
}

impl Offer {
    pub fn request(&self) -> BidRequest<'_> {
        let Self { auction, ref user, amount, ref request_id, round } = *self;
        let amount = Amount::new(amount).expect("a valid amount");
        BidRequest { auction, user, amount, request_id: request_id.as_deref(), round }
    }
}
