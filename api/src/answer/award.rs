//! Awards, and how much of one each reader may see.

use outcry_types::{self as types, Dedication, Gift, Sale};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::field::Id;

/// A gift and who won it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Award {
    /// `<collectionId>-<serial>`, followed by `-<restore id>` if it was decided after a restore. It never changes.
    pub id: String,
    pub auction_id: Id,
    pub collection_id: Id,
    pub round_number: u32,
    pub paddle: u64,
    /// Who paid. Bidders do not see it among an auction's winners, nor does the recipient of an anonymous gift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// What was paid.
    pub amount: u64,
    pub bid_amount: u64,
    pub serial: u32,
    pub time: u64,
    pub revoked: bool,
    /// Whom the gift is for, if not the payer. Bidders do not see this or the next two among an auction's winners.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipient: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Whether the recipient must not learn who paid. Absent if the bid had none of the three.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anonymous: Option<bool>,
}

impl Award {
    pub fn new(award: types::Award, sees_users: bool) -> Self {
        let types::Award { auction, gift, round, paddle, user, amount, sale, revoked } = award;
        let Sale { bid_amount, time, dedication } = sale;
        let dedication = if sees_users { dedication } else { Dedication::default() };
        Self {
            id: Self::id(gift),
            auction_id: Id(auction),
            collection_id: Id(gift.collection),
            round_number: round,
            paddle,
            user_id: sees_users.then_some(user),
            amount,
            bid_amount,
            serial: gift.serial,
            time,
            revoked,
            anonymous: dedication.is_used().then_some(dedication.anonymous == Some(true)),
            recipient: dedication.recipient,
            note: dedication.note,
        }
    }

    /// As a bidder who paid for it or received it sees it.
    pub fn own(award: types::Award, bidder: &str) -> Self {
        let award = Self::new(award, true);
        Self { user_id: award.user_id.filter(|payer| payer == bidder || award.anonymous != Some(true)), ..award }
    }

    pub fn id(Gift { collection, serial, restore }: Gift) -> String {
        match restore {
            0 => format!("{collection}-{serial}"),
            _ => format!("{collection}-{serial}-{restore:08x}"),
        }
    }

    /// The collection and the serial that an id names.
    pub fn parse_id(id: &str) -> Option<(types::CollectionId, u32)> {
        let mut parts = id.split('-');
        Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
    }
}
