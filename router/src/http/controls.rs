//! Handlers for an operator's controls over auctions, collections, wallets and awards. Each is safe to repeat.

use outcry_api::{
    ApiError, Code, answer,
    request::{self, Control, NewChargeback},
};
use outcry_link::query::*;
use outcry_types::{Actor, Chargeback, Paid, Slot, Wallet};
use utoipa_axum::routes;

use super::{
    auctions::{show_auction, show_collection},
    call::Call,
    parameter::Key,
    reply::{Answered, json},
    route::Route,
    users::required,
};

pub fn routes() -> Vec<Route> {
    vec![
        routes!(pause_auction),
        routes!(resume_auction),
        routes!(cancel_auction),
        routes!(edit_auction),
        routes!(edit_collection),
        routes!(freeze_wallet),
        routes!(unfreeze_wallet),
        routes!(charge_back),
        routes!(revoke_award),
    ]
}

/// Stop an auction's clock, and refuse its bids
#[utoipa::path(post, path = "/auctions/{auctionId}/pause", security(("token" = ["admin"])),
    request_body = Option<Control>, responses((status = 200, body = answer::Auction)),
    extensions(("x-errors" = json!([Code::AuctionNotActive]))))]
async fn pause_auction(call: Call) -> Answered {
    show_auction(*call.ask(Pause { auction: call.auction()?, actor: actor(&call)? }).await?)
}

/// Let a paused auction go on
#[utoipa::path(post, path = "/auctions/{auctionId}/resume", security(("token" = ["admin"])),
    request_body = Option<Control>, responses((status = 200, body = answer::Auction)),
    extensions(("x-errors" = json!([Code::AuctionNotActive]))))]
async fn resume_auction(call: Call) -> Answered {
    show_auction(*call.ask(Resume { auction: call.auction()?, actor: actor(&call)? }).await?)
}

/// Cancel an auction and refund its active bids
#[utoipa::path(post, path = "/auctions/{auctionId}/cancel", security(("token" = ["admin"])),
    request_body = Option<Control>, responses((status = 200, body = answer::Auction)),
    extensions(("x-errors" = json!([Code::AuctionNotActive]))))]
async fn cancel_auction(call: Call) -> Answered {
    show_auction(*call.ask(Cancel { auction: call.auction()?, actor: actor(&call)? }).await?)
}

/// Change an auction's settings, or give its round more time
#[utoipa::path(patch, path = "/auctions/{auctionId}", security(("token" = ["admin"])),
    request_body = request::AuctionEdit, responses((status = 200, body = answer::Auction)),
    extensions(("x-errors" = json!([Code::SoldOut]))))]
async fn edit_auction(call: Call) -> Answered {
    let (auction, (edit, reason)) = (call.auction()?, request::AuctionEdit::read(&call.body)?);
    show_auction(*call.ask(EditAuction { auction, edit: edit.into(), actor: call.actor(reason) }).await?)
}

/// Change a collection's name, image or description
#[utoipa::path(patch, path = "/collections/{collectionId}", security(("token" = ["admin"])),
    request_body = request::CollectionEdit, responses((status = 200, body = answer::Collection)),
    extensions(("x-errors" = json!([Code::CollectionNotFound]))))]
async fn edit_collection(call: Call) -> Answered {
    let (collection, (edit, reason)) = (call.id("collectionId")?, request::CollectionEdit::read(&call.body)?);
    show_collection(call.ask(EditCollection { collection, edit, actor: call.actor(reason) }).await?)
}

/// Refuse a user's bids and withdrawals
#[utoipa::path(post, path = "/users/{userId}/freeze", security(("token" = ["service"])),
    request_body = Option<request::Freeze>, responses((status = 200, body = answer::Wallet)))]
async fn freeze_wallet(call: Call) -> Answered {
    let (user, request::Freeze { void_bids, reason }) = (call.user()?, call.optional_json()?);
    let freeze = Freeze { user: user.clone(), void_bids: void_bids == Some(true), actor: call.actor(reason) };
    let wallet = after_voids(&call, &user, call.ask(freeze).await?).await;
    Ok(json(&answer::Wallet::new(user, wallet)))
}

/// Let a user bid and withdraw again
#[utoipa::path(post, path = "/users/{userId}/unfreeze", security(("token" = ["service"])),
    request_body = Option<Control>, responses((status = 200, body = answer::Wallet)))]
async fn unfreeze_wallet(call: Call) -> Answered {
    let user = call.user()?;
    let wallet = call.ask(Unfreeze { user: user.clone(), actor: actor(&call)? }).await?;
    Ok(json(&answer::Wallet::new(user, wallet)))
}

/// Take back money; what the wallet lacks becomes its debt
#[utoipa::path(post, path = "/users/{userId}/chargebacks", security(("token" = ["service"])), params(Key),
    request_body = NewChargeback, responses((status = 200, body = answer::Paid)),
    extensions(("x-errors" = json!([Code::BalanceLimit]))))]
async fn charge_back(call: Call) -> Answered {
    let (user, NewChargeback { amount, request_id, reason }) = (call.user()?, call.json()?);
    let request_id = required(request::request_id(&request_id, call.key()?)?)?;
    let chargeback = Chargeback { user: user.clone(), amount: amount.0, request_id };
    let Paid { wallet, duplicate } = call.ask(ChargeBack { chargeback, actor: call.actor(reason) }).await?;
    let wallet = after_voids(&call, &user, wallet).await;
    Ok(json(&answer::Paid::new(user, Paid { wallet, duplicate })))
}

/// Mark an award as revoked, and perhaps give its price back
#[utoipa::path(post, path = "/awards/{awardId}/revoke", security(("token" = ["admin"])),
    request_body = Option<request::Revoke>, responses((status = 200, body = answer::Award)),
    extensions(("x-errors" = json!([Code::AwardNotFound]))))]
async fn revoke_award(call: Call) -> Answered {
    let (id, request::Revoke { refund, reason }) = (call.segment("awardId").unwrap_or_default(), call.optional_json()?);
    let (collection, serial) = answer::Award::parse_id(id)
        .ok_or_else(|| ApiError::invalid("awardId", "must be an award's id, which starts with its collection's"))?;
    let award = call.ask(FindAward { collection, serial }).await?;
    let shown = answer::Award { revoked: true, ..answer::Award::new((*award).clone(), true) };
    if !shown.id.eq_ignore_ascii_case(id) {
        return Err(Code::AwardNotFound.into());
    }
    call.ask(Revoke { award, refund: refund == Some(true), actor: call.actor(reason) }).await?;
    call.await_effects(collection.slot(), None).await;
    Ok(json(&shown))
}

fn actor(call: &Call) -> Result<Actor, ApiError> {
    Ok(call.actor(call.optional_json::<Control>()?.reason))
}

/// The wallet once the bids that are being voided have been refunded, or else as the control left it.
async fn after_voids(call: &Call, user: &str, wallet: Wallet) -> Wallet {
    if wallet.frozen && wallet.locked > 0 {
        call.await_effects(Slot::of(user), Some(user.into())).await;
        return call.ask(GetWallet { user: user.into() }).await.unwrap_or(wallet);
    }
    wallet
}
