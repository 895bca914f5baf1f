//! The bodies of an operator's controls. Each takes a `reason`, which only the event log shows.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::field::*;

/// For a control that takes nothing else.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub reason: Option<Reason>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Freeze {
    /// Void the user's active bids too.
    pub void_bids: Option<bool>,
    pub reason: Option<Reason>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Void {
    /// Void only the bid with this paddle, so that a retry cannot hit the user's next.
    pub paddle: Option<Paddle>,
    pub reason: Option<Reason>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revoke {
    /// Give the price back to the payer. False by default.
    pub refund: Option<bool>,
    pub reason: Option<Reason>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewChargeback<'a> {
    pub amount: Amount,
    /// Required, here or as the `Idempotency-Key` header.
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
    pub reason: Option<Reason>,
}
