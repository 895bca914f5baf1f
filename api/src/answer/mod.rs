//! What the API answers.

mod auction;
mod award;
mod bid;
mod log;
mod wallet;

pub use auction::*;
pub use award::*;
pub use bid::*;
pub use log::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
pub use wallet::*;

use crate::ApiError;

/// A page of a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    pub data: Vec<T>,
    /// Pass it as `cursor` for the next page. Null at the end.
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// On lists that come from history: whether history held all that the list had at the time of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
}

/// Which end of a list comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Oldest,
    Newest,
}

impl std::str::FromStr for Order {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

/// One result for each item of a batch, in order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Results<T> {
    pub results: Vec<Outcome<T>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Outcome<T> {
    Done(T),
    Failed { error: ApiError },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Sequence {
    pub status: SequenceStatus,
    pub entity_type: String,
    pub uuid: String,
    /// In decimal digits.
    pub sequence_number: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SequenceStatus {
    New,
    Existing,
}

/// A demo's new guest bidder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guest {
    pub token: String,
    pub user_id: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DemoNotice {
    pub demo: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    pub status: String,
}

impl<T> From<Result<T, ApiError>> for Outcome<T> {
    fn from(result: Result<T, ApiError>) -> Self {
        result.map_or_else(|error| Self::Failed { error }, Self::Done)
    }
}

/// Declares the public twin of a shared enum, with conversions both ways.
macro_rules! twin {
    ($(#[$attribute:meta])* $name:ident { $($variant:ident),* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        $(#[$attribute])*
        pub enum $name { $($variant),* }

        impl From<outcry_types::$name> for $name {
            fn from(value: outcry_types::$name) -> Self {
                match value { $(outcry_types::$name::$variant => Self::$variant),* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                Self::deserialize(serde::de::value::StrDeserializer::new(name))
            }
        }

        impl From<$name> for outcry_types::$name {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => Self::$variant),* }
            }
        }
    };
}

twin!(
    #[serde(rename_all = "snake_case")]
    Mode { CarryOver, SingleBid }
);
twin!(
    #[serde(rename_all = "snake_case")]
    Ties { FirstToEnter, FirstToReach }
);
twin!(
    #[serde(rename_all = "snake_case")]
    ExtensionReason { Bid, Outage, Operator }
);
twin!(
    #[serde(rename_all = "snake_case")]
    Status { Scheduled, Active, Finalizing, Finished, Cancelled }
);
twin!(
    #[serde(rename_all = "snake_case")]
    BidStatus { Active, Won, Refunded }
);
twin!(
    #[serde(rename_all = "UPPERCASE")]
    EntryKind { Deposit, Withdrawal, Lock, Release, Capture, Refund, Chargeback, Reversal }
);
twin!(
    #[serde(rename_all = "snake_case")]
    RefundReason { Lost, Outbid, Cancelled, Voided, PriceDifference }
);
twin!(
    #[serde(rename_all = "snake_case")]
    Pricing { PayAsBid, Uniform }
);
twin!(
    #[serde(rename_all = "snake_case")]
    LogType {
        Outbid,
        Won,
        RoundClosed,
        AuctionStarted,
        AuctionFinished,
        AuctionCreated,
        AuctionEdited,
        AuctionPaused,
        AuctionResumed,
        AuctionCancelled,
        CollectionCreated,
        CollectionEdited,
        UserFrozen,
        UserUnfrozen,
        BidVoided,
        Chargeback,
        AwardRevoked
    }
);
