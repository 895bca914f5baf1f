//! The flags of `outcry loadgen`.

use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use serde::Serialize;

/// Bids and bidders are numbered in 32 bits, and each bid keeps a record of 32 bytes.
const MOST_BIDS: i64 = 1_000_000_000;

/// What load to make, and what to measure besides.
#[derive(Clone, clap::Args)]
pub struct Options {
    /// The server to load, as http://HOST:PORT. Without it, a throw-away server is started
    #[arg(long, env = "OUTCRY_URL", requires = "jwt_secret")]
    pub url: Option<String>,
    /// The HS256 secret of the server at --url
    #[arg(long, env = "OUTCRY_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<String>,
    /// What is at --url only answers bids and sends ticks: make no wallet or auction, and verify only the answers
    #[arg(long, env = "OUTCRY_RELAY", requires = "url")]
    pub relay: bool,
    /// Deposit play money even though the server at --url already holds money
    #[arg(long, env = "OUTCRY_ALLOW_OTHER_MONEY")]
    pub allow_other_money: bool,

    /// How many bids to send [default: 200000; 20000 one at a time; at most 3 s of --rate; in a crowd, 10 each]
    #[arg(long, env = "OUTCRY_BIDS", value_parser = value_parser!(u32).range(1..=MOST_BIDS))]
    pub bids: Option<u32>,
    /// How many bidders. With fewer bidders than bids, the later bids are raises [default: one for each bid, or socket]
    #[arg(long, env = "OUTCRY_USERS", value_parser = value_parser!(u32).range(1..=MOST_BIDS))]
    pub users: Option<u32>,
    /// How many auctions run at once; each bidder keeps to one
    #[arg(long, env = "OUTCRY_AUCTIONS", default_value_t = 1, value_parser = value_parser!(u32).range(1..=100_000))]
    pub auctions: u32,
    /// How the bids travel
    #[arg(long, env = "OUTCRY_VIA", value_enum, default_value_t = Via::Service)]
    pub via: Via,
    /// How many connections carry bids [default: service 2, batch 8, http 500, sockets and crowd one for each bidder]
    #[arg(long, env = "OUTCRY_CONNECTIONS", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub connections: Option<u32>,
    /// The most unanswered bids over all connections, for --via service and batch
    #[arg(long, env = "OUTCRY_WINDOW", default_value_t = 32_768, value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub window: u32,
    /// Offer this many bids a second, and time each from when it was due [default: as fast as they are answered; in a crowd, one for each bidder]
    #[arg(long, env = "OUTCRY_RATE", value_name = "PER_SECOND", value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// What the bidders offer
    #[arg(long, env = "OUTCRY_AMOUNTS", value_enum, default_value_t = Amounts::Round)]
    pub amounts: Amounts,
    /// Decides the amounts and the order in which bidders arrive
    #[arg(long, env = "OUTCRY_SEED", default_value_t = 1)]
    pub seed: u64,
    /// The length of a user id, whose first ten characters are digits
    #[arg(long, env = "OUTCRY_USER_ID_LENGTH", default_value_t = 10, value_parser = value_parser!(u8).range(10..=64))]
    pub user_id_length: u8,

    /// Gifts, and so winners, in each auction [default: a tenth of the bidders, at most 1000 in all]
    #[arg(long, env = "OUTCRY_GIFTS", value_parser = value_parser!(u32).range(1..))]
    pub gifts: Option<u32>,
    /// Create the auctions with `refundOutbid`
    #[arg(long, env = "OUTCRY_REFUND_OUTBID")]
    pub refund_outbid: bool,
    /// How the auctions rank equal amounts [default: that of the server]
    #[arg(long, env = "OUTCRY_TIES", value_enum)]
    pub ties: Option<Ties>,
    /// The length of the one round, which every bid must reach [default: estimated from how fast deposits went]
    #[arg(long, env = "OUTCRY_ROUND_MS", value_parser = value_parser!(u64).range(1000..))]
    pub round_ms: Option<u64>,
    /// Cancel the auctions after the last bid, and time the refunds from there
    #[arg(long, env = "OUTCRY_CANCEL")]
    pub cancel: bool,
    /// Run this many sets of auctions in a row with the same bidders. The figures are those of the last
    #[arg(long, env = "OUTCRY_REPEAT", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub repeat: u32,

    /// How many sockets follow the auctions' ticks
    #[arg(long, env = "OUTCRY_SUBSCRIBERS", default_value_t = 0)]
    pub subscribers: u32,
    /// How many of the subscribers never read
    #[arg(long, env = "OUTCRY_STALLED", default_value_t = 0)]
    pub stalled: u32,
    /// Time dashboards with a rank, and deep leaderboard pages, on the full book
    #[arg(long, env = "OUTCRY_READS")]
    pub reads: bool,
    /// Time bids on other auctions while the losers are refunded
    #[arg(long, env = "OUTCRY_NEIGHBOURS")]
    pub neighbours: bool,
    /// Time the awards of another auction with this many winners, which closes while the bids flow
    #[arg(long, env = "OUTCRY_AWARDS", value_name = "WINNERS", value_parser = value_parser!(u32).range(1..=100_000))]
    #[arg(conflicts_with_all = ["repeat", "abuse"])]
    pub awards: Option<u32>,
    /// Make the auctions public, and count the answers a second of the first one's public view
    #[arg(long, env = "OUTCRY_PUBLIC_VIEW")]
    pub public_view: bool,
    /// Measure history's lag while bidding, and hold back new bids whenever it is over this
    #[arg(long, env = "OUTCRY_HISTORY_LAG_MS", value_name = "MS")]
    pub history_lag_ms: Option<u64>,
    /// Do not wait for history: winners are then verified from their bids, and ledgers not at all
    #[arg(long, env = "OUTCRY_NO_HISTORY")]
    pub no_history: bool,
    /// Also report this local process's CPU time for a bid. Processes with one name are added up
    #[arg(long, env = "OUTCRY_CPU_OF", value_name = "NAME=PID", value_delimiter = ',', value_parser = named_process)]
    pub cpu_of: Vec<(String, u32)>,

    /// Kill the throw-away server with -9 after the last bid, and time its restart
    #[arg(long, env = "OUTCRY_RESTART", conflicts_with = "url")]
    pub restart: bool,
    /// Bid once more, beside every kind of abuse of the throw-away server; this many sockets for each kind of flood
    #[arg(long, env = "OUTCRY_ABUSE", value_name = "SOCKETS", conflicts_with_all = ["url", "restart"])]
    #[arg(value_parser = value_parser!(u32).range(1..=2500))]
    pub abuse: Option<u32>,
    /// How many shards the throw-away server has [default: that of `serve`]
    #[arg(long, alias = "shards", env = "OUTCRY_SERVER_SHARDS", conflicts_with = "url")]
    pub server_shards: Option<u16>,
    /// Let the throw-away server write an archive, in a folder beside its data
    #[arg(long, env = "OUTCRY_SERVER_ARCHIVE", conflicts_with = "url")]
    pub server_archive: bool,
    /// The `outcry` to run as the throw-away server [default: this one]
    #[arg(long, env = "OUTCRY_SERVER_BINARY", value_name = "FILE", conflicts_with = "url")]
    pub server_binary: Option<PathBuf>,
    /// Where the throw-away server's data goes. On tmpfs a sync is free, so use a disk [default: the temporary directory]
    #[arg(long, env = "OUTCRY_SCRATCH_DIR")]
    pub scratch_dir: Option<PathBuf>,

    /// Print the report as one JSON object
    #[arg(long, env = "OUTCRY_JSON")]
    pub json: bool,
}

/// How bids reach the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// Pipelined over a few WebSockets, with a service token
    #[default]
    Service,
    /// One at a time over each bidder's own WebSocket, with the bidder's token
    Sockets,
    /// The same, at random moments, by bidders who also follow the ticks
    Crowd,
    /// One in each HTTP request, with a service token
    Http,
    /// Many in each HTTP request, with a service token
    Batch,
}

/// How amounts are spread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Amounts {
    /// As people bid: round, mostly low and now and then very high, so that ties are common
    #[default]
    Round,
    /// At random among a million values
    Uniform,
    /// The same for everybody, so that paddles decide
    Equal,
    /// Each bid higher than all that were sent before it
    Rising,
}

/// An auction's `ties`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Ties {
    FirstToEnter,
    FirstToReach,
}

impl Via {
    pub(crate) fn has_own_sockets(self) -> bool {
        matches!(self, Self::Sockets | Self::Crowd)
    }

    pub(crate) fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Batch)
    }

    pub(crate) fn is_one_at_a_time(self) -> bool {
        matches!(self, Self::Sockets | Self::Crowd | Self::Http)
    }
}

fn named_process(text: &str) -> Result<(String, u32), &'static str> {
    let (name, pid) = text.split_once('=').ok_or("expected NAME=PID")?;
    Ok((name.to_owned(), pid.parse().map_err(|_| "the process id is not a number")?))
}
