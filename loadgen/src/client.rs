//! The HTTP client for everything that is not timed bidding, and the tokens that it needs.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full};
use hyper::{Method, Request, StatusCode, Uri, header};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use outcry_api::{Code, Problem, Role, answer::List, token};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    net::{TcpSocket, TcpStream},
    time::{Instant, sleep, timeout},
};

use crate::views::Auction;

/// Three times as long as the server lets a request wait: after this much silence it is not coming back.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// How long refunds or history may take before the run gives up on them.
pub const LONGEST_BACKGROUND_WORK: Duration = Duration::from_secs(600);
/// The pause before a request is repeated after "try again".
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Requests in flight when many are to be made. Enough to fill the server's commits.
pub const PARALLEL_REQUESTS: usize = 64;
/// Long enough for a demo that is left running. The tokens never leave this process but for the server.
const TOKEN_LIFE: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone)]
pub struct Client {
    /// `HOST:PORT`
    pub address: Arc<str>,
    pub service_token: Arc<str>,
    admin_token: Arc<str>,
    secret: Arc<[u8]>,
    http: legacy::Client<HttpConnector, Full<Bytes>>,
}

impl Client {
    pub fn new(url: &str, secret: &[u8]) -> Result<Self> {
        token::check_secret(secret)?;
        let url = url.trim();
        let expected = || format!("{url:?} is not of the form http://HOST:PORT");
        let uri: Uri = url.parse().with_context(expected)?;
        ensure!(uri.scheme_str() != Some("https"), "the load generator has no TLS: name the router behind the proxy");
        ensure!(matches!(uri.scheme_str(), None | Some("http")) && matches!(uri.path(), "" | "/"), expected());
        Ok(Self {
            address: format!("{}:{}", uri.host().with_context(expected)?, uri.port_u16().unwrap_or(80)).into(),
            service_token: token::mint(secret, "loadgen", Role::Service, TOKEN_LIFE).into(),
            admin_token: token::mint(secret, "loadgen", Role::Admin, TOKEN_LIFE).into(),
            secret: secret.into(),
            http: pool(),
        })
    }

    /// For another runtime, whose connections end with it.
    pub fn with_own_pool(&self) -> Self {
        Self { http: pool(), ..self.clone() }
    }

    pub fn bidder_token(&self, user_id: &str) -> String {
        token::mint(&self.secret, user_id, Role::Bidder, TOKEN_LIFE)
    }

    pub async fn connect(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect(&*self.address).await;
        let stream = stream.with_context(|| format!("cannot connect to {}", self.address))?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// With the usual buffers, the kernel would take minutes of ticks before the server noticed that nobody reads them.
    pub async fn connect_with_small_buffer(&self) -> Result<TcpStream> {
        const BUFFER_BYTES: u32 = 2 << 10;

        // Of a name's addresses, the one that answers.
        let address = self.connect().await?.peer_addr()?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_recv_buffer_size(BUFFER_BYTES)?;
        Ok(socket.connect(address).await?)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_as(&self.service_token, path).await
    }

    pub async fn get_as<T: DeserializeOwned>(&self, token: &str, path: &str) -> Result<T> {
        self.call(Method::GET, path, token, Bytes::new()).await
    }

    /// Posts with a service token. The body must carry its request ids, since it may be sent again.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: impl Into<Bytes>) -> Result<T> {
        self.call(Method::POST, path, &self.service_token, body.into()).await
    }

    pub async fn create_auction(&self, mut settings: Value) -> Result<Auction> {
        settings["requestId"] = format!("{:032x}", fastrand::u128(..)).into();
        self.call(Method::POST, "/auctions", &self.admin_token, settings.to_string().into()).await
    }

    pub async fn cancel(&self, auction: &Auction) -> Result<Auction> {
        self.call(Method::POST, &path(auction, "/cancel"), &self.admin_token, Bytes::new()).await
    }

    /// The auction as it is now.
    pub async fn refresh(&self, auction: &Auction) -> Result<Auction> {
        self.get(&path(auction, "")).await
    }

    /// A whole list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut cursor = String::new();
        loop {
            let page: List<T> = self.get(&format!("{path}?limit=1000{cursor}")).await?;
            items.extend(page.data);
            let Some(next) = page.next_cursor else { return Ok(items) };
            cursor = format!("&cursor={next}");
        }
    }

    /// Makes a request, again for as long as the server says to. Any other refusal is a [`outcry_api::ApiError`].
    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, token: &str, body: Bytes) -> Result<T> {
        let give_up = Instant::now() + TIMEOUT;
        let answer = async {
            loop {
                let request = Request::builder()
                    .method(&method)
                    .uri(format!("http://{}{path}", self.address))
                    .header(header::AUTHORIZATION, format!("Bearer {token}"))
                    .header(header::CONTENT_TYPE, "application/json")
                    .body(Full::new(body.clone()))?;
                let (status, answer) = timeout(TIMEOUT, self.exchange(request)).await.context("no answer")??;
                if status.is_success() {
                    return anyhow::Ok(serde_json::from_slice(&answer)?);
                }
                let problem: Problem = serde_json::from_slice(&answer).with_context(|| format!("status {status}"))?;
                ensure!(invites_retry(problem.code) && Instant::now() < give_up, problem.code.because(problem.detail));
                sleep(RETRY_PAUSE).await;
            }
        };
        answer.await.with_context(|| format!("{method} http://{}{path}", self.address))
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> Result<(StatusCode, Bytes)> {
        let answer = self.http.request(request).await?;
        Ok((answer.status(), answer.into_body().collect().await?.to_bytes()))
    }
}

fn pool() -> legacy::Client<HttpConnector, Full<Bytes>> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    legacy::Client::builder(TokioExecutor::new()).build(connector)
}

pub fn path(auction: &Auction, rest: &str) -> String {
    format!("/auctions/{}{rest}", auction.id.0)
}

/// Whether the response at the start succeeded, and where its head and its body end, once all of it has come.
pub fn whole_response(bytes: &[u8]) -> Result<Option<(bool, usize, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head_bytes) = response.parse(bytes)? else { return Ok(None) };
    let length = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let body_bytes: usize = str::from_utf8(length.context("an answer has no content-length")?.value)?.parse()?;
    let end = head_bytes.saturating_add(body_bytes);
    Ok((end <= bytes.len()).then_some((response.code == Some(200), head_bytes, end)))
}

/// Whether an error code means "send the same again".
pub fn invites_retry(code: Code) -> bool {
    matches!(code, Code::Unavailable | Code::OutcomeUnknown | Code::RateLimited)
}

/// Runs jobs, so many at a time, and gives their results in order.
pub async fn each<T>(at_once: usize, jobs: impl Iterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(jobs).buffered(at_once).try_collect().await
}

/// Asks every `pause` until the answer is yes.
pub async fn until<F: Future<Output = Result<bool>>>(what: &str, pause: Duration, ask: impl Fn() -> F) -> Result<()> {
    let give_up = Instant::now() + LONGEST_BACKGROUND_WORK;
    while !ask().await? {
        ensure!(Instant::now() < give_up, "gave up waiting for {what} after {} s", LONGEST_BACKGROUND_WORK.as_secs());
        sleep(pause).await;
    }
    Ok(())
}

/// Microseconds on the Unix clock, which the server's times are compared with.
pub fn unix_micros() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_counts_only_when_whole() {
        let response = b"HTTP/1.1 409 Conflict\r\nContent-Length: 2\r\n\r\n{}";
        assert!((0..response.len()).all(|cut| whole_response(&response[..cut]).unwrap().is_none()));
        assert_eq!(whole_response(response).unwrap(), Some((false, response.len() - 2, response.len())));
    }
}
