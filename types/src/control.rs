//! What operators ask of shards.

use crate::{Amount, Millis, NewAuction};

crate::wire_types! {
    /// Who acts, and why. Bidders see neither.
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    pub struct Actor {
        /// The token's `sub`.
        pub id: String,
        pub reason: Option<String>,
    }

    pub struct Chargeback {
        pub user: String,
        pub amount: Amount,
        pub request_id: String,
    }

    /// `None` leaves a field as it is.
    #[derive(Default)]
    pub struct CollectionEdit {
        pub name: Option<String>,
        pub image_url: Option<Option<String>>,
        pub description: Option<Option<String>>,
    }

    #[derive(Default)]
    pub struct AuctionEdit {
        /// The settings to take from `values`. One that is absent there returns to its default.
        pub settings: Vec<Setting>,
        pub values: NewAuction,
        /// A later deadline for the open round.
        pub round_end: Option<Millis>,
    }
}

macro_rules! settings {
    ($($setting:ident $name:literal $field:ident,)*) => {
        crate::wire_types! {
            /// A field of [`NewAuction`] that an edit may name.
            #[derive(Copy)]
            pub enum Setting { $($setting),* }
        }

        impl Setting {
            pub const ALL: &[Self] = &[$(Self::$setting),*];

            /// As the public API spells it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$setting => $name),* }
            }

            pub fn copy(self, from: &NewAuction, to: &mut NewAuction) {
                // A new field does not compile until it is listed, here or below.
                let NewAuction { $($field,)* collection: _, replace_active: _, request_id: _ } = from;
                match self { $(Self::$setting => $field.clone_into(&mut to.$field)),* }
            }
        }
    };
}

settings! {
    Name "name" name,
    Description "description" description,
    Mode "mode" mode,
    TotalGifts "totalGifts" total_gifts,
    TotalRounds "totalRounds" total_rounds,
    GiftsPerRound "giftsPerRound" gifts_per_round,
    RoundDurationMs "roundDurationMs" round_duration_ms,
    Rounds "rounds" rounds,
    StartsAt "startsAt" starts_at,
    MinBid "minBid" min_bid,
    MaxBid "maxBid" max_bid,
    MinRaise "minRaise" min_raise,
    Extension "extension" extension,
    RefundOutbid "refundOutbid" refund_outbid,
    MaxWinsPerUser "maxWinsPerUser" max_wins_per_user,
    Ties "ties" ties,
    OutageGraceMs "outageGraceMs" outage_grace_ms,
    Public "public" public,
    RequiredTag "requiredTag" required_tag,
    Pricing "pricing" pricing,
    AllowRecipient "allowRecipient" allow_recipient,
}

impl From<&str> for Actor {
    fn from(id: &str) -> Self {
        Self { id: id.into(), reason: None }
    }
}
