//! The course of a run: fund, then for each set of auctions bid, end and verify.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures_util::{FutureExt, future::OptionFuture};
use indicatif::ProgressBar;
use outcry_api::{Code, answer::Totals, field::Id};
use serde_json::json;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    Options, Report, Via,
    abuse::{Abuse, Targets},
    awards::{self, SideAuction},
    bidding::{BidLog, Control, Sender},
    client::{Client, PARALLEL_REQUESTS, each},
    ending::{self, Ending},
    expected::{Faults, expected_results},
    funding::fund,
    history_lag,
    plan::Plan,
    process, progress, public_view,
    reads::{self, ShownRank},
    report::{AbuseReport, millis},
    server::Server,
    subscribers::Subscribers,
    verify::{Accounts, Outcome, await_history},
    views::Auction,
};

/// A bid is allowed the time of this many deposits: it takes two commits to their one, and the rest is margin.
const DEPOSITS_PER_BID: f64 = 5.0;
/// Single deposits have a margin of their own: they are timed on new connections, with a heavier client.
const SINGLE_DEPOSITS_PER_BID: f64 = 3.0;
/// On top of the estimate, for a stall that a short run's deposits did not meet.
const SPARE_TIME: Duration = Duration::from_secs(2);
/// Allowed for creating or subscribing to one auction, and for one subscriber to subscribe.
const TIME_PER_AUCTION: Duration = Duration::from_millis(1);
const TIME_PER_SUBSCRIBER: Duration = Duration::from_micros(200);
/// The round of an auction that is going to be cancelled.
const ENDLESS_ROUND: Duration = Duration::from_secs(24 * 3600);
/// The neighbours are already bidding when the deadline comes.
const NEIGHBOURS_HEAD_START: Duration = Duration::from_millis(50);

struct Run<'a> {
    options: &'a Options,
    client: Client,
    server: Option<&'a mut Server>,
    plan: Arc<Plan>,
    neighbours: Option<Arc<Plan>>,
    subscribers: Option<Subscribers>,
    /// How much the server grew while the subscribers connected, until they have also subscribed.
    subscriber_bytes: Option<u64>,
    report: Report,
    faults: Faults,
}

pub async fn run(options: &Options, plan: Plan, client: Client, server: Option<&mut Server>) -> Result<Report> {
    let held = if options.relay { "0".to_owned() } else { client.get::<Totals>("/totals").await?.deposited };
    ensure!(
        held == "0" || options.allow_other_money,
        "the server already holds money ({held} deposited), and play money would be mixed with it for good: \
         use an empty server, or say --allow-other-money"
    );
    let Plan { via, amounts, users, auctions, connections, .. } = plan;
    let mut run = Run {
        options,
        client,
        server,
        neighbours: options.neighbours.then(|| Arc::new(plan.neighbours())),
        plan: Arc::new(plan),
        subscribers: None,
        subscriber_bytes: None,
        report: Report { via, amounts, users, auctions, connections, ..Report::default() },
        faults: Faults::default(),
    };
    // Before the deposits, whose freed buffers would hide what the sockets take.
    run.connect_subscribers().await?;
    if options.relay {
        run.bid(Sender::connect(&run.client, &run.plan).await?, &[Id(Default::default())], Control::default()).await?;
    } else {
        run.fund_and_bid(held == "0").await?;
    }
    Ok(Report {
        file_system: run.server.as_ref().and_then(|server| server.file_system()),
        verified: run.faults.0.is_empty(),
        faults: run.faults.0,
        ..run.report
    })
}

impl Run<'_> {
    async fn connect_subscribers(&mut self) -> Result<()> {
        let Options { subscribers, stalled, .. } = *self.options;
        if subscribers > 0 {
            let before = self.server_bytes();
            self.subscribers = Some(Subscribers::connect(&self.client, subscribers, stalled).await?);
            self.subscriber_bytes = self.server_growth(before);
        }
        Ok(())
    }

    async fn fund_and_bid(&mut self, was_empty: bool) -> Result<()> {
        let options = self.options;
        let mut accounts = self.fund(was_empty && options.abuse.is_none()).await?;
        let targets = match options.abuse {
            Some(size) => Some(Arc::new(Targets::create(&self.client, size).await?)),
            None => None,
        };
        for _ in 0..options.repeat {
            self.run_auctions(&mut accounts, None).await?;
        }
        if let Some(targets) = &targets {
            let (quiet_latency_ms, quiet_rss_bytes) = (self.report.latency_ms, self.server_bytes());
            let quiet = AbuseReport { quiet_latency_ms, quiet_rss_bytes, ..AbuseReport::default() };
            let abuse = Abuse::start(&self.client, targets, self.server_pid(), quiet).await?;
            self.run_auctions(&mut accounts, Some(abuse)).await?;
        }
        Ok(())
    }

    async fn fund(&mut self, is_only_money: bool) -> Result<Accounts> {
        let sets = u64::from(self.options.repeat) + u64::from(self.options.abuse.is_some());
        let funded = self.plan.highest_amount() * sets;
        self.report.deposits_per_second = fund(&self.client, &self.plan, funded).await?;
        let mut deposited = u128::from(funded) * u128::from(self.plan.users);
        if let Some(plan) = &self.neighbours {
            fund(&self.client, plan, plan.highest_amount()).await?;
            deposited += u128::from(plan.highest_amount()) * u128::from(plan.users);
        }
        Ok(Accounts {
            funded,
            deposited: is_only_money.then_some(deposited),
            spent_by_others: 0,
            spent: Default::default(),
        })
    }

    /// The abuse, if any, lasts until the last bid is answered.
    async fn run_auctions(&mut self, accounts: &mut Accounts, abuse: Option<Abuse>) -> Result<()> {
        let Options { refund_outbid, cancel, no_history, .. } = *self.options;
        let plan = self.plan.clone();
        let sender = Sender::connect(&self.client, &plan).await?;
        let auctions = create_auctions(&self.client, &plan, self.round_length(), Some(self.options)).await?;
        let (client, control) = (self.client.clone(), Control::default());
        let allowed_lag = self.options.history_lag_ms.map(Duration::from_millis);
        let lag = allowed_lag.map(|allowed| history_lag::measure(&client, allowed, &control.holds, &control.stop));
        // Side by side, since history may show the last deposits only after the deadline.
        let ((records, ranks, ended), lag) = tokio::try_join!(
            async {
                let records =
                    self.bid_and_time_awards(sender, &ids(&auctions), control.clone(), accounts).await?.records;
                self.report.abuse = abuse.map(Abuse::stop);
                Ok((records, self.read_and_end(&auctions).await?, Instant::now()))
            },
            OptionFuture::from(lag).map(Option::transpose),
        )?;
        if let Some(lag) = lag {
            self.report.history_lag_ms = Some(millis(lag.longest));
            accounts.add_others(lag.deposited.into(), 0);
        }
        let totals = self.client.get("/totals").await?;
        if !no_history {
            await_history(&self.client, &plan, &auctions).await?;
            self.report.history_ms = Some(millis(ended.elapsed()));
        }

        // Only now, so that the sort takes no core from anything that is timed.
        let mut faults = std::mem::take(&mut self.faults);
        let (results, mut faults) =
            spawn_blocking(move || (expected_results(&plan, records, refund_outbid, &mut faults), faults)).await?;
        let outcome = Outcome {
            client: &self.client,
            plan: &self.plan,
            auctions: &auctions,
            results: &results,
            gifts: if cancel { 0 } else { self.plan.gifts },
            has_history: !no_history,
        };
        outcome.verify(accounts, totals, &mut faults).await?;
        outcome.verify_ranks(&ranks, refund_outbid, &mut faults);
        self.faults = faults;

        self.note_peak_memory();
        if let Some(bytes) = self.server_bytes() {
            self.report.server_rss_bytes_after_each.get_or_insert_default().push(bytes);
        }
        Ok(())
    }

    fn round_length(&self) -> Duration {
        let Self { options, plan, report, .. } = self;
        if let Some(round_ms) = options.round_ms {
            return Duration::from_millis(round_ms);
        }
        if options.cancel {
            return ENDLESS_ROUND;
        }
        let cost = if plan.via.is_one_at_a_time() { SINGLE_DEPOSITS_PER_BID } else { DEPOSITS_PER_BID };
        let flat_out = Duration::from_secs_f64(f64::from(plan.bids) * cost / report.deposits_per_second);
        flat_out.max(plan.least_duration().mul_f64(1.1))
            + if options.restart { flat_out + SPARE_TIME } else { Duration::ZERO }
            + if options.reads { 2 * reads::TIME_FOR_EACH } else { Duration::ZERO }
            + if options.public_view { public_view::TIME } else { Duration::ZERO }
            + if options.awards.is_some() { awards::ROUND } else { Duration::ZERO }
            + TIME_PER_AUCTION * plan.auctions
            + TIME_PER_SUBSCRIBER * (options.subscribers + if plan.via == Via::Crowd { plan.users } else { 0 })
            + SPARE_TIME
    }

    /// All that comes between the last bid and the last refund. Returns the ranks that the server showed.
    async fn read_and_end(&mut self, auctions: &[Auction]) -> Result<Vec<ShownRank>> {
        if self.options.restart {
            self.restart().await?;
        }
        let mut ranks = Vec::new();
        if self.options.reads {
            ranks = reads::measure(&self.client, &self.plan, auctions, &mut self.report).await?;
        }

        if self.options.public_view {
            self.report.public_views_per_second = Some(public_view::measure(&self.client, auctions[0].id).await?);
        }

        let Ending { close, refund } = self.end(auctions).await?;
        (self.report.close_ms, self.report.refund_ms) = (close.map(millis), millis(refund));
        Ok(ranks)
    }

    async fn bid_and_time_awards(
        &mut self,
        sender: Sender,
        auctions: &[Id],
        control: Control,
        accounts: &mut Accounts,
    ) -> Result<BidLog> {
        let client = self.client.clone();
        let side = self.options.awards.map(|winners| SideAuction::open(&client, self.plan.winners(winners)));
        let side = OptionFuture::from(side).await.transpose()?;
        let ((log, ended), awards) = tokio::try_join!(
            async {
                let log = self.bid(sender, auctions, control.clone()).await?;
                control.stop.cancel();
                Ok((log, Instant::now()))
            },
            OptionFuture::from(side.as_ref().map(|side| side.time_awards(&client))).map(Option::transpose),
        )?;
        if let Some((side, (closed, delay))) = side.zip(awards) {
            ensure!(closed < ended, "the bids ended before the auction of --awards closed: send more, or set --rate");
            self.report.awards_ms = Some(millis(delay));
            accounts.add_others(side.deposited, side.spent);
        }
        Ok(log)
    }

    async fn bid(&mut self, sender: Sender, auctions: &[Id], control: Control) -> Result<BidLog> {
        let sender = sender.subscribe(&self.client, auctions).await?;
        if let Some(subscribers) = &self.subscribers {
            let before = self.server_bytes();
            subscribers.follow(auctions).await?;
            if let (Some(connecting), Some(subscribing)) = (self.subscriber_bytes.take(), self.server_growth(before)) {
                self.report.bytes_per_idle_socket =
                    Some((connecting + subscribing) / u64::from(self.options.subscribers));
            }
            subscribers.start_counting();
        }
        let mut processes = self.options.cpu_of.clone();
        processes.push(("client".into(), std::process::id()));
        processes.extend(self.server_pid().map(|pid| ("server".into(), pid)));
        let cpu_before = process::Cpu::of(&processes);

        let bar = progress::bar("bidding", self.plan.bids.into());
        let log = sender.run(&self.client, auctions, bar, control).await?;

        let report = &mut self.report;
        let cpu = process::Cpu::of(&processes).per_bid(&cpu_before, log.answered());
        (report.cpu_micros_per_bid, report.thread_micros_per_bid) = (cpu.totals, cpu.threads);
        if let Some(subscribers) = &self.subscribers {
            subscribers.stop_counting(report);
        }
        (report.accepted, report.refused) = (log.accepted, log.answered() - log.accepted);
        (report.refusals, report.retried) = (log.refusals.clone(), log.retried);
        report.seconds = log.duration.as_secs_f64();
        report.bids_per_second = log.accepted as f64 / report.seconds;
        if self.plan.via == Via::Crowd {
            report.ticks_per_second = Some(log.ticks as f64 / f64::from(self.plan.users) / report.seconds);
        }
        (report.latency_ms, report.timings) = (log.timings.latency(), log.timings.clone());

        // A bid can be too low if the line has passed it, or if it was sent again after its own raise.
        let may_be_low = self.options.refund_outbid || log.retried > 0;
        for (code, count) in log.refusals.iter().filter(|(code, _)| !(may_be_low && **code == Code::BidTooLow)) {
            self.faults.add(format!("{count} good bids were refused as {}", code.name()));
        }
        Ok(log)
    }

    async fn restart(&mut self) -> Result<()> {
        self.note_peak_memory();
        let Some(server) = &mut self.server else { return Ok(()) };
        let _spinner = progress::waiting("restarting");
        server.kill().await?;
        let started = Instant::now();
        self.client = server.start().await?;
        // Every shard has a part in this answer.
        self.client.get::<Totals>("/totals").await?;
        self.report.restart_ms = Some(millis(started.elapsed()));
        Ok(())
    }

    async fn end(&mut self, auctions: &[Auction]) -> Result<Ending> {
        let _spinner = progress::waiting("waiting for the close and the refunds");
        let (client, cancel) = (&self.client, self.options.cancel);
        let ending = async {
            if cancel {
                ending::cancel(client, auctions).await
            } else {
                ending::await_deadlines(client, auctions).await
            }
        };
        let Some(plan) = &self.neighbours else { return ending.await };

        let others = create_auctions(client, plan, ENDLESS_ROUND, None).await?;
        let sender = Sender::connect(client, plan).await?;
        let control = Control::default();
        let bidding = async {
            if !cancel {
                sleep(ending::time_left(&auctions[0]).saturating_sub(NEIGHBOURS_HEAD_START)).await;
            }
            sender.run(client, &ids(&others), ProgressBar::hidden(), control.clone()).await
        };
        let ending = async { ending.await.inspect(|_| control.stop.cancel()) };
        let (ending, log) = tokio::try_join!(ending, bidding)?;
        self.report.neighbour_latency_ms = Some(log.timings.latency());
        ending::cancel(client, &others).await?;
        Ok(ending)
    }

    fn note_peak_memory(&mut self) {
        let peak = self.server_pid().and_then(process::peak_rss_bytes);
        self.report.server_peak_rss_bytes = self.report.server_peak_rss_bytes.max(peak);
    }

    fn server_growth(&self, before: Option<u64>) -> Option<u64> {
        Some(self.server_bytes()?.saturating_sub(before?))
    }

    fn server_bytes(&self) -> Option<u64> {
        process::rss_bytes(self.server_pid()?)
    }

    fn server_pid(&self) -> Option<u32> {
        self.server.as_ref()?.pid()
    }
}

/// With `options`, they get the settings that those ask for.
async fn create_auctions(
    client: &Client,
    plan: &Plan,
    round: Duration,
    options: Option<&Options>,
) -> Result<Vec<Auction>> {
    let create = |number| {
        let mut terms = json!({
            "name": format!("Load test {number}"),
            "totalGifts": plan.gifts,
            "totalRounds": 1,
            "roundDurationMs": round.as_millis() as u64,
            "refundOutbid": options.is_some_and(|options| options.refund_outbid),
        });
        if let Some(ties) = plan.ties {
            terms["ties"] = json!(ties);
        }
        if options.is_some_and(|options| options.public_view) {
            terms["public"] = true.into();
        }
        client.create_auction(terms)
    };
    each(PARALLEL_REQUESTS, (1..=plan.auctions).map(create)).await
}

fn ids(auctions: &[Auction]) -> Vec<Id> {
    auctions.iter().map(|auction| auction.id).collect()
}
