//! The table of routes. Dispatch, access control and the OpenAPI document all come from it.

use futures_util::future::BoxFuture;
use hyper::{Method, StatusCode};
use outcry_api::{Code, Role, answer::*, request::*};

use super::{
    auctions, bids,
    call::Call,
    openapi::{Describe, batch, history, list, named, results},
    reply::Answered,
    users,
};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    /// The name and summary of its OpenAPI operation. The page and the WebSocket have none.
    pub operation: Option<(&'static str, &'static str)>,
    /// Query parameters, and `Idempotency-Key` where it counts.
    pub options: &'static [&'static str],
    pub body: Option<Describe>,
    pub status: StatusCode,
    pub answer: Option<Describe>,
    /// Beyond those that any route with a token may give.
    pub errors: &'static [Code],
}

#[derive(Clone, Copy)]
pub enum Access {
    Open(Open),
    /// For this role and those above it.
    Token(Role, Guarded),
}

#[derive(Clone, Copy)]
pub enum Open {
    Health,
    Readiness,
    Specification,
    Page,
    Socket,
    Demo,
    Guest,
}

pub type Guarded = for<'a> fn(Call<'a>) -> BoxFuture<'a, Answered>;

pub fn all(is_demo: bool) -> impl Iterator<Item = &'static Route> {
    let is_for_demo = |route: &Route| matches!(route.access, Access::Open(Open::Demo | Open::Guest));
    ROUTES.iter().filter(move |route| is_demo || !is_for_demo(route))
}

macro_rules! token {
    ($role:ident, $handler:path) => {
        Access::Token(Role::$role, |call| Box::pin($handler(call)))
    };
}

const KEY: &[&str] = &[super::call::IDEMPOTENCY_KEY];
const PAGED: &[&str] = &["limit", "cursor"];
const NUMBERED: &[&str] = &["offset", "limit", "cursor"];
const NO_AUCTION: &[Code] = &[Code::AuctionNotFound];
const BID_REFUSALS: &[Code] = &[
    Code::AuctionNotFound,
    Code::AuctionNotActive,
    Code::RoundNotOpen,
    Code::AlreadyBid,
    Code::AlreadyWon,
    Code::BidTooLow,
    Code::BidTooHigh,
    Code::InsufficientBalance,
    Code::IdempotencyConflict,
];

static ROUTES: [Route; 32] = [
    post("/collections", token!(Admin, auctions::create_collection))
        .about("createCollection", "Create a collection of gifts")
        .takes(KEY, named::<NewCollection>)
        .creates(named::<Collection>, &[Code::IdempotencyConflict]),
    get("/collections", token!(Bidder, auctions::collections), PAGED)
        .about("listCollections", "List collections, oldest first")
        .gives(list::<Collection>, &[]),
    get("/collections/{collectionId}", token!(Bidder, auctions::collection), &[])
        .about("getCollection", "Show a collection")
        .gives(named::<Collection>, &[Code::CollectionNotFound]),
    post("/auctions", token!(Admin, auctions::create_auction))
        .about("createAuction", "Create an auction")
        .takes(KEY, named::<NewAuction>)
        .creates(
            named::<Auction>,
            &[Code::CollectionNotFound, Code::CollectionBusy, Code::SoldOut, Code::IdempotencyConflict],
        ),
    get("/auctions", token!(Bidder, auctions::auctions), &["status", "collectionId", "limit", "cursor"])
        .about("listAuctions", "List auctions, oldest first")
        .gives(list::<Auction>, &[]),
    get("/auctions/{auctionId}", token!(Bidder, auctions::auction), &[])
        .about("getAuction", "Show an auction")
        .gives(named::<Auction>, NO_AUCTION),
    post("/auctions/{auctionId}/cancel", token!(Admin, auctions::cancel))
        .about("cancelAuction", "Cancel an auction and refund its active bids")
        .gives(named::<Auction>, &[Code::AuctionNotFound, Code::AuctionNotActive]),
    post("/auctions/{auctionId}/bids", token!(Bidder, bids::place))
        .about("placeBid", "Place or raise a bid")
        .takes(KEY, named::<NewBid>)
        .gives(named::<Accepted>, BID_REFUSALS),
    post("/auctions/{auctionId}/bids/batch", token!(Service, bids::place_batch))
        .about("placeBids", "Place many bids; a bad one fails alone")
        .takes(KEY, batch::<NewBid>)
        .gives(results::<Accepted>, &[]),
    get("/auctions/{auctionId}/bids/{userId}", token!(Bidder, bids::latest), &[])
        .about("getBid", "Show a user's latest bid in an auction")
        .gives(named::<Bid>, &[Code::AuctionNotFound, Code::BidNotFound]),
    get("/auctions/{auctionId}/leaderboard", token!(Bidder, auctions::leaderboard), NUMBERED)
        .about("getLeaderboard", "List active bids, best first")
        .gives(list::<Place>, NO_AUCTION),
    get("/auctions/{auctionId}/dashboard", token!(Bidder, bids::dashboard), &["userId"])
        .about("getDashboard", "Show an auction with its top places and the user's bid and wallet")
        .gives(named::<Dashboard>, NO_AUCTION),
    get("/auctions/{auctionId}/rounds", token!(Bidder, auctions::rounds), PAGED)
        .about("listRounds", "List an auction's closed rounds")
        .gives(list::<Round>, NO_AUCTION),
    get("/auctions/{auctionId}/winners", token!(Bidder, auctions::winners), NUMBERED)
        .about("listWinners", "List an auction's awards by serial")
        .gives(history::<Award>, NO_AUCTION),
    get("/awards", token!(Service, auctions::awards), PAGED)
        .about("listAwards", "List every paid award once; nextCursor is never null and stays valid")
        .gives(history::<Award>, &[]),
    post("/users/{userId}/deposits", token!(Service, users::deposit))
        .about("deposit", "Add money to a wallet")
        .takes(KEY, named::<NewPayment>)
        .gives(named::<Paid>, &[Code::BalanceLimit, Code::IdempotencyConflict]),
    post("/users/{userId}/withdrawals", token!(Service, users::withdraw))
        .about("withdraw", "Take available money out of a wallet")
        .takes(KEY, named::<NewPayment>)
        .gives(named::<Paid>, &[Code::InsufficientBalance, Code::IdempotencyConflict]),
    post("/deposits/batch", token!(Service, users::deposit_batch))
        .about("depositMany", "Make many deposits; a bad one fails alone")
        .takes(KEY, batch::<NewDeposit>)
        .gives(results::<Paid>, &[]),
    get("/users/{userId}/wallet", token!(Bidder, users::wallet), &[])
        .about("getWallet", "Show a wallet")
        .gives(named::<Wallet>, &[]),
    get("/users/{userId}/ledger", token!(Bidder, users::ledger), NUMBERED)
        .about("listLedger", "List a wallet's changes, oldest first")
        .gives(history::<LedgerEntry>, &[]),
    get("/users/{userId}/bids", token!(Bidder, bids::of_user), PAGED)
        .about("listBids", "List a user's bids")
        .gives(history::<Bid>, &[]),
    get("/users/{userId}/gifts", token!(Bidder, users::gifts), PAGED)
        .about("listGifts", "List the gifts that a user has won")
        .gives(history::<Award>, &[]),
    get("/totals", token!(Service, users::totals), &[])
        .about("getTotals", "Sum all wallets")
        .gives(named::<Totals>, &[]),
    post("/sequence", token!(Service, auctions::sequence))
        .about("getSequenceNumber", "Get an entity's number, assigning one if it has none")
        .takes(&[], named::<SequenceKey>)
        .gives(named::<Sequence>, &[]),
    get("/healthz", Access::Open(Open::Health), &[])
        .about("getHealth", "Whether the router runs")
        .gives(named::<Health>, &[]),
    get("/readyz", Access::Open(Open::Readiness), &[])
        .about("getReadiness", "Whether every shard can be reached")
        .gives(named::<Health>, &[]),
    get("/demo", Access::Open(Open::Demo), &[])
        .about("getDemo", "Whether this is a demo")
        .gives(named::<DemoNotice>, &[]),
    post("/demo/guest", Access::Open(Open::Guest))
        .about("createGuest", "Log in as a new guest with play money")
        .gives(named::<Guest>, &[Code::RateLimited, Code::OutcomeUnknown]),
    get("/ws/auction", Access::Open(Open::Socket), &[]),
    get("/openapi.json", Access::Open(Open::Specification), &[]),
    get("/", Access::Open(Open::Page), &[]),
    get("/assets/{*path}", Access::Open(Open::Page), &[]),
];

const fn get(path: &'static str, access: Access, options: &'static [&'static str]) -> Route {
    route(Method::GET, path, access, options)
}

const fn post(path: &'static str, access: Access) -> Route {
    route(Method::POST, path, access, &[])
}

const fn route(method: Method, path: &'static str, access: Access, options: &'static [&'static str]) -> Route {
    Route {
        method,
        path,
        access,
        operation: None,
        options,
        body: None,
        status: StatusCode::OK,
        answer: None,
        errors: &[],
    }
}

impl Route {
    const fn about(mut self, name: &'static str, summary: &'static str) -> Self {
        self.operation = Some((name, summary));
        self
    }

    const fn takes(mut self, options: &'static [&'static str], body: Describe) -> Self {
        (self.options, self.body) = (options, Some(body));
        self
    }

    const fn gives(mut self, answer: Describe, errors: &'static [Code]) -> Self {
        (self.answer, self.errors) = (Some(answer), errors);
        self
    }

    const fn creates(mut self, answer: Describe, errors: &'static [Code]) -> Self {
        self.status = StatusCode::CREATED;
        self.gives(answer, errors)
    }
}
