//! What a run found, for people and as JSON.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use hdrhistogram::Histogram;
use indicatif::{DecimalBytes, HumanCount};
use outcry_api::Code;
use serde::Serialize;
use serde_json::Value;

use crate::{Amounts, Via};

const HISTOGRAM_WIDTH: u64 = 50;

/// The figures of a run. docs/loadgen.md says what each means.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub via: Via,
    pub amounts: Amounts,
    pub users: u32,
    pub auctions: u32,
    pub connections: u32,
    pub accepted: u64,
    pub refused: u64,
    pub refusals: BTreeMap<Code, u64>,
    pub retried: u64,
    pub seconds: f64,
    pub bids_per_second: f64,
    pub latency_ms: Latency,
    pub deposits_per_second: f64,
    pub cpu_micros_per_bid: BTreeMap<String, f64>,
    pub thread_micros_per_bid: BTreeMap<String, f64>,
    pub close_ms: Option<f64>,
    pub refund_ms: f64,
    pub history_ms: Option<f64>,
    pub history_lag_ms: Option<f64>,
    pub awards_ms: Option<f64>,
    pub public_views_per_second: Option<f64>,
    pub restart_ms: Option<f64>,
    pub dashboard_latency_ms: Option<Latency>,
    pub deep_page_latency_ms: Option<Latency>,
    pub neighbour_latency_ms: Option<Latency>,
    pub ticks_per_second: Option<f64>,
    pub tick_delay_ms: Option<Latency>,
    pub subscribers_dropped: Option<u32>,
    pub bytes_per_idle_socket: Option<u64>,
    pub server_peak_rss_bytes: Option<u64>,
    pub server_rss_bytes_after_each: Option<Vec<u64>>,
    pub abuse: Option<AbuseReport>,
    pub file_system: Option<String>,
    /// Whether the server agreed with what the generator expects on every point.
    pub verified: bool,
    /// The first few points on which it did not.
    pub faults: Vec<String>,
    #[serde(skip)]
    pub(crate) timings: Timings,
}

/// What the figures beside abuse are to be compared with, and how much abuse there was.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AbuseReport {
    pub quiet_latency_ms: Latency,
    pub quiet_rss_bytes: Option<u64>,
    pub peak_rss_bytes: Option<u64>,
    /// By kind.
    pub sent: BTreeMap<&'static str, u64>,
}

/// Percentiles in milliseconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

/// A histogram of microseconds.
#[derive(Clone, Debug)]
pub(crate) struct Timings(Histogram<u64>);

impl Report {
    /// Prints to stdout: one JSON object, or lines for people, with a histogram on a terminal.
    pub fn print(&self, json: bool) -> anyhow::Result<()> {
        let mut out = io::stdout().lock();
        if json {
            let mut object = serde_json::to_value(self)?;
            if let Value::Object(fields) = &mut object {
                fields.retain(|_, value| !value.is_null());
            }
            return Ok(writeln!(out, "{object}")?);
        }
        if out.is_terminal() {
            writeln!(out, "{}", self.timings)?;
        }
        Ok(write!(out, "{self}")?)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |value: f64| HumanCount(value as u64);
        let time = |ms: f64| format!("{ms:.1} ms");
        let size = |bytes: u64| DecimalBytes(bytes).to_string();
        let spread = |latency: Latency| latency.to_string();
        let refusals = self.refusals.iter().map(|(code, count)| format!("{} {}", HumanCount(*count), code.name()));
        let cpu = self.cpu_micros_per_bid.iter().map(|(name, micros)| format!("{name} {micros:.2} µs"));
        let abuse = self.abuse.as_ref();
        let abuse_sent = abuse.iter().flat_map(|abuse| &abuse.sent).map(|(kind, count)| format!("{count} {kind}"));
        let lines = [
            ("accepted", Some(format!("{} bids in {:.2} s", HumanCount(self.accepted), self.seconds))),
            ("refused", listed(refusals)),
            ("sent again", (self.retried > 0).then(|| HumanCount(self.retried).to_string())),
            ("bids a second", Some(count(self.bids_per_second).to_string())),
            ("latency", Some(spread(self.latency_ms))),
            ("without abuse", abuse.map(|abuse| spread(abuse.quiet_latency_ms))),
            ("abuse", listed(abuse_sent)),
            ("server before it", abuse.and_then(|abuse| abuse.quiet_rss_bytes).map(size)),
            ("server during it", abuse.and_then(|abuse| abuse.peak_rss_bytes).map(size)),
            ("CPU for a bid", listed(cpu)),
            ("deposits a second", Some(count(self.deposits_per_second).to_string())),
            ("restart", self.restart_ms.map(time)),
            ("dashboard", self.dashboard_latency_ms.map(spread)),
            ("deep page", self.deep_page_latency_ms.map(spread)),
            ("close", self.close_ms.map(time)),
            ("refunds", Some(time(self.refund_ms))),
            ("other auctions", self.neighbour_latency_ms.map(spread)),
            ("history", self.history_ms.map(time)),
            ("history's lag", self.history_lag_ms.map(time)),
            ("awards", self.awards_ms.map(time)),
            ("public views/s", self.public_views_per_second.map(|rate| count(rate).to_string())),
            ("ticks a second", self.ticks_per_second.map(|ticks| format!("{ticks:.1}"))),
            ("tick delay", self.tick_delay_ms.map(spread)),
            ("readers dropped", self.subscribers_dropped.map(|dropped| dropped.to_string())),
            ("idle socket", self.bytes_per_idle_socket.map(size)),
            ("server's peak", self.server_peak_rss_bytes.map(size)),
            ("server afterwards", listed(self.server_rss_bytes_after_each.iter().flatten().copied().map(size))),
            ("file system", self.file_system.clone()),
            ("verified", Some(if self.verified { "yes" } else { "NO" }.to_owned())),
        ];
        for (label, value) in lines {
            if let Some(value) = value {
                writeln!(out, "{label:<18} {value}")?;
            }
        }
        self.faults.iter().try_for_each(|fault| writeln!(out, "  {fault}"))
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { p50, p99, p999, max } = self;
        write!(out, "p50 {p50:.2} ms, p99 {p99:.2} ms, p99.9 {p999:.2} ms, max {max:.2} ms")
    }
}

impl Timings {
    pub fn record_micros(&mut self, micros: u64) {
        self.0.saturating_record(micros);
    }

    pub fn record(&mut self, time: Duration) {
        self.record_micros(time.as_micros() as u64);
    }

    pub fn latency(&self) -> Latency {
        let ms = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        Latency { p50: ms(0.5), p99: ms(0.99), p999: ms(0.999), max: ms(1.0) }
    }
}

impl Default for Timings {
    fn default() -> Self {
        Self(Histogram::new_with_max(u32::MAX.into(), 3).expect("valid bounds"))
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bars = self.0.iter_log(125, 2.0).map(|step| (step.value_iterated_to(), step.count_since_last_iteration()));
        let bars: Vec<_> = bars.skip_while(|(_, count)| *count == 0).collect();
        let tallest = bars.iter().map(|(_, count)| *count).max().unwrap_or(1);
        for (micros, count) in bars {
            let bar = "█".repeat((count * HISTOGRAM_WIDTH).div_ceil(tallest) as usize);
            writeln!(out, "< {:>9.2} ms {:>12} {bar}", (micros + 1) as f64 / 1000.0, HumanCount(count).to_string())?;
        }
        Ok(())
    }
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    items.reduce(|list, item| format!("{list}, {item}"))
}
