//! Handlers for the lists that a backend follows: awards, everyone's ledger and events.

use std::sync::Arc;

use outcry_api::{
    Code,
    answer::{self, List},
};
use outcry_link::{Filter, query::*};
use outcry_types::{EntryKind, LedgerEntry, LogEvent, LogType, Millis};
use utoipa_axum::routes;

use super::{
    call::Call,
    download::{self, Table},
    lasting::{self, Lasting},
    parameter::*,
    reply::Answered,
    route::Route,
};

pub const LEDGER_TABLE: Table = Table {
    file: "ledger.csv",
    columns: &["time", "userId", "number", "type", "amount", "auctionId", "serial", "reason", "requestId", "actor"],
};

pub fn routes() -> Vec<Route> {
    vec![routes!(list_awards), routes!(list_all_entries), routes!(list_events)]
}

/// List every paid award once; nextCursor is never null and stays valid
#[utoipa::path(get, path = "/awards", security(("token" = ["viewer"])), params(Limit, Cursor),
    responses((status = 200, body = List<answer::Award>)), extensions(("x-errors" = json!([Code::CursorGone]))))]
async fn list_awards(call: Call) -> Answered {
    let awards = Lasting {
        name: "awards",
        filter: Filter::ALL,
        query: |search| ListAwards { after: search.after, limit: search.limit },
        // One from each shard in turn, so that a busy shard does not starve the others.
        order: |depth, _| depth as u64,
    };
    awards.page(&call, |found| answer::Award::new(found.item, true)).await
}

/// List every user's entries once, oldest first; nextCursor is never null and stays valid
#[utoipa::path(get, path = "/ledger", security(("token" = ["viewer"])),
    params(FromTime, ToTime, EntryTypes, AuctionId, Limit, Cursor),
    responses((status = 200, content((List<answer::LedgerEntry> = "application/json"), (String = "text/csv")))),
    extensions(("x-errors" = json!([Code::CursorGone]))))]
async fn list_all_entries(call: Call) -> Answered {
    let ledger = Lasting {
        name: "ledger",
        filter: lasting::filter(&call, EntryTypes::NAME, |kind: answer::EntryKind| EntryKind::from(kind) as u8)?,
        query: |search| SearchLedger { search },
        order: |_, entry: &LedgerEntry| entry.time,
    };
    if !download::is_wanted(&call) {
        return ledger.page(&call, |found| answer::LedgerEntry::new(found.item, true)).await;
    }
    let (start, ledger) = (ledger.start(&call)?, Arc::new(ledger));
    let read = move |parts, place| {
        let ledger = ledger.clone();
        async move {
            let (entries, next) = ledger.part(parts, place).await?;
            Ok((entries.into_iter().map(|entry| answer::LedgerEntry::new(entry, true)).collect(), next))
        }
    };
    download::stream(&call, LEDGER_TABLE, start, read).await
}

/// List every event once, oldest first; nextCursor is never null and stays valid
#[utoipa::path(get, path = "/events", security(("token" = ["viewer"])),
    params(EventTypes, Wait, FromTime, ToTime, AuctionId, Limit, Cursor),
    responses((status = 200, body = List<answer::LogEvent>)), extensions(("x-errors" = json!([Code::CursorGone]))))]
async fn list_events(call: Call) -> Answered {
    let events = Lasting {
        name: "events",
        filter: lasting::filter(&call, EventTypes::NAME, |kind: answer::LogType| LogType::from(kind) as u8)?,
        query: |search| SearchEvents { search },
        order: |_, &(time, _): &(Millis, LogEvent)| time,
    };
    events.page(&call, |found| answer::LogEvent::new(found.id(), found.item.0, found.item.1)).await
}
