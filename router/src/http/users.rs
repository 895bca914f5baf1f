//! Handlers for payments, wallets and their history.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use axum::extract::State;
use outcry_api::{
    ApiError, Code, Role,
    answer::{self, List, Outcome, Results},
    request::{self, Batch, BatchOf, NewDeposit, NewPayment},
    token,
};
use outcry_link::query::*;
use outcry_types::{Amount, Direction, Paid, Payment, Slot, limits};
use serde::Serialize;
use tokio::time::{Instant, timeout};
use utoipa_axum::routes;

use super::{
    books::LEDGER_TABLE,
    call::{Call, item_request_id},
    download,
    paging::Paging,
    parameter::*,
    reply::{Answered, json},
    route::Route,
};
use crate::{parts::Parts, rate::RequestKind};

/// A demo does not outlive a day's work.
const GUEST_TOKEN_LIFE: Duration = Duration::from_secs(24 * 3600);
/// Any shard may have a gift for a user. One that is down makes their list incomplete, and does not fail it.
const GIFTS_PATIENCE: Duration = Duration::from_secs(1);

/// A page of one of the lists that derive from a user's ledger.
pub struct LedgerPaging {
    pub user: String,
    /// The number of an entry. A cursor of 0.1.0 has another number after it, which is passed over.
    paging: Paging<u64>,
}

pub fn routes() -> Vec<Route> {
    vec![
        routes!(deposit),
        routes!(withdraw),
        routes!(deposit_many),
        routes!(get_wallet),
        routes!(list_ledger),
        routes!(list_gifts),
        routes!(get_totals),
    ]
}

pub fn demo_routes() -> Vec<Route> {
    vec![routes!(get_demo), routes!(create_guest)]
}

/// Add money to a wallet
#[utoipa::path(post, path = "/users/{userId}/deposits", security(("token" = ["service"])), params(Key),
    request_body = NewPayment, responses((status = 200, body = answer::Paid)),
    extensions(("x-errors" = json!([Code::BalanceLimit]))))]
async fn deposit(call: Call) -> Answered {
    pay(&call, Direction::Deposit).await
}

/// Take available money out of a wallet
#[utoipa::path(post, path = "/users/{userId}/withdrawals", security(("token" = ["service"])), params(Key),
    request_body = NewPayment, responses((status = 200, body = answer::Paid)),
    extensions(("x-errors" = json!([Code::AccountFrozen, Code::InsufficientBalance]))))]
async fn withdraw(call: Call) -> Answered {
    pay(&call, Direction::Withdrawal).await
}

/// Make many deposits; a bad one fails alone
#[utoipa::path(post, path = "/deposits/batch", security(("token" = ["service"])), params(Key),
    request_body = BatchOf<NewDeposit>, responses((status = 200, body = Results<answer::Paid>)))]
async fn deposit_many(call: Call) -> Answered {
    let (key, batch, upstream) = (call.key()?, Batch::read(&call.body)?, &call.parts.upstream);
    let mut by_shard: Vec<Vec<Payment>> = upstream.every_shard().map(|_| Vec::new()).collect();
    let mut id_buffer = String::new();
    // Each valid item's shard and user. A shard answers its items in order.
    let routed: Vec<Result<_, ApiError>> = (batch.items::<NewDeposit>().enumerate())
        .map(|(index, item)| {
            let item = item?;
            let request_id = required(item_request_id(&item.request_id, key, index, &mut id_buffer)?)?;
            let user = item.user_id.0.into_owned();
            let shard = usize::from(Slot::of(&user).shard(by_shard.len() as u16));
            by_shard[shard].push(Payment {
                user: user.clone(),
                direction: Direction::Deposit,
                amount: item.amount.0,
                request_id,
            });
            Ok((shard, user))
        })
        .collect();

    let mut asked = Vec::new();
    for (shard, payments) in by_shard.into_iter().enumerate() {
        let mut payments = payments.into_iter();
        while payments.len() > 0 {
            let chunk: Vec<_> = payments.by_ref().take(limits::BATCH_PAYMENTS).collect();
            asked.push((shard, chunk.len(), upstream.ask(Pay { payments: chunk, actor: call.identity.user.clone() })));
        }
    }
    let mut answers: Vec<_> = upstream.every_shard().map(|_| VecDeque::new()).collect();
    for (shard, count, answer) in asked {
        match answer.await {
            Ok(paid) => answers[shard].extend(paid.into_iter().map(|paid| Ok(paid?))),
            Err(failure) => answers[shard].extend(vec![Err(ApiError::from(failure)); count]),
        }
    }
    let mut result = |(shard, user): (usize, String)| {
        answers[shard].pop_front().expect("an answer for each payment").map(|paid| answer::Paid::new(user, paid))
    };
    Ok(json(&Results { results: routed.into_iter().map(|item| Outcome::from(item.and_then(&mut result))).collect() }))
}

/// Show a wallet
#[utoipa::path(get, path = "/users/{userId}/wallet", security(("token" = ["bidder"])),
    responses((status = 200, body = answer::Wallet)))]
async fn get_wallet(call: Call) -> Answered {
    let user = call.user()?;
    let wallet = call.ask(GetWallet { user: user.clone() }).await?;
    Ok(json(&answer::Wallet::new(user, wallet)))
}

/// List a wallet's changes
#[utoipa::path(get, path = "/users/{userId}/ledger", security(("token" = ["bidder"])),
    params(Order, Offset, Limit, Cursor),
    responses((status = 200, content((List<answer::LedgerEntry> = "application/json"), (String = "text/csv")))))]
async fn list_ledger(call: Call) -> Answered {
    let LedgerPaging { user, paging } = LedgerPaging::read(&call, "ledger")?;
    let (newest_first, offset, sees_actors) = (paging.newest_first, paging.offset, call.sees_users());
    let show = move |entry| answer::LedgerEntry::new(entry, sees_actors);
    let ask = move |parts: Arc<Parts>, cursor: Option<u64>, offset, limit| {
        let user = user.clone();
        async move {
            if newest_first {
                parts.upstream.ask(ListLedgerBackwards { user, before: cursor, offset, limit }).await
            } else {
                parts.upstream.ask(ListLedger { user, after: cursor.unwrap_or(offset), limit }).await
            }
        }
    };
    if download::is_wanted(&call) {
        let read = move |parts, cursor| {
            let page = ask(parts, cursor, 0, limits::PAGE_ITEMS);
            async move {
                let (entries, next) = download::whole(page.await?, show)?;
                Ok((entries, next.map(Some)))
            }
        };
        return download::stream(&call, LEDGER_TABLE, None, read).await;
    }
    let page = ask(call.parts.clone(), paging.after, offset, paging.limit).await?;
    paging.page(page.items.into_iter().map(show), page.next, Some(page.complete))
}

/// List the gifts that a user has won or been given
#[utoipa::path(get, path = "/users/{userId}/gifts", security(("token" = ["bidder"])), params(Limit, Cursor),
    responses((status = 200, body = List<answer::Award>)))]
async fn list_gifts(call: Call) -> Answered {
    let (user, upstream) = (call.user()?, &call.parts.upstream);
    let paid_only = |entry| GiftsCursor { entry, received: None };
    let paging = Paging::read_either(&call, format!("all gifts {user}"), &format!("gifts {user}"), paid_only)?;
    let written = timeout(GIFTS_PATIENCE, upstream.ask_all(|_| AreGiftsWritten { user: user.clone() })).await;
    let has_received = matches!(written, Ok(Ok(shards)) if !shards.contains(&false));
    let after = paging.after.unwrap_or_default();
    let page = call.ask(ListGifts { user: user.clone(), after, limit: paging.limit }).await?;
    let show =
        |award| if call.sees_users() { answer::Award::new(award, true) } else { answer::Award::own(award, &user) };
    paging.page(page.items.into_iter().map(show), page.next, Some(page.complete && has_received))
}

/// Sum all wallets
#[utoipa::path(get, path = "/totals", security(("token" = ["viewer"])),
    responses((status = 200, body = answer::Totals)))]
async fn get_totals(call: Call) -> Answered {
    Ok(json(&answer::Totals::sum(&call.parts.upstream.ask_all(|_| GetTotals {}).await?)))
}

/// Whether this is a demo
#[utoipa::path(get, path = "/demo", responses((status = 200, body = answer::DemoNotice)))]
async fn get_demo() -> Answered {
    Ok(json(&answer::DemoNotice { demo: true }))
}

/// Log in as a new guest with play money
#[utoipa::path(post, path = "/demo/guest", responses((status = 200, body = answer::Guest)),
    extensions(("x-errors" = json!([Code::RateLimited]))))]
async fn create_guest(State(parts): State<Arc<Parts>>) -> Answered {
    let (demo, secret) = parts.config.demo.zip(parts.config.auth.secret.as_ref()).ok_or(Code::NotFound)?;
    // All newcomers share one allowance, under a name that no user can have.
    parts.budgets.of("").admit(RequestKind::Read, Instant::now())?;
    let user_id = format!("guest-{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
    if let Some(amount) = Amount::new(demo.play_money) {
        let request_id = "play-money".to_owned();
        let payment = Payment { user: user_id.clone(), direction: Direction::Deposit, amount, request_id };
        pay_one(&parts, payment, "demo").await?;
    }
    Ok(json(&answer::Guest { token: token::mint(secret, &user_id, Role::Bidder, GUEST_TOKEN_LIFE), user_id }))
}

impl LedgerPaging {
    pub fn read(call: &Call, list: &str) -> Result<Self, ApiError> {
        let user = call.user()?;
        Ok(Self { paging: Paging::read(call, format_args!("{list} {user}"))?, user })
    }

    pub fn query<Q>(&self, query: fn(String, u64, u32) -> Q) -> Q {
        query(self.user.clone(), self.paging.after.unwrap_or(0), self.paging.limit)
    }

    pub fn page(&self, items: impl IntoIterator<Item: Serialize>, next: Option<u64>, complete: bool) -> Answered {
        self.paging.page(items, next, Some(complete))
    }
}

async fn pay(call: &Call, direction: Direction) -> Answered {
    let (user, new) = (call.user()?, call.json::<NewPayment>()?);
    let request_id = required(request::request_id(&new.request_id, call.key()?)?)?;
    let payment = Payment { user: user.clone(), direction, amount: new.amount.0, request_id };
    Ok(json(&answer::Paid::new(user, pay_one(&call.parts, payment, &call.identity.user).await?)))
}

async fn pay_one(parts: &Parts, payment: Payment, actor: &str) -> Result<Paid, ApiError> {
    Ok(parts.upstream.ask(Pay { payments: vec![payment], actor: actor.into() }).await?[0]?)
}

pub fn required(request_id: Option<&str>) -> Result<String, ApiError> {
    request_id
        .map(str::to_owned)
        .ok_or_else(|| ApiError::invalid("requestId", "is required, or an Idempotency-Key header"))
}
