//! A user takes back a top-up: first the money leaves the wallet, then Telegram returns the stars.

use std::time::Duration;

use frankenstein::methods::RefundStarPaymentParams;
use tokio::time::sleep;

use super::{Charge, Debit, Order, Stars, ledger};
use crate::{
    bot,
    outcry::{self, Payment},
    retry::{insist, persist},
    user::UserId,
};

/// A refund takes about as long.
const ASK_FOR_TURN_EVERY: Duration = Duration::from_secs(1);

/// Why a top-up was not refunded. The wallet is as it was.
pub enum Denial {
    Unknown,
    /// Another refund of this user's is under way.
    Busy,
    Frozen,
    NotCovered,
    ByOutcry(outcry::Refusal),
    ByTelegram(bot::Refusal),
}

/// A user's right to have a refund under way.
struct Turn<'a>(&'a Stars, UserId);

impl Stars {
    /// Succeeds once the stars are back with the user, by this call or an earlier one.
    pub async fn take_back(&self, user: UserId, charge_id: &str) -> Result<(), Denial> {
        let _turn = self.turn(user)?;
        let top_ups = self.top_ups(user).await;
        let (_, top_up) = top_ups.ours().find(|(id, _)| *id == charge_id).ok_or(Denial::Unknown)?;
        let amount = top_up.amount.try_into().map_err(|_| Denial::Unknown)?;
        let charge = Charge { id: charge_id.into(), order: Order { user, amount } };
        let withdrawal = match top_up.debit {
            None => self.withdraw(&charge, top_up.attempt).await?,
            Some(Debit::Withdrawal) => Some(top_up.attempt),
            Some(Debit::Chargeback) => None,
        };
        let Some(attempt) = withdrawal else { return Ok(()) };
        self.pay_out(&charge, attempt).await.map_err(Denial::ByTelegram)
    }

    /// Ends a refund that stopped after its withdrawal.
    pub(super) async fn finish_refund(&self, charge: &Charge) {
        let _turn = loop {
            match self.turn(charge.order.user) {
                Ok(turn) => break turn,
                Err(_) => sleep(ASK_FOR_TURN_EVERY).await,
            }
        };
        let top_up = self.top_ups(charge.order.user).await.find(charge);
        if let Some(top_up) = top_up.filter(|top_up| top_up.debit == Some(Debit::Withdrawal)) {
            let _already_logged = self.pay_out(charge, top_up.attempt).await;
        }
    }

    pub(super) async fn return_stars(&self, charge: &Charge) -> Result<(), bot::Refusal> {
        let refund =
            RefundStarPaymentParams { user_id: charge.order.user.0, telegram_payment_charge_id: charge.id.clone() };
        match persist("refund stars", || self.bot.call::<bool>("refundStarPayment", &refund)).await {
            Err(refusal) if !refusal.description.contains("CHARGE_ALREADY_REFUNDED") => return Err(refusal),
            _ => charge.log("refunded a payment"),
        }
        Ok(())
    }

    /// The attempt that took the money, or `None` if a chargeback came first.
    async fn withdraw(&self, charge: &Charge, mut attempt: u32) -> Result<Option<u32>, Denial> {
        loop {
            // Outcry remembers a refusal for good, so no id is spent on one that can be foreseen.
            let wallet = insist("read a wallet", || self.outcry.wallet(charge.order.user)).await;
            if wallet.frozen {
                return Err(Denial::Frozen);
            }
            if wallet.available < charge.order.amount.into() {
                return Err(Denial::NotCovered);
            }
            match self.pay(charge, Payment::Withdrawal, &ledger::debit_id(&charge.id, attempt)).await {
                Ok(_) => return Ok(Some(attempt)),
                Err(refusal) => match &*refusal.code {
                    // Perhaps an earlier refusal, which no longer holds.
                    "insufficient_balance" | "account_frozen" => attempt += 1,
                    "idempotency_conflict" => return Ok(None),
                    _ => return Err(Denial::ByOutcry(refusal)),
                },
            }
        }
    }

    /// Follows a withdrawal with its stars, or else undoes it.
    async fn pay_out(&self, charge: &Charge, attempt: u32) -> Result<(), bot::Refusal> {
        let Err(refusal) = self.return_stars(charge).await else { return Ok(()) };
        charge.report("Telegram refused a refund, so its money goes back to the wallet", &refusal);
        if let Err(refusal) = self.pay(charge, Payment::Deposit, &ledger::undo_id(&charge.id, attempt)).await {
            charge.report("a withdrawal is neither refunded nor undone", &refusal);
        }
        Err(refusal)
    }

    /// One at a time, lest one call undo the withdrawal for which another is returning the stars.
    fn turn(&self, user: UserId) -> Result<Turn<'_>, Denial> {
        let is_free = self.refunding.lock().insert(user);
        is_free.then(|| Turn(self, user)).ok_or(Denial::Busy)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.refunding.lock().remove(&self.1);
    }
}
