//! The one catalogue of errors: each code, its HTTP status and its message.

use std::borrow::Cow;

use outcry_types::{Failure, Refusal, Shortage};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Why a request failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{}: {message}", code.name())]
pub struct ApiError {
    pub code: Code,
    #[schema(value_type = String)]
    pub message: Cow<'static, str>,
    /// With `bid_too_low`, the least amount that would be taken, or null if none would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_amount: Option<Option<u64>>,
    /// With `bid_too_high`, the most that is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<u64>,
}

/// An error over HTTP, as an RFC 9457 problem document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// Always `about:blank`: `code` tells problems apart.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    pub code: Code,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_amount: Option<Option<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<u64>,
}

macro_rules! catalogue {
    ($($code:ident $name:literal $status:literal $message:literal,)*) => {
        /// The stable name of an error.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Code { $($code),* }

        impl Code {
            /// Every code, at the index `code as usize`.
            pub const ALL: &[Self] = &[$(Self::$code),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$code => $name),* }
            }

            pub const fn status(self) -> u16 {
                match self { $(Self::$code => $status),* }
            }

            /// What is said when there is nothing more particular to say.
            pub const fn message(self) -> &'static str {
                match self { $(Self::$code => $message),* }
            }
        }
    };
}

catalogue! {
    InvalidRequest "invalid_request" 400 "The request is not valid",
    Unauthorized "unauthorized" 401 "A valid token is required",
    Forbidden "forbidden" 403 "This token may not do that",
    NotEligible "not_eligible" 403 "The auction requires a tag that this token does not have",
    NotFound "not_found" 404 "No such route",
    AuctionNotFound "auction_not_found" 404 "Auction not found",
    CollectionNotFound "collection_not_found" 404 "Collection not found",
    BidNotFound "bid_not_found" 404 "Bid not found",
    AwardNotFound "award_not_found" 404 "Award not found",
    MethodNotAllowed "method_not_allowed" 405 "This route does not take that method",
    RequestTimeout "request_timeout" 408 "The request was not sent in time",
    AuctionNotActive "auction_not_active" 409 "Auction is not active",
    AccountFrozen "account_frozen" 409 "The wallet is frozen",
    AuctionPaused "auction_paused" 409 "Auction is paused",
    RoundNotOpen "round_not_open" 409 "Round is not accepting bids",
    AlreadyBid "already_bid" 409 "User has already placed a bid",
    AlreadyWon "already_won" 409 "User has already won in this auction",
    BidClosed "bid_closed" 409 "The bid that this raises is no longer active",
    InsufficientBalance "insufficient_balance" 409 "Insufficient available balance",
    BidTooLow "bid_too_low" 409 "Bid is too low",
    BidTooHigh "bid_too_high" 409 "Bid is too high",
    CollectionBusy "collection_busy" 409 "Collection already has a scheduled or active auction",
    SoldOut "sold_out" 409 "Collection does not have that many unsold gifts",
    BalanceLimit "balance_limit" 409 "Wallet would hold more than 9007199254740991",
    CursorGone "cursor_gone" 410 "The store was restored to a time before this cursor; read from the start",
    TooLarge "too_large" 413 "The request is too large",
    UnsupportedEncoding "unsupported_encoding" 415 "Content-Encoding must be gzip, or absent",
    IdempotencyConflict "idempotency_conflict" 422 "Request id was already used for a different request",
    RateLimited "rate_limited" 429 "Too many requests; try again shortly",
    Internal "internal" 500 "Internal error; the server's log has the cause",
    Unavailable "unavailable" 503 "Nothing was done; try again",
    OutcomeUnknown "outcome_unknown" 504 "It may have been done; repeat with the same request id",
}

impl Code {
    /// This error with a message of its own.
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> ApiError {
        ApiError { code: self, message: message.into(), min_amount: None, max_amount: None }
    }
}

impl ApiError {
    /// An `invalid_request` that names the field.
    pub fn invalid(field: &str, fault: impl std::fmt::Display) -> Self {
        Code::InvalidRequest.because(format!("{field}: {fault}"))
    }

    /// `title` is the HTTP status's own phrase.
    pub fn into_problem(self, title: &str) -> Problem {
        Problem {
            kind: "about:blank".to_owned(),
            title: title.to_owned(),
            status: self.code.status(),
            code: self.code,
            detail: self.message.into_owned(),
            min_amount: self.min_amount,
            max_amount: self.max_amount,
        }
    }
}

impl From<Code> for ApiError {
    fn from(code: Code) -> Self {
        code.because(code.message())
    }
}

impl From<Refusal> for Code {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::AuctionNotFound => Self::AuctionNotFound,
            Refusal::CollectionNotFound => Self::CollectionNotFound,
            Refusal::AuctionNotActive => Self::AuctionNotActive,
            Refusal::RecipientNotAllowed => Self::InvalidRequest,
            Refusal::NotEligible => Self::NotEligible,
            Refusal::AccountFrozen => Self::AccountFrozen,
            Refusal::AuctionPaused => Self::AuctionPaused,
            Refusal::RoundNotOpen => Self::RoundNotOpen,
            Refusal::AlreadyBid => Self::AlreadyBid,
            Refusal::AlreadyWon => Self::AlreadyWon,
            Refusal::BidClosed => Self::BidClosed,
            Refusal::BidTooLow { .. } => Self::BidTooLow,
            Refusal::BidTooHigh { .. } => Self::BidTooHigh,
            Refusal::InsufficientBalance => Self::InsufficientBalance,
            Refusal::CollectionBusy => Self::CollectionBusy,
            Refusal::SoldOut => Self::SoldOut,
            Refusal::BalanceLimit => Self::BalanceLimit,
            Refusal::IdempotencyConflict => Self::IdempotencyConflict,
            Refusal::AwardNotFound => Self::AwardNotFound,
            Refusal::CursorGone => Self::CursorGone,
            Refusal::Unavailable | Refusal::NoRoom(_) => Self::Unavailable,
            Refusal::OutcomeUnknown => Self::OutcomeUnknown,
        }
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let error = Self::from(Code::from(refusal));
        match refusal {
            Refusal::BidTooLow { min_amount: None } => Self {
                min_amount: Some(None),
                ..error.code.because("Bid is too low, and no amount within maxBid would be enough")
            },
            Refusal::BidTooLow { min_amount } => Self { min_amount: Some(min_amount), ..error },
            Refusal::BidTooHigh { max_amount } => Self { max_amount: Some(max_amount), ..error },
            Refusal::RecipientNotAllowed => Self::invalid(
                "recipient",
                "this auction takes no recipient, note or anonymous: allowRecipient is false",
            ),
            Refusal::NoRoom(Shortage::Memory) => error
                .code
                .because("The server is near its memory limit, and takes no new wallet, collection or auction"),
            Refusal::NoRoom(Shortage::Disk) => {
                error.code.because("The server's disk is nearly full, so it takes no new wallet, collection or auction")
            }
            _ => error,
        }
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Invalid(message) => Code::InvalidRequest.because(message),
            Failure::Internal => Code::Internal.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_is_written_as_its_name() {
        for (index, &code) in Code::ALL.iter().enumerate() {
            assert_eq!(serde_json::to_value(code).unwrap(), code.name());
            assert_eq!(code as usize, index);
        }
    }

    #[test]
    fn a_low_bid_learns_the_least_amount() {
        let problem = ApiError::from(Refusal::BidTooLow { min_amount: Some(7) }).into_problem("Conflict");
        assert_eq!((problem.status, problem.code, problem.min_amount), (409, Code::BidTooLow, Some(Some(7))));
    }
}
