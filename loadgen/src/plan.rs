//! Who bids what, where and when. A *bidder* is a place in the order of arrival; a *user* is a place in the order of funding.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{Amounts, Options, Via};

/// How many values a uniform amount is drawn from.
const UNIFORM_SPAN: u64 = 1_000_000;
const EQUAL_AMOUNT: u64 = 100;
/// The API's limit on a bidder's requests, and the burst that it allows.
const BIDDER_RATE: u32 = 50;
const BIDDER_BURST: u32 = 100;

/// The options with every default filled in.
pub struct Plan {
    pub via: Via,
    pub amounts: Amounts,
    pub bids: u32,
    pub users: u32,
    pub auctions: u32,
    pub gifts: u32,
    pub connections: u32,
    /// The most unanswered bids on one connection.
    pub depth: u32,
    pub rate: Option<u32>,
    pub seed: u64,
    /// Starts each user id, so that runs against one server do not share wallets.
    tag: u16,
    user_id_length: usize,
    /// Shuffled, so that the server does not meet wallets in the order in which it made them.
    arrivals: Vec<u32>,
}

impl Plan {
    pub fn new(options: &Options) -> Result<Self> {
        let Options { via, rate, auctions, .. } = *options;
        let short_run = if via.is_one_at_a_time() { 20_000 } else { 200_000 };
        let short_run = rate.map_or(short_run, |rate| rate.saturating_mul(3).min(short_run));
        let bids = options.bids.unwrap_or(short_run.max(options.users.unwrap_or(0)));
        let users = match (via, options.users, options.connections) {
            (Via::Sockets, None, None) => 500,
            (Via::Sockets, users, sockets) => users.unwrap_or(u32::MAX).min(sockets.unwrap_or(u32::MAX)),
            (_, users, _) => users.unwrap_or(bids),
        }
        .min(bids);
        ensure!(auctions <= users, "{auctions} auctions need as many bidders, but there are {users}");
        ensure!(options.stalled <= options.subscribers, "--stalled cannot be more than --subscribers");
        ensure!(
            !options.restart || options.subscribers == 0,
            "--restart would cut the subscribers off: measure one at a time"
        );

        let connections = match via {
            Via::Service => options.connections.unwrap_or(2),
            Via::Sockets => users,
            // At a low rate, more would sit idle until the server closed them.
            Via::Http => options.connections.unwrap_or(rate.unwrap_or(u32::MAX).min(500)),
            // A batch goes to one auction, so all of a connection's bidders must be in the same one.
            Via::Batch => options.connections.unwrap_or(8).next_multiple_of(auctions),
        }
        .min(users);
        // A bidder's second bid only queues behind the first, so a window wider than the bidders adds nothing.
        let share = (options.window.min(users) / connections).max(1);
        let depth = match via {
            Via::Service => share,
            Via::Batch => share.min(outcry_api::limits::BATCH_ITEMS as u32),
            Via::Sockets | Via::Http => 1,
        };

        Ok(Self {
            via,
            amounts: options.amounts,
            bids,
            users,
            auctions,
            gifts: options.gifts.unwrap_or(((users / 10).min(1000) / auctions).max(1)),
            connections,
            depth,
            rate,
            seed: options.seed,
            tag: fastrand::u16(..),
            user_id_length: options.user_id_length.into(),
            arrivals: shuffled(users, options.seed),
        })
    }

    /// A light, steady load by other users on other auctions, which lasts until it is stopped.
    pub fn neighbours(&self) -> Self {
        let users = 1000;
        Self {
            via: Via::Service,
            amounts: Amounts::Uniform,
            bids: 1_000_000,
            users,
            // Several, so that some are likely to share the busy auction's shard.
            auctions: 8,
            gifts: 1,
            connections: 1,
            depth: users,
            rate: Some(1000),
            tag: self.tag.wrapping_add(1),
            arrivals: shuffled(users, self.seed),
            ..*self
        }
    }

    pub fn user(&self, bidder: u32) -> u32 {
        self.arrivals[bidder as usize]
    }

    pub fn auction(&self, bidder: u32) -> u32 {
        bidder % self.auctions
    }

    /// The amount of a bidder's bid in their `pass`, from 0, when `sent` bids have gone before it. It grows with each pass.
    pub fn amount(&self, bidder: u32, pass: u32, sent: u32) -> u64 {
        let pass = u64::from(pass);
        match self.amounts {
            Amounts::Uniform => {
                1 + pass * UNIFORM_SPAN + mix(mix(self.seed) ^ (pass << 32 | u64::from(bidder))) % UNIFORM_SPAN
            }
            Amounts::Equal => EQUAL_AMOUNT + pass,
            Amounts::Rising => 1 + u64::from(sent),
        }
    }

    /// What a wallet needs for one auction.
    pub fn highest_amount(&self) -> u64 {
        match self.amounts {
            Amounts::Uniform => u64::from(self.passes()) * UNIFORM_SPAN,
            Amounts::Equal => EQUAL_AMOUNT + u64::from(self.passes()),
            Amounts::Rising => self.bids.into(),
        }
    }

    /// How long the bidding takes however fast the server is.
    pub fn least_duration(&self) -> Duration {
        let paced = self.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(self.bids.into()) / rate);
        let limited = if self.via == Via::Sockets { self.passes().saturating_sub(BIDDER_BURST) } else { 0 };
        paced.max(Duration::from_secs(limited.into()) / BIDDER_RATE)
    }

    /// Appends the user's id: the run's tag and the user's number in hex, then noise up to the length, as in a UUID.
    pub fn write_user_id(&self, user: u32, out: &mut Vec<u8>) {
        let end = out.len() + self.user_id_length;
        out.extend_from_slice(&hex(self.tag.into())[4..]);
        out.extend_from_slice(&hex(user));
        let mut noise = u64::from(user);
        while out.len() < end {
            noise = mix(noise);
            out.extend_from_slice(&hex(noise as u32));
        }
        out.truncate(end);
    }

    pub fn user_id(&self, user: u32) -> String {
        let mut id = Vec::new();
        self.write_user_id(user, &mut id);
        id.into_iter().map(char::from).collect()
    }

    pub fn bidder_id(&self, bidder: u32) -> String {
        self.user_id(self.user(bidder))
    }

    /// Whether an id carries this user's number.
    pub fn names_user(id: &str, user: u32) -> bool {
        id.as_bytes().get(4..12) == Some(&hex(user))
    }

    fn passes(&self) -> u32 {
        self.bids.div_ceil(self.users)
    }
}

fn shuffled(users: u32, seed: u64) -> Vec<u32> {
    let mut order: Vec<u32> = (0..users).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order
}

fn mix(value: u64) -> u64 {
    fastrand::Rng::with_seed(value).u64(..)
}

fn hex(value: u32) -> [u8; 8] {
    std::array::from_fn(|digit| b"0123456789abcdef"[(value >> (28 - 4 * digit) & 15) as usize])
}

#[cfg(test)]
pub mod tests {
    use std::collections::HashSet;

    use clap::{Args, Command, FromArgMatches};

    use super::*;

    pub fn plan(flags: &str) -> Plan {
        let command = Options::augment_args(Command::new("loadgen").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        Plan::new(&Options::from_arg_matches(&matches).unwrap()).unwrap()
    }

    #[test]
    fn bidders_are_the_funded_users_in_another_order() {
        let plan = plan("--bids 1000 --user-id-length 36");
        let arriving: Vec<_> = (0..1000).map(|bidder| plan.bidder_id(bidder)).collect();
        let funded: Vec<_> = (0..1000).map(|user| plan.user_id(user)).collect();
        assert_ne!(arriving, funded);
        assert!(funded.iter().zip(0..).all(|(id, user)| id.len() == 36 && Plan::names_user(id, user)));
        assert_eq!(HashSet::<String>::from_iter(arriving), HashSet::from_iter(funded));
    }

    #[test]
    fn each_raise_is_higher_and_funded() {
        for amounts in ["uniform", "equal", "rising"] {
            let plan = plan(&format!("--bids 95 --users 10 --amounts {amounts}"));
            let mut last = [0; 10];
            for sent in 0..95 {
                let amount = plan.amount(sent % 10, sent / 10, sent);
                let previous = std::mem::replace(&mut last[sent as usize % 10], amount);
                assert!(previous < amount && amount <= plan.highest_amount(), "{amounts}: {previous}, then {amount}");
            }
        }
    }

    #[test]
    fn a_batch_connection_keeps_to_one_auction() {
        let plan = plan("--via batch --bids 1000 --auctions 3 --connections 4");
        assert!((0..1000).all(|bidder| plan.auction(bidder) == plan.auction(bidder % plan.connections)));
    }
}
