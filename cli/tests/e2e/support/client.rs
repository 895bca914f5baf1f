//! An HTTP client with one identity, and the calls that most tests make.

use std::sync::atomic::{AtomicU64, Ordering};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::{
    Agent,
    http::{HeaderMap, Request},
};

use super::{Json, PATIENCE, Socket, assert_has, eventually, token};

/// Its clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub user: String,
    pub token: Option<String>,
    agent: Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the text is not JSON.
    pub body: Value,
}

/// Text as one segment of a path, or one value in a query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Client {
    /// Without a token.
    pub fn new(url: &str) -> Self {
        let config = Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
        Self { url: url.into(), user: String::new(), token: None, agent: config.build().new_agent() }
    }

    pub fn as_bidder(&self, user: &str) -> Self {
        self.as_role(user, None)
    }

    pub fn as_service(&self) -> Self {
        self.as_role("backend", Some("service"))
    }

    pub fn as_viewer(&self) -> Self {
        self.as_role("support", Some("viewer"))
    }

    pub fn as_admin(&self) -> Self {
        self.as_role("operator", Some("admin"))
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self.clone() }
    }

    /// An admin for a server whose clock is ahead.
    pub fn as_admin_until(&self, time_ms: u64) -> Self {
        let mut claims = token::claims(&self.user, Some("admin"));
        claims["exp"] = (time_ms / 1000).into();
        self.with_token(&token::hs256(token::SECRET, &claims))
    }

    /// The same identity at another server.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    fn as_role(&self, user: &str, role: Option<&str>) -> Self {
        Self { user: user.into(), ..self.with_token(&token::hs256(token::SECRET, &token::claims(user, role))) }
    }

    /// An error means that no answer came.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Reply, ureq::Error> {
        let body = body.as_ref();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if !body.is_empty() && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            request = request.header("content-type", "application/json");
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = if ["POST", "PATCH"].contains(&method) {
            self.agent.run(request.body(body)?)
        } else {
            self.agent.run(request.body(())?)
        };
        let (head, mut body) = response?.into_parts();
        let text = body.read_to_string()?;
        let body = serde_json::from_str(&text).unwrap_or_default();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text, body })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        match self.try_send(method, path, headers, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, &[], body.to_string())
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.send("PATCH", path, &[], body.to_string())
    }

    #[track_caller]
    pub fn socket(&self) -> Socket {
        Socket::connect(&self.url, self.token.as_deref().unwrap_or_default())
    }

    /// Deposits under a new request id.
    #[track_caller]
    pub fn deposit(&self, user: &str, amount: u64) -> Value {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = format!("deposit-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.post(&format!("/users/{}/deposits", escape(user)), json!({"amount": amount, "requestId": id})).ok()
    }

    /// `[available, locked, spent]`.
    #[track_caller]
    pub fn wallet(&self, user: &str) -> [u64; 3] {
        let wallet = self.get(&format!("/users/{}/wallet", escape(user))).ok();
        ["available", "locked", "spent"].map(|field| wallet[field].number())
    }

    /// Answers with the auction's id.
    #[track_caller]
    pub fn create_auction(&self, terms: Value) -> String {
        self.post("/auctions", terms).created()["id"].text().into()
    }

    #[track_caller]
    pub fn auction(&self, id: &str) -> Value {
        self.get(&format!("/auctions/{id}")).ok()
    }

    /// Waits until the auction has these fields.
    #[track_caller]
    pub fn await_auction(&self, id: &str, fields: Value) -> Value {
        let what = format!("auction {id} to have {fields}");
        eventually(&what, || Some(self.auction(id)).filter(|auction| super::has(auction, &fields)))
    }

    /// Bids as the token's own user.
    #[track_caller]
    pub fn bid(&self, auction: &str, amount: u64) -> Reply {
        self.post(&format!("/auctions/{auction}/bids"), json!({"amount": amount}))
    }

    /// A whole list, by its cursors. One that comes from history is read once that is complete.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let joiner = if path.contains('?') { '&' } else { '?' };
        let (mut items, mut next) = (Vec::new(), path.to_owned());
        loop {
            let page = eventually(path, || Some(self.get(&next).ok()).filter(|page| page["complete"] != false));
            items.extend_from_slice(page["data"].items());
            match page["nextCursor"].as_str() {
                // The cursor of `/awards` is never null.
                Some(cursor) if !page["data"].items().is_empty() => next = format!("{path}{joiner}cursor={cursor}"),
                _ => return items,
            }
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.body
    }

    #[track_caller]
    pub fn created(self) -> Value {
        assert_eq!(self.status, 201, "{}", self.text);
        self.body
    }

    /// Asserts a problem document with this status and code.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Value {
        assert_has(&self.body, json!({"status": status, "code": code}));
        assert_eq!((self.status, self.header("content-type")), (status, Some("application/problem+json")));
        assert!(self.body["title"].is_string() && self.body["detail"].is_string(), "{}", self.text);
        self.body
    }

    /// Asserts an `invalid_request` that names the field.
    #[track_caller]
    pub fn invalid(self, field: &str) {
        let problem = self.refused(400, "invalid_request");
        assert!(problem["detail"].text().contains(field), "expected {field} to be named: {problem}");
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}
