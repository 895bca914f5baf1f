//! Takes Telegram's updates, and confirms each only once its work is done.
//!
//! Asking for updates from some id on confirms all before it. So while a deposit waits for Outcry, the bridge asks from
//! that one on, again and again: that way it still sees later checkouts, and answers them in time.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use frankenstein::{
    methods::GetUpdatesParams,
    payments::{RefundedPayment, SuccessfulPayment},
    types::AllowedUpdate,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use crate::{
    Bridge,
    bot::POLL_SECONDS,
    notices::{Notice, Topic},
    retry::insist,
    stars::{Charge, Checkout, Order},
    texts::{Command, Language},
    user::User,
};

/// With an update unconfirmed, Telegram answers at once. This keeps that from being a busy loop.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
struct Update {
    update_id: i64,
    /// Read later, so that one that cannot be read fails alone.
    message: Option<Box<RawValue>>,
    pre_checkout_query: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Message {
    chat: Chat,
    from: Option<User>,
    text: Option<String>,
    write_access_allowed: Option<IgnoredAny>,
    successful_payment: Option<SuccessfulPayment>,
    refunded_payment: Option<RefundedPayment>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
}

enum Job {
    Checkout(Checkout),
    Credit(Charge),
    ChargeBack(Charge),
}

/// An update that has been taken, and is not confirmed yet.
struct Taken {
    charge_id: Option<String>,
    done: CancellationToken,
}

pub async fn follow(bridge: &Arc<Bridge>) -> ! {
    let mut taken = BTreeMap::<i64, Taken>::new();
    loop {
        let unfinished = taken.iter().find(|(_, update)| !update.done.is_cancelled()).map(|(&id, _)| id);
        // With nothing to confirm there is no offset, since after a quiet week the ids start anywhere.
        let offset = unfinished.or(taken.keys().last().map(|id| id + 1));
        let wanted = vec![AllowedUpdate::Message, AllowedUpdate::PreCheckoutQuery];
        let request =
            GetUpdatesParams { offset, limit: None, timeout: Some(POLL_SECONDS), allowed_updates: Some(wanted) };
        let updates: Vec<Update> = insist("get updates", || bridge.bot.call("getUpdates", &request)).await;

        taken.retain(|&id, _| Some(id) >= offset);
        for update in updates {
            if !taken.contains_key(&update.update_id) {
                taken.insert(update.update_id, start(bridge, read(bridge, &update), &taken));
            }
        }
        let all_done = async {
            for update in taken.values() {
                update.done.cancelled().await;
            }
        };
        let _ = tokio::time::timeout(LOOK_AGAIN_AFTER, all_done).await;
    }
}

/// Jobs run side by side, except that a refund must not overtake its payment.
fn start(bridge: &Arc<Bridge>, job: Option<Job>, taken: &BTreeMap<i64, Taken>) -> Taken {
    let charge_id = match &job {
        Some(Job::Credit(charge) | Job::ChargeBack(charge)) => Some(charge.id.clone()),
        _ => None,
    };
    let before = taken.values().rfind(|other| charge_id.is_some() && other.charge_id == charge_id);
    let (bridge, before, done) = (bridge.clone(), before.map(|other| other.done.clone()), CancellationToken::new());
    let taken = Taken { charge_id, done: done.clone() };
    tokio::spawn(async move {
        if let Some(before) = before {
            before.cancelled().await;
        }
        match job {
            Some(Job::Checkout(checkout)) => bridge.stars.answer(&checkout).await,
            Some(Job::Credit(charge)) => _ = bridge.stars.credit(&charge).await,
            Some(Job::ChargeBack(charge)) => bridge.stars.charge_back(&charge).await,
            None => {}
        }
        // Not by a guard: a task that is dropped half-way must not confirm its update.
        done.cancel();
    });
    taken
}

/// Does what takes no waiting, and returns the rest.
fn read(bridge: &Bridge, update: &Update) -> Option<Job> {
    let job = match (&update.pre_checkout_query, &update.message) {
        (Some(checkout), _) => serde_json::from_str(checkout.get()).map(|checkout| Some(Job::Checkout(checkout))),
        (_, Some(message)) => serde_json::from_str(message.get()).map(|message| read_message(bridge, message)),
        _ => Ok(None),
    };
    job.inspect_err(|error| tracing::error!(update = update.update_id, cause = %error, "cannot read an update")).ok()?
}

fn read_message(bridge: &Bridge, message: Message) -> Option<Job> {
    if let Some(paid) = message.successful_payment {
        let order = Order::read(&paid.invoice_payload, &paid.currency, paid.total_amount);
        let order = order.filter(|order| message.from.is_some_and(|payer| payer.id == order.user));
        return charge(paid.telegram_payment_charge_id, order).map(Job::Credit);
    }
    if let Some(refund) = message.refunded_payment {
        let order = Order::read(&refund.invoice_payload, &refund.currency, refund.total_amount);
        return charge(refund.telegram_payment_charge_id, order).map(Job::ChargeBack);
    }
    // A private chat has its user's id. In a group the bot keeps quiet.
    let user = message.from.filter(|user| u64::try_from(message.chat.id) == Ok(user.id.0))?;
    if message.text.is_some() || message.write_access_allowed.is_some() {
        bridge.state.change_profile(user.id, |profile| {
            profile.language = Language::of(&user).unwrap_or(profile.language);
            profile.is_unreachable = false;
        });
    }
    let reply = Notice { user: user.id, topic: Topic::Reply(Command::read(&message.text?)?) };
    if let Err(error) = bridge.notices.add(vec![reply], None) {
        tracing::error!(cause = %error, "cannot write to --state-dir");
    }
    None
}

fn charge(id: String, order: Option<Order>) -> Option<Charge> {
    if order.is_none() {
        tracing::error!(charge = id, "a payment matches no invoice of ours");
    }
    Some(Charge { id, order: order? })
}
