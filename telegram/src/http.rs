//! The routes that the page calls, under `/telegram/`.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::{Body, Bytes},
    extract::{FromRequestParts, State},
    http::{HeaderValue, StatusCode, header::*, request::Parts},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use outcry_api::{ApiError, Code, field::Amount, json::read_body};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::{
    Bridge,
    retry::Failure,
    stars::{Denial, Order},
    texts::Language,
    unix_ms,
    user::UserId,
};

/// Launch data is about 1 KiB.
const BODY_BYTES: usize = 16 << 10;
/// For a body to arrive, and for Outcry and Telegram to answer: less than a proxy or the page will wait.
const PATIENCE: Duration = Duration::from_secs(9);
/// Telegram throttles the bot as a whole, so no one user may use up its calls.
const CALLS_PER_WINDOW: u32 = 60;
const WINDOW: Duration = Duration::from_mins(1);

type Answer = Result<Json<Value>, Problem>;

/// An error, in the form of Outcry's own.
struct Problem {
    status: StatusCode,
    code: String,
    detail: String,
    retry_after: Option<Duration>,
}

/// The Telegram user whose token came with the request.
struct Caller(UserId);

/// How often each user has called since the window began.
struct Window {
    ends: Instant,
    calls: HashMap<UserId, u32>,
}

pub fn routes(bridge: Arc<Bridge>) -> Router {
    Router::new()
        .route("/telegram/session", post(create_session))
        .route("/telegram/invoices", post(create_invoice))
        .route("/telegram/top-ups", get(list_top_ups))
        .route("/telegram/refunds", post(refund))
        .fallback(async || Problem::from(Code::NotFound))
        .method_not_allowed_fallback(async || Problem::from(Code::MethodNotAllowed))
        .layer(map_response(async |response: Response| ([(CACHE_CONTROL, "no-store")], response)))
        .layer(Extension(Arc::new(Mutex::new(Window { ends: Instant::now(), calls: HashMap::new() }))))
        .with_state(bridge)
}

async fn create_session(State(bridge): State<Arc<Bridge>>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Launch {
        init_data: String,
    }

    let Launch { init_data } = read_body(&receive(body).await?)?;
    let user = bridge.login.check_launch(&init_data, unix_ms());
    let user = user.map_err(|fault| Code::Unauthorized.because(format!("initData {fault}")))?;
    bridge.state.change_profile(user.id, |profile| profile.language = Language::of(&user).unwrap_or(profile.language));
    Ok(Json(json!({"token": bridge.login.token(user.id), "userId": user.id.to_string()})))
}

async fn create_invoice(State(bridge): State<Arc<Bridge>>, Caller(user): Caller, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Invoice {
        amount: Amount,
    }

    let Invoice { amount: Amount(amount) } = read_body(&receive(body).await?)?;
    let amount = amount.get().try_into().map_err(|_| ApiError::invalid("amount", "is more than Telegram takes"))?;
    let language = bridge.state.profile(user).unwrap_or_default().language;
    let link = timeout(PATIENCE, bridge.stars.invoice_link(Order { user, amount }, language)).await;
    match link.map_err(|_| Code::Unavailable)? {
        Ok(url) => Ok(Json(json!({"url": url}))),
        // Telegram's limit changes, so it is left to Telegram.
        Err(Failure::Refused(refusal)) => Err(ApiError::invalid("amount", format!("Telegram says: {refusal}")).into()),
        Err(Failure::Throttled(wait)) => Err(Problem::throttled(wait)),
        Err(Failure::Unanswered(cause)) => {
            tracing::warn!(cause, "cannot make an invoice");
            Err(Code::Unavailable.into())
        }
    }
}

/// Those that have not been taken back, newest first.
async fn list_top_ups(State(bridge): State<Arc<Bridge>>, Caller(user): Caller) -> Answer {
    let top_ups = timeout(PATIENCE, bridge.stars.top_ups(user)).await.map_err(|_| Code::Unavailable)?;
    let mut kept: Vec<_> = top_ups.ours().filter(|(_, top_up)| top_up.debit.is_none()).collect();
    kept.sort_by_key(|&(id, top_up)| (top_up.time, id));
    let shown = kept.iter().rev().map(|(id, it)| json!({"chargeId": id, "amount": it.amount, "time": it.time}));
    Ok(Json(json!({"data": shown.collect::<Value>()})))
}

async fn refund(State(bridge): State<Arc<Bridge>>, Caller(user): Caller, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Refund {
        charge_id: String,
    }

    let Refund { charge_id } = read_body(&receive(body).await?)?;
    let answer = json!({"chargeId": charge_id, "refunded": true});
    // In a task of its own, so that it goes on when the caller has gone.
    let refund = tokio::spawn(async move { bridge.stars.take_back(user, &charge_id).await });
    let unknown = |_| Code::OutcomeUnknown.because("The refund is still under way; ask again for its outcome");
    timeout(PATIENCE, refund).await.map_err(unknown)?.map_err(|_| Code::Internal)??;
    Ok(Json(answer))
}

async fn receive(body: Body) -> Result<Bytes, Code> {
    let bytes = timeout(PATIENCE, axum::body::to_bytes(body, BODY_BYTES)).await;
    bytes.map_err(|_| Code::RequestTimeout)?.map_err(|_| Code::TooLarge)
}

impl FromRequestParts<Arc<Bridge>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, bridge: &Arc<Bridge>) -> Result<Self, Problem> {
        let header = request.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        let bearer = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let subject = bearer.and_then(|(_, token)| bridge.login.subject(token.trim())).ok_or(Code::Unauthorized)?;
        let user =
            UserId::from_outcry(&subject).ok_or(Code::Forbidden.because("The token is not a Telegram user's"))?;
        let window = request.extensions.get::<Arc<Mutex<Window>>>().expect("a layer adds it");
        window.lock().admit(user, Instant::now()).map_err(Problem::throttled)?;
        Ok(Self(user))
    }
}

impl Window {
    /// An error is how long to wait.
    fn admit(&mut self, user: UserId, now: Instant) -> Result<(), Duration> {
        if now >= self.ends {
            *self = Self { ends: now + WINDOW, calls: HashMap::new() };
        }
        let calls = self.calls.entry(user).or_default();
        *calls += 1;
        if *calls > CALLS_PER_WINDOW { Err(self.ends - now) } else { Ok(()) }
    }
}

impl Problem {
    fn conflict(code: &str, detail: impl ToString) -> Self {
        Self { status: StatusCode::CONFLICT, code: code.into(), detail: detail.to_string(), retry_after: None }
    }

    fn throttled(wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..Code::RateLimited.into() }
    }
}

impl From<ApiError> for Problem {
    fn from(ApiError { code, message, .. }: ApiError) -> Self {
        let status = StatusCode::from_u16(code.status()).expect("the catalogue has real statuses");
        Self { status, code: code.name().into(), detail: message.into(), retry_after: None }
    }
}

impl From<Code> for Problem {
    fn from(code: Code) -> Self {
        ApiError::from(code).into()
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Unknown => Code::NotFound.because("This user has no such top-up").into(),
            Denial::Busy => Code::Unavailable.because("A refund is under way; ask again").into(),
            Denial::Frozen => Self::conflict("account_frozen", "The wallet is frozen"),
            Denial::NotCovered => Code::InsufficientBalance.into(),
            Denial::ByOutcry(refusal) => Self::conflict(&refusal.code, refusal.detail),
            Denial::ByTelegram(refusal) => Self::conflict("refund_refused", format!("Telegram says: {refusal}")),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, code, detail, retry_after } = self;
        let title = status.canonical_reason();
        let body =
            json!({"type": "about:blank", "title": title, "status": status.as_u16(), "code": code, "detail": detail});
        let wait = retry_after.map(|wait| [(RETRY_AFTER, HeaderValue::from(wait.as_secs_f64().ceil() as u64))]);
        (status, wait, [(CONTENT_TYPE, "application/problem+json")], body.to_string()).into_response()
    }
}
