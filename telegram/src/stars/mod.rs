//! Keeps wallets in step with Telegram Stars.
//!
//! Every step here is safe to repeat, and which is due follows from Outcry's ledger and Telegram's transactions alone.
//! After a crash, an unconfirmed update comes again, and [`reconcile`] finds all else that was left half done.

mod invoice;
mod ledger;
mod reconcile;
mod refund;

use std::{collections::HashSet, sync::Arc};

pub use invoice::{Checkout, Order};
use parking_lot::Mutex;
pub use refund::Denial;

use self::ledger::{Debit, TopUp, TopUps};
use crate::{
    bot::Bot,
    outcry::{Outcry, Paid, Payment, Refusal},
    retry::persist,
    user::UserId,
};

pub struct Stars {
    bot: Arc<Bot>,
    outcry: Arc<Outcry>,
    /// Users whose refund is under way.
    refunding: Mutex<HashSet<UserId>>,
}

/// An order that was paid.
pub struct Charge {
    /// Its `telegram_payment_charge_id`.
    pub id: String,
    pub order: Order,
}

impl Stars {
    pub fn new(bot: Arc<Bot>, outcry: Arc<Outcry>) -> Self {
        Self { bot, outcry, refunding: Mutex::default() }
    }

    pub async fn top_ups(&self, user: UserId) -> TopUps {
        let mut top_ups = TopUps::default();
        self.outcry.read_ledger(user, |entry| top_ups.take(entry)).await;
        top_ups
    }

    /// Deposits a charge, or else returns its stars. Says whether it was this call that added the money.
    pub async fn credit(&self, charge: &Charge) -> bool {
        match self.pay(charge, Payment::Deposit, &charge.id).await {
            Ok(Paid { duplicate: true }) => return false,
            Ok(Paid { duplicate: false }) => {
                charge.log("credited a payment");
                return true;
            }
            Err(refusal) => charge.report("Outcry refused a deposit, so its stars go back", &refusal),
        }
        if let Err(refusal) = self.return_stars(charge).await {
            charge.report("a payment is neither credited nor refunded", &refusal);
        }
        false
    }

    /// Takes a charge whose stars have gone back out of its wallet, unless it is out already or was never in.
    pub async fn charge_back(&self, charge: &Charge) {
        let mut first_untried = 0;
        while let Some(TopUp { debit: None, attempt, .. }) = self.top_ups(charge.order.user).await.find(charge) {
            let attempt = attempt.max(first_untried);
            match self.pay(charge, Payment::Chargeback, &ledger::debit_id(&charge.id, attempt)).await {
                Ok(Paid { duplicate: true }) => return,
                Ok(Paid { duplicate: false }) => return charge.log("charged a payment back"),
                // A withdrawal has had this id. The ledger will tell whether it was made or refused.
                Err(refusal) if refusal.code == "idempotency_conflict" => first_untried = attempt + 1,
                Err(refusal) => return charge.report("Outcry refused a chargeback", &refusal),
            }
        }
    }

    async fn pay(&self, charge: &Charge, payment: Payment, request_id: &str) -> Result<Paid, Refusal> {
        let Order { user, amount } = charge.order;
        persist("make a payment in Outcry", || self.outcry.pay(user, payment, amount.into(), request_id)).await
    }
}

impl Charge {
    fn log(&self, what: &str) {
        tracing::info!(charge = self.id, user = %self.order.user, amount = self.order.amount, "{what}");
    }

    fn report(&self, what: &str, cause: &dyn std::error::Error) {
        tracing::error!(charge = self.id, user = %self.order.user, amount = self.order.amount, %cause, "{what}");
    }
}
