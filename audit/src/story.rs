//! One auction's story, for whoever must settle a dispute.

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, UNIX_EPOCH},
};

use outcry_types::{AuctionId, CollectionId, Extension, Millis, Mode, Pricing, RoundPlan, Schedule, Settings, Ties};

#[derive(Debug)]
pub struct Story {
    id: AuctionId,
    number: u64,
    collection: CollectionId,
    /// As they were last edited.
    pub settings: Settings,
    lines: Vec<(Millis, Line)>,
    /// By serial. The journal names a winner when their capture is sent.
    winners: BTreeMap<u32, Box<str>>,
}

#[derive(Debug)]
pub enum Line {
    Started {
        round: u32,
        starts_at: Millis,
        ends_at: Millis,
        gifts: u32,
    },
    Extended {
        paddle: u64,
        amount: u64,
        ends_at: Millis,
    },
    Outage {
        started_at: Millis,
        ended_at: Millis,
        ends_at: Millis,
    },
    SetBack {
        by_ms: Millis,
        ends_at: Millis,
    },
    Closed {
        round: u32,
        deadline: Millis,
        active_bids: usize,
        seq: u64,
        winner_count: u32,
    },
    Won {
        serial: u32,
        paddle: u64,
        amount: u64,
    },
    /// Each an amount and a paddle.
    Cleared {
        last_winner: (u64, u64),
        best_loser: Option<(u64, u64)>,
    },
    Edited,
    Paused,
    Resumed {
        ends_at: Option<Millis>,
    },
    Prolonged {
        ends_at: Millis,
    },
    Voided {
        paddle: u64,
        amount: u64,
    },
    Revoked {
        serial: u32,
        refund: u64,
    },
    Cancelled {
        active_bids: usize,
    },
    Ended {
        seq: u64,
        unsold: u32,
    },
}

impl Story {
    pub fn new(id: AuctionId, number: u64, collection: CollectionId, settings: Settings) -> Self {
        Self { id, number, collection, settings, lines: Vec::new(), winners: BTreeMap::new() }
    }

    pub fn add(&mut self, time: Millis, line: Line) {
        self.lines.push((time, line));
    }

    pub fn name_winner(&mut self, serial: u32, user: &str) {
        self.winners.insert(serial, user.into());
    }

    /// Names and user ids are printed with `{:?}`, which quotes them and escapes whatever a terminal would act on.
    fn write_settings(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, number, collection, settings, .. } = self;
        let Settings { name, total_gifts, last_round, min_bid, min_raise, max_wins_per_user, .. } = settings;
        writeln!(out, "Auction {number} ({id}), {name:?}, created {}", Time(id.created()))?;
        writeln!(out, "  {total_gifts} gifts of collection {collection}, from {}", Time(settings.starts_at))?;
        match &settings.schedule {
            Schedule::Uniform { round: RoundPlan { duration_ms, gifts }, .. } => {
                writeln!(out, "  at most {last_round} rounds, each of {duration_ms} ms and {gifts} gifts")?;
            }
            Schedule::Listed(_) => writeln!(out, "  at most {last_round} rounds, each with its own length and gifts")?,
        }
        match settings.mode {
            Mode::SingleBid => write!(out, "  single_bid, minBid {min_bid}")?,
            Mode::CarryOver => {
                write!(
                    out,
                    "  carry_over, minBid {min_bid}, minRaise {min_raise}, maxWinsPerUser {max_wins_per_user}"
                )?;
            }
        }
        if let Some(max_bid) = settings.max_bid {
            write!(out, ", maxBid {max_bid}")?;
        }
        if let Some(Extension { top, window_ms, max_count }) = settings.extension {
            write!(out, ", extension (top {top}, windowMs {window_ms}, maxCount {max_count})")?;
        }
        if settings.ties == Ties::FirstToReach {
            write!(out, ", ties first_to_reach")?;
        }
        if let Some(grace_ms) = settings.outage_grace_ms {
            write!(out, ", outageGraceMs {grace_ms}")?;
        }
        if settings.pricing == Pricing::Uniform {
            write!(out, ", pricing uniform")?;
        }
        if let Some(tag) = &settings.required_tag {
            write!(out, ", requiredTag {tag:?}")?;
        }
        writeln!(out, "{}", if settings.refund_outbid { ", refundOutbid" } else { "" })
    }

    fn write_line(&self, out: &mut fmt::Formatter<'_>, now: Time, line: &Line) -> fmt::Result {
        match *line {
            Line::Started { round, starts_at, ends_at, gifts } => {
                writeln!(out, "\nRound {round}: {gifts} gifts, from {}, deadline {}", Time(starts_at), Time(ends_at))
            }
            Line::Extended { paddle, amount, ends_at } => {
                writeln!(out, "  {now}  paddle {paddle} bid {amount}, which extended it to {}", Time(ends_at))
            }
            Line::Outage { started_at, ended_at, ends_at } => {
                let (length_ms, from) = (ended_at - started_at, Time(started_at));
                writeln!(out, "  {now}  an outage of {length_ms} ms, from {from}, extended it to {}", Time(ends_at))
            }
            Line::SetBack { by_ms, ends_at } => {
                writeln!(out, "  {now}  the clock was set back by {by_ms} ms, and the deadline to {}", Time(ends_at))
            }
            Line::Closed { round, deadline, active_bids, seq, winner_count } => writeln!(
                out,
                "  {now}  round {round} closed, {} ms after its deadline and after seq {seq}: \
                 {winner_count} of {active_bids} active bids won",
                now.0.saturating_sub(deadline)
            ),
            Line::Won { serial, paddle, amount } => match self.winners.get(&serial) {
                Some(user) => writeln!(out, "    #{serial}  paddle {paddle}  paid {amount}  user {user:?}"),
                None => writeln!(out, "    #{serial}  paddle {paddle}  owes {amount}  (not yet captured)"),
            },
            Line::Cleared { last_winner: (amount, paddle), best_loser } => {
                write!(out, "  the line was {amount} (paddle {paddle}); ")?;
                match best_loser {
                    Some((amount, paddle)) => writeln!(out, "the best bid below it was {amount} (paddle {paddle})"),
                    None => writeln!(out, "no bid was below it"),
                }
            }
            Line::Edited => writeln!(out, "  {now}  an operator edited it"),
            Line::Paused => writeln!(out, "  {now}  paused"),
            Line::Resumed { ends_at: None } => writeln!(out, "  {now}  resumed"),
            Line::Resumed { ends_at: Some(time) } => {
                writeln!(out, "  {now}  resumed, with the deadline {}", Time(time))
            }
            Line::Prolonged { ends_at } => writeln!(out, "  {now}  an operator extended it to {}", Time(ends_at)),
            Line::Voided { paddle, amount } => {
                writeln!(out, "  {now}  the bid of {amount} by paddle {paddle} was voided")
            }
            Line::Revoked { serial, refund } => {
                writeln!(out, "  {now}  #{serial} was revoked, and {refund} given back")
            }
            Line::Cancelled { active_bids } => writeln!(out, "\nCancelled {now}, with {active_bids} bids to refund"),
            Line::Ended { seq, unsold } => {
                writeln!(out, "\nEnded {now}, with every wallet settled: {seq} bids accepted, {unsold} gifts unsold")
            }
        }
    }
}

impl fmt::Display for Story {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_settings(out)?;
        self.lines.iter().try_for_each(|(time, line)| self.write_line(out, Time(*time), line))?;
        let has_ended = self.lines.iter().any(|(_, line)| matches!(line, Line::Ended { .. }));
        if has_ended { Ok(()) } else { writeln!(out, "\nIt has not ended.") }
    }
}

struct Time(Millis);

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(
            UNIX_EPOCH + Duration::from_millis(self.0.min(outcry_types::limits::LATEST_TIME_MS)),
        )
        .fmt(out)
    }
}
