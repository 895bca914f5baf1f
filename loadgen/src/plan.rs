//! Who bids what, where and when. A *bidder* is a place in the order of arrival; a *user* is a place in the order of funding.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{
    ids::{UserIds, mix},
    options::{Amounts, Options, Ties, Via},
};

/// How many values a uniform amount is drawn from.
const UNIFORM_SPAN: u64 = 1_000_000;
/// A round amount is at least this, and one in `n` is over `n` times as much, up to the highest.
const LOWEST_ROUND: u64 = 100;
const HIGHEST_ROUND: u64 = 10_000_000;
/// What a raise of a round amount adds on average, in tens.
const ROUND_RAISE: u64 = 100;
/// How many bids each bidder of a crowd makes, unless told.
const CROWD_PASSES: u32 = 10;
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
    pub ties: Option<Ties>,
    pub connections: u32,
    /// The most unanswered bids on one connection.
    pub depth: u32,
    pub rate: Option<u32>,
    pub seed: u64,
    pub user_ids: UserIds,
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
            (Via::Sockets | Via::Crowd, None, None) => 500,
            (Via::Sockets | Via::Crowd, users, sockets) => users.unwrap_or(u32::MAX).min(sockets.unwrap_or(u32::MAX)),
            (_, users, _) => users.unwrap_or(bids),
        };
        let (bids, users, rate) = match via {
            // Everybody bids equally often.
            Via::Crowd => {
                (options.bids.unwrap_or(CROWD_PASSES * users).next_multiple_of(users), users, rate.or(Some(users)))
            }
            _ => (bids, users.min(bids), rate),
        };
        ensure!(auctions <= users, "{auctions} auctions need as many bidders, but there are {users}");
        ensure!(options.stalled <= options.subscribers, "--stalled cannot be more than --subscribers");
        ensure!(
            !options.restart || options.subscribers == 0,
            "--restart would cut the subscribers off: measure one at a time"
        );

        let connections = match via {
            Via::Service => options.connections.unwrap_or(2),
            Via::Sockets | Via::Crowd => users,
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
            Via::Sockets | Via::Crowd | Via::Http => 1,
        };

        Ok(Self {
            via,
            amounts: options.amounts,
            bids,
            users,
            auctions,
            gifts: options.gifts.unwrap_or(((users / 10).min(1000) / auctions).max(1)),
            ties: options.ties,
            connections,
            depth,
            rate,
            seed: options.seed,
            user_ids: UserIds::new(options.user_id_length.into()),
            arrivals: shuffled(users, options.seed),
        })
    }

    /// A light, steady load by other users on other auctions, which lasts until it is stopped.
    pub fn neighbours(&self) -> Self {
        let users = 1000;
        Self {
            via: Via::Service,
            amounts: Amounts::Round,
            bids: 1_000_000,
            users,
            // Several, so that some are likely to share the busy auction's shard.
            auctions: 8,
            gifts: 1,
            connections: 1,
            depth: users,
            rate: Some(1000),
            user_ids: self.user_ids.after(self.users),
            arrivals: shuffled(users, self.seed),
            ..*self
        }
    }

    /// One bid from each of as many further users as there are gifts.
    pub fn winners(&self, users: u32) -> Self {
        let others = self.neighbours();
        let (user_ids, arrivals) = (others.user_ids.after(others.users), shuffled(users, self.seed));
        Self { bids: users, users, auctions: 1, gifts: users, depth: users, rate: None, user_ids, arrivals, ..others }
    }

    /// Where a bid comes among all the plan's, which at a set rate says when it is due. A crowd keeps no order in a pass.
    pub fn place(&self, bidder: u32, pass: u32) -> u64 {
        let users = u64::from(self.users);
        u64::from(pass) * users
            + if self.via == Via::Crowd { mix(self.random(bidder, pass)) % users } else { bidder.into() }
    }

    pub fn user(&self, bidder: u32) -> u32 {
        self.arrivals[bidder as usize]
    }

    pub fn auction(&self, bidder: u32) -> u32 {
        bidder % self.auctions
    }

    /// The amount of a bidder's bid in their `pass`, from 0, when `sent` bids have gone before it. It grows with each pass.
    pub fn amount(&self, bidder: u32, pass: u32, sent: u32) -> u64 {
        let (random, pass) = (self.random(bidder, pass), u64::from(pass));
        match self.amounts {
            Amounts::Round if pass == 0 => round_amount(random),
            Amounts::Round => {
                round_amount(self.random(bidder, 0)) + pass * ROUND_RAISE - random % 10 * (ROUND_RAISE / 10)
            }
            Amounts::Uniform => 1 + pass * UNIFORM_SPAN + random % UNIFORM_SPAN,
            Amounts::Equal => EQUAL_AMOUNT + pass,
            Amounts::Rising => 1 + u64::from(sent),
        }
    }

    /// What a wallet needs for one auction.
    pub fn highest_amount(&self) -> u64 {
        match self.amounts {
            Amounts::Round => HIGHEST_ROUND + u64::from(self.passes()) * ROUND_RAISE,
            Amounts::Uniform => u64::from(self.passes()) * UNIFORM_SPAN,
            Amounts::Equal => EQUAL_AMOUNT + u64::from(self.passes()),
            Amounts::Rising => self.bids.into(),
        }
    }

    /// How long the bidding takes however fast the server is.
    pub fn least_duration(&self) -> Duration {
        let paced = self.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(self.bids.into()) / rate);
        let limited = if self.via.has_own_sockets() { self.passes().saturating_sub(BIDDER_BURST) } else { 0 };
        paced.max(Duration::from_secs(limited.into()) / BIDDER_RATE)
    }

    pub fn user_id(&self, user: u32) -> String {
        let mut id = Vec::new();
        self.user_ids.write(user, &mut id);
        id.into_iter().map(char::from).collect()
    }

    pub fn bidder_id(&self, bidder: u32) -> String {
        self.user_id(self.user(bidder))
    }

    fn random(&self, bidder: u32, pass: u32) -> u64 {
        mix(mix(self.seed) ^ (u64::from(pass) << 32 | u64::from(bidder)))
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

/// Drawn from a Pareto distribution, and cut to one significant digit or to two.
fn round_amount(random: u64) -> u64 {
    let amount = ((LOWEST_ROUND << 32) / ((random >> 32) + 1)).min(HIGHEST_ROUND) as u32;
    let unit = 10_u32.pow(amount.ilog10() - (random & 1) as u32);
    (amount - amount % unit).into()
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
        assert!(funded.iter().zip(0..).all(|(id, user)| id.len() == 36 && plan.user_ids.names(id, user)));
        assert_eq!(HashSet::<String>::from_iter(arriving), HashSet::from_iter(funded));
    }

    #[test]
    fn each_raise_is_higher_and_funded() {
        for amounts in ["round", "uniform", "equal", "rising"] {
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
    fn round_amounts_tie_often_and_have_a_long_tail() {
        let plan = plan("--bids 100000");
        let amounts = Vec::from_iter((0..plan.users).map(|bidder| plan.amount(bidder, 0, bidder)));
        let over = |least| amounts.iter().filter(|&&amount| amount >= least).count();
        assert!(HashSet::<&u64>::from_iter(&amounts).len() < 400 && amounts.iter().all(|amount| amount % 10 == 0));
        assert!((9000..11_000).contains(&over(1000)) && (50..150).contains(&over(100_000)));
    }

    #[test]
    fn each_bidder_of_a_crowd_bids_once_in_each_second_at_no_fixed_moment() {
        let plan = plan("--via crowd --users 1000 --bids 2500");
        assert_eq!((plan.bids, plan.connections, plan.rate), (3000, 1000, Some(1000)));
        assert!((0..1000).all(|bidder| (0..4).all(|pass| plan.place(bidder, pass) / 1000 == u64::from(pass))));
        assert!((0..1000).filter(|&bidder| plan.place(bidder, 1) == plan.place(bidder, 0) + 1000).count() < 10);
    }

    #[test]
    fn a_batch_connection_keeps_to_one_auction() {
        let plan = plan("--via batch --bids 1000 --auctions 3 --connections 4");
        assert!((0..1000).all(|bidder| plan.auction(bidder) == plan.auction(bidder % plan.connections)));
    }
}
