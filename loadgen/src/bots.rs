//! The demo's auctioneer and bidders: short auctions one after another, and bots with lifelike habits.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use outcry_api::{ApiError, Code, answer::Status};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    client::{Client, path},
    ending::time_left,
    views::Auction,
};

const BOTS: usize = 40;
/// No bot goes higher, so a guest with 10,000 play coins can always win, and more than once.
const HIGHEST_LIMIT: u64 = 2400;
const MIN_BID: u64 = 50;
const MIN_RAISE: u64 = 10;
/// The end of a round, when snipers wake up and everybody hurries.
const LAST_SECONDS: Duration = Duration::from_secs(5);
/// Lets a visitor see a result before the next auction draws the eye.
const INTERMISSION: Duration = Duration::from_secs(3);

const GIFTS: [&str; 12] = [
    "Paper Crane",
    "Amber Lantern",
    "Pocket Comet",
    "Glass Heron",
    "Brass Compass",
    "Velvet Moth",
    "Midnight Teapot",
    "Origami Fox",
    "Silver Acorn",
    "Clockwork Finch",
    "Jade Kite",
    "Lighthouse in a Jar",
];

/// The kinds of auction that run side by side.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// Telegram's rules: a longer first round, extensions, early refunds and a second win.
    Drop,
    CarryOver,
    SingleBid,
}

struct Bot {
    user_id: String,
    /// What the gift is worth to it.
    limit: u64,
    /// Bids only in a round's last seconds.
    is_sniper: bool,
    /// Its last accepted amount.
    amount: u64,
    /// Whether it can still bid in this auction.
    is_in: bool,
}

/// Keeps auctions running on the server at `url`, with bots bidding in them.
pub async fn run(url: &str, secret: &[u8]) -> Result<()> {
    let client = Client::new(url, secret)?;
    let formats = [Format::Drop, Format::CarryOver, Format::SingleBid];
    let stages = formats
        .into_iter()
        .enumerate()
        .map(|(index, format)| stage(&client, format, GIFTS.into_iter().skip(index).step_by(formats.len()).collect()));
    try_join_all(stages).await.map(drop)
}

async fn stage(client: &Client, format: Format, names: Vec<&str>) -> Result<()> {
    for name in names.iter().cycle() {
        play(client, format, client.create_auction(format.settings(name)).await?).await?;
        sleep(INTERMISSION).await;
    }
    Ok(())
}

async fn play(client: &Client, format: Format, mut auction: Auction) -> Result<()> {
    let mut bots: Vec<_> = (0..BOTS).map(Bot::new).collect();
    let deposit = |bot: &Bot| json!({"userId": bot.user_id, "amount": 2 * bot.limit, "requestId": auction.id});
    let deposits = json!({"items": bots.iter().map(deposit).collect::<Vec<_>>()});
    client.post::<IgnoredAny>("/deposits/batch", deposits.to_string()).await?;

    // Early birds fill the board with low bids, so that it is never seen empty.
    for bot in bots.iter_mut().filter(|bot| !bot.is_sniper).take(6) {
        bot.bid(client, format, &auction, MIN_BID + 5 * fastrand::u64(..20)).await?;
    }
    while auction.status == Status::Active {
        let is_ending = time_left(&auction) < LAST_SECONDS;
        sleep(format.pause(is_ending)).await;
        auction = client.refresh(&auction).await?;
        let Some(price) = auction.price_to_win else { continue };

        // A bot whose bid is within a coin of the price is the last of the winners, or just behind.
        let is_tempted = |bot: &&mut Bot| {
            bot.is_in && bot.amount + 1 < price && price + MIN_RAISE <= bot.limit && (is_ending || !bot.is_sniper)
        };
        // Those who have bid and were outbid come back more readily than newcomers step in.
        let eagerness = |bot: &&mut Bot| fastrand::u32(..if bot.amount > 0 { 140 } else { 100 });
        if let Some(bot) = bots.iter_mut().filter(is_tempted).max_by_key(eagerness) {
            let boldness = if fastrand::u8(..8) == 0 { 300 } else { 80 };
            let amount = (price + MIN_RAISE + fastrand::u64(..boldness)).next_multiple_of(5).min(bot.limit);
            bot.bid(client, format, &auction, amount).await?;
        }
    }
    Ok(())
}

impl Format {
    fn settings(self, name: &str) -> Value {
        let round = |seconds: u32| json!({"durationMs": seconds * 1000, "gifts": 4});
        match self {
            Self::Drop => json!({
                "name": name, "minBid": MIN_BID, "minRaise": MIN_RAISE,
                "rounds": [round(40), round(25), round(25), round(25)],
                "extension": {"top": 3, "windowMs": 4000, "maxCount": 2},
                "refundOutbid": true, "maxWinsPerUser": 2,
            }),
            Self::CarryOver => json!({
                "name": name, "minBid": MIN_BID, "totalGifts": 9, "totalRounds": 3, "roundDurationMs": 30_000,
            }),
            Self::SingleBid => json!({
                "name": name, "mode": "single_bid", "minBid": MIN_BID,
                "totalGifts": 6, "giftsPerRound": 3, "totalRounds": 2, "roundDurationMs": 25_000,
            }),
        }
    }

    fn pause(self, is_ending: bool) -> Duration {
        // With one bid each, the bots must last for all the rounds.
        let slowness = if self == Self::SingleBid { 2 } else { 1 };
        slowness * Duration::from_millis(fastrand::u64(if is_ending { 250..750 } else { 600..1600 }))
    }
}

impl Bot {
    fn new(index: usize) -> Self {
        Self {
            user_id: format!("bot-{:02}", index + 1),
            limit: 50 * fastrand::u64(8..=HIGHEST_LIMIT / 50),
            is_sniper: index % 5 == 4,
            amount: 0,
            is_in: true,
        }
    }

    async fn bid(&mut self, client: &Client, format: Format, auction: &Auction, amount: u64) -> Result<()> {
        let bid = json!({"userId": self.user_id, "amount": amount, "requestId": fastrand::u64(..).to_string()});
        match client.post(&path(auction, "/bids"), bid.to_string()).await {
            Ok(IgnoredAny) => (self.amount, self.is_in) = (amount, format != Format::SingleBid),
            // A refusal is part of the game: the round has just closed, the price has moved, or the bot has won.
            Err(error) => self.is_in = error.downcast::<ApiError>()?.code != Code::AlreadyWon,
        }
        Ok(())
    }
}
