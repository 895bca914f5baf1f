//! A bid that owns its text.

use std::num::NonZeroU64;

use outcry_types::{Amount, AuctionId, BidRequest, Extras, Offer};

#[derive(Debug, Clone)]
pub struct OwnedBid {
    pub auction: AuctionId,
    pub user: String,
    pub amount: u64,
    pub request_id: Option<String>,
    pub round: Option<u32>,
    pub paddle: Option<u64>,
    pub by_bidder: bool,
    pub extras: Option<Extras>,
}

impl OwnedBid {
    pub fn new(auction: AuctionId, user: &str, amount: u64) -> Self {
        Self {
            auction,
            user: user.into(),
            amount,
            request_id: None,
            round: None,
            paddle: None,
            by_bidder: false,
            extras: None,
        }
    }

    pub fn with_id(self, request_id: &str) -> Self {
        Self { request_id: Some(request_id.into()), ..self }
    }

    pub fn request(&self) -> BidRequest<'_> {
        let Self { auction, ref user, amount, ref request_id, round, paddle, by_bidder, ref extras } = *self;
        let amount = Amount::new(amount).expect("a valid amount");
        BidRequest {
            auction,
            user,
            request_id: request_id.as_deref(),
            offer: Offer { amount, round, paddle: paddle.and_then(NonZeroU64::new), by_bidder },
            extras: extras.as_ref(),
        }
    }
}
