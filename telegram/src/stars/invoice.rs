//! Invoices, and the last check before one is paid.

use std::time::Duration;

use frankenstein::{
    methods::{AnswerPreCheckoutQueryParams, CreateInvoiceLinkParams},
    payments::LabeledPrice,
};
use serde::Deserialize;
use tokio::time::timeout;

use super::Stars;
use crate::{
    bot::Failure,
    retry::persist,
    texts::{Language, Objection},
    user::{User, UserId},
};

const CURRENCY: &str = "XTR";
const PAYLOAD_PREFIX: &str = "outcry:";
/// After this, Telegram has called the payment off.
const CHECKOUT_LIMIT: Duration = Duration::from_secs(10);
/// The rest of the limit is for the update's way here, and the answer's way back.
const WALLET_LIMIT: Duration = Duration::from_secs(4);

/// Who is to pay how many stars. It travels as the invoice's payload, which only the bot can write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Order {
    pub user: UserId,
    pub amount: u32,
}

/// A `pre_checkout_query`.
#[derive(Deserialize)]
pub struct Checkout {
    id: String,
    from: User,
    currency: String,
    total_amount: u32,
    invoice_payload: String,
}

impl Order {
    /// The order in a payload of ours, if this is its price.
    pub fn read(payload: &str, currency: &str, amount: u32) -> Option<Self> {
        Self::from_payload(payload).filter(|order| currency == CURRENCY && amount == order.amount)
    }

    pub(super) fn from_payload(payload: &str) -> Option<Self> {
        let (user, amount) = payload.strip_prefix(PAYLOAD_PREFIX)?.split_once(':')?;
        Some(Self { user: UserId::from_outcry(user)?, amount: amount.parse().ok()? })
    }
}

impl Stars {
    pub async fn invoice_link(&self, Order { user, amount }: Order, language: Language) -> Result<String, Failure> {
        let invoice = CreateInvoiceLinkParams::builder()
            .title(language.invoice_title())
            .description(language.invoice_description(amount))
            .payload(format!("{PAYLOAD_PREFIX}{user}:{amount}"))
            .currency(CURRENCY)
            .prices(vec![LabeledPrice { label: language.invoice_title().into(), amount }]);
        self.bot.call("createInvoiceLink", &invoice.build()).await
    }

    pub async fn answer(&self, checkout: &Checkout) {
        let answer = async {
            let objection = self.check(checkout).await.err();
            let language = Language::of(&checkout.from).unwrap_or_default();
            objection.inspect(|cause| tracing::info!(user = %checkout.from.id, ?cause, "refused a checkout"));
            let answer = AnswerPreCheckoutQueryParams {
                pre_checkout_query_id: checkout.id.clone(),
                ok: objection.is_none(),
                error_message: objection.map(|objection| language.objection(objection).into()),
            };
            persist("answer a checkout", || self.bot.call::<bool>("answerPreCheckoutQuery", &answer)).await
        };
        if !matches!(timeout(CHECKOUT_LIMIT, answer).await, Ok(Ok(_))) {
            tracing::warn!(user = %checkout.from.id, "Telegram did not take the answer to a checkout");
        }
    }

    async fn check(&self, checkout: &Checkout) -> Result<(), Objection> {
        let order = Order::read(&checkout.invoice_payload, &checkout.currency, checkout.total_amount);
        let user = order.ok_or(Objection::NotAsInvoiced)?.user;
        if user != checkout.from.id {
            return Err(Objection::NotTheirs);
        }
        match timeout(WALLET_LIMIT, self.outcry.wallet(user)).await {
            Ok(Ok(wallet)) if wallet.frozen => Err(Objection::Frozen),
            Ok(Ok(_)) => Ok(()),
            _ => Err(Objection::OutcryIsDown),
        }
    }
}
