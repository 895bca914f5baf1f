//! The bodies of HTTP requests.

mod bid;
mod catalog;
mod control;

pub use bid::*;
pub use catalog::*;
pub use control::*;
use outcry_types as types;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{ApiError, Code, field::*, json, limits};

/// A deposit or a withdrawal.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPayment<'a> {
    pub amount: Amount,
    /// Required, here or as the `Idempotency-Key` header.
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
}

/// One deposit of a batch.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewDeposit<'a> {
    #[serde(borrow)]
    pub user_id: UserId<'a>,
    pub amount: Amount,
    /// Required, unless the batch has an `Idempotency-Key` header.
    #[serde(borrow)]
    pub request_id: Option<RequestId<'a>>,
}

/// A batch whose items are still unread, so that a bad one fails alone.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch<'a> {
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// Many requests in one.
#[derive(ToSchema)]
#[schema(as = Batch)]
#[serde(deny_unknown_fields)]
pub struct BatchOf<T> {
    #[schema(max_items = 10_000)]
    pub items: Vec<T>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SequenceKey {
    pub entity_type: EntityType,
    pub uuid: Uuid,
}

/// The request id, whether it came in the body or as the `Idempotency-Key` header.
pub fn request_id<'a>(in_body: &'a Option<RequestId<'_>>, key: Option<&'a str>) -> Result<Option<&'a str>, ApiError> {
    match (in_body, key) {
        (Some(id), Some(key)) if id.0 != key => Err(ApiError::invalid("requestId", "differs from Idempotency-Key")),
        (Some(id), _) => Ok(Some(&id.0)),
        (None, key) => Ok(key),
    }
}

impl<'a> Batch<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, ApiError> {
        let batch: Self = json::read_body(body)?;
        if batch.items.len() > limits::BATCH_ITEMS {
            return Err(Code::TooLarge.because(format!("items: a batch holds at most {}", limits::BATCH_ITEMS)));
        }
        Ok(batch)
    }

    pub fn items<T: Deserialize<'a>>(&self) -> impl ExactSizeIterator<Item = Result<T, ApiError>> {
        self.items.iter().map(|item| json::read(item.get(), "item"))
    }
}

impl From<SequenceKey> for types::SequenceKey {
    fn from(key: SequenceKey) -> Self {
        Self { entity_type: key.entity_type.0, uuid: key.uuid.0.into_bytes() }
    }
}
