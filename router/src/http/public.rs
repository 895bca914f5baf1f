//! Handlers for what every watcher of an auction sees alike. However many ask, its shard is asked once a tick.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::extract::{Path, State, rejection::PathRejection};
use bytes::Bytes;
use hyper::{HeaderMap, header::HeaderValue};
use outcry_api::{
    ApiError, Code,
    answer::{Ladder, PublicAuction, Rung},
};
use outcry_link::query::GetGlance;
use outcry_types::AuctionId;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};
use utoipa_axum::{router::UtoipaMethodRouterExt, routes};

use super::{
    reply::{self, Answered, JSON, Tagged, json_bytes},
    route::Route,
};
use crate::upstream::{PATIENCE, Upstream};

/// Pages on any origin may read the routes under this path.
pub const PREFIX: &str = "/public/";

/// A tick: what sockets see is no newer.
const FRESH_FOR: Duration = Duration::from_millis(100);
/// More than are watched at once. The cache forgets the least wanted first.
const REMEMBERED_AUCTIONS: usize = 1024;
/// Anybody can make up ids, so only this many that are not known to exist are looked up at once.
const LOOKUPS: usize = 4;

struct Views {
    upstream: Arc<Upstream>,
    auctions: Cache<AuctionId, Arc<Entry>>,
    lookups: Semaphore,
}

#[derive(Default)]
struct Entry {
    /// The shard's last answer, and when it came.
    latest: Mutex<Option<(Shown, Instant)>>,
    /// Held by the one who asks the shard, while the others wait for that answer.
    asking: tokio::sync::Mutex<()>,
}

type Shown = Result<Arc<View>, ApiError>;

/// An auction's answers, ready to send.
struct View {
    ladder: Bytes,
    /// `None` unless the auction is public.
    public: Option<Tagged>,
}

pub fn routes(upstream: &Arc<Upstream>) -> Vec<Route> {
    let (auctions, lookups) = (Cache::new(REMEMBERED_AUCTIONS), Semaphore::new(LOOKUPS));
    let views = Arc::new(Views { upstream: upstream.clone(), auctions, lookups });
    vec![routes!(get_ladder).with_state(views.clone()), routes!(get_public_auction).with_state(views)]
}

/// List the amounts at ranks 1 to 100, and then at nine ranks in each power of ten
#[utoipa::path(get, path = "/auctions/{auctionId}/ladder", security(("token" = ["bidder"])),
    responses((status = 200, body = Ladder)))]
async fn get_ladder(State(views): State<Arc<Views>>, path: Result<Path<String>, PathRejection>) -> Answered {
    Ok(json_bytes(views.get(auction(path)?, |_| false).await?.ladder.clone()))
}

/// Show a public auction with its top places and its ladder, for a CDN to keep for a second
#[utoipa::path(get, path = "/public/auctions/{auctionId}", responses((status = 200, body = PublicAuction), (status = 304)))]
async fn get_public_auction(
    State(views): State<Arc<Views>>,
    path: Result<Path<String>, PathRejection>,
    request: HeaderMap,
) -> Answered {
    // An auction never becomes public, so a stranger cannot have a private one's view built again and again.
    let view = views.get(auction(path)?, |view| view.public.is_none()).await?;
    let public = view.public.as_ref().ok_or(Code::AuctionNotFound)?;
    Ok(public.answer(&request, const { HeaderValue::from_static("public, max-age=1") }))
}

fn auction(path: Result<Path<String>, PathRejection>) -> Result<AuctionId, ApiError> {
    path.map_or_else(|_| String::new(), |Path(id)| id).parse().map_err(|fault| ApiError::invalid("auctionId", fault))
}

impl Views {
    /// The latest view if it is fresh, or of any age if `will_do`; otherwise a new one.
    async fn get(&self, auction: AuctionId, will_do: fn(&View) -> bool) -> Shown {
        let Ok(entry) = self.auctions.get_or_insert_with(&auction, || Ok::<_, Infallible>(Arc::default()));
        let asked_at = Instant::now();
        let usable = || {
            let latest = entry.latest.lock();
            let (shown, came_at) = latest.as_ref()?;
            (asked_at < *came_at + FRESH_FOR || shown.as_deref().is_ok_and(will_do)).then(|| shown.clone())
        };
        if let Some(shown) = usable() {
            return shown;
        }
        let refresh = async {
            let _asking = entry.asking.lock().await;
            if let Some(shown) = usable() {
                return shown;
            }
            let exists = matches!(*entry.latest.lock(), Some((Ok(_), _)));
            let _turn = if exists { None } else { Some(self.lookups.acquire().await) };
            let shown = self.build(auction).await;
            *entry.latest.lock() = Some((shown.clone(), Instant::now()));
            shown
        };
        // Boxed, since it is rare, and its state would otherwise be part of every request's.
        Box::pin(timeout(PATIENCE, refresh)).await.unwrap_or(Err(Code::Unavailable.into()))
    }

    async fn build(&self, auction: AuctionId) -> Shown {
        let (auction, tick) = self.upstream.ask(GetGlance { auction }).await?;
        let body = |auction| reply::to_json(&PublicAuction::new(auction, &tick));
        let public = auction.settings.public.then(|| Tagged::new(JSON, body(*auction)));
        Ok(Arc::new(View { ladder: reply::to_json(&Ladder { data: Rung::all_of(&tick) }), public }))
    }
}
