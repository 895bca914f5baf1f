//! When an auction's rounds run. A deadline is not carried from fact to fact: it is worked out afresh, from the round's
//! planned end and the list of all that has delayed it.

use outcry_types::{Millis, Mode, RoundPlan, Schedule, Settings};

/// A round keeps its place in the schedule if it opens no later than this.
const PUNCTUAL_MS: Millis = 1000;
const DEFAULT_GRACE_MS: Millis = 30_000;
const MOST_OUTAGES: usize = 10;

/// The latest round that has started.
#[derive(Default)]
pub struct Round {
    /// Zero before the first.
    pub number: u32,
    pub is_open: bool,
    pub gifts: u32,
    pub paused_at: Option<Millis>,
    resumed_at: Option<Millis>,
    starts_at: Millis,
    length_ms: Millis,
    grace_ms: Millis,
    /// In the order of the journal.
    delays: Vec<Delay>,
}

#[derive(Clone, Copy)]
enum Delay {
    Bid {
        by_ms: Millis,
    },
    /// One that overlaps the outage before is part of it.
    Outage {
        ended_at: Millis,
        overlaps: bool,
    },
    Pause {
        from: Millis,
        to: Millis,
    },
    Operator {
        ends_at: Millis,
    },
}

impl Round {
    /// The round after this one, as the journal has it; or what is wrong with that.
    pub fn next(
        &self,
        settings: &Settings,
        now: Millis,
        gifts_left: u32,
        (starts_at, ends_at, gifts): (Millis, Millis, u32),
    ) -> Result<Self, String> {
        let number = self.number + 1;
        let plan = match &settings.schedule {
            Schedule::Uniform { round, .. } => Some(round),
            Schedule::Listed(rounds) => rounds.get(self.number as usize),
        };
        let &RoundPlan { duration_ms: length_ms, gifts: quota } = plan.ok_or("is not in the list of rounds")?;
        let carries_over = settings.mode == Mode::CarryOver;
        let planned_start = if number == 1 { settings.starts_at } else { self.deadline() };
        let late_ms = now.checked_sub(planned_start).ok_or("starts out of turn")?;
        let has_fixed_start = if number == 1 { self.resumed_at < Some(planned_start) } else { carries_over };
        let backdated_ms = if has_fixed_start && late_ms <= PUNCTUAL_MS { late_ms } else { 0 };
        let held_back =
            if carries_over && number == settings.last_round { 0 } else { gifts_left.saturating_sub(quota) };

        if self.paused_at.is_some() {
            Err("opens during a pause".into())
        } else if now.checked_sub(starts_at) != Some(backdated_ms) {
            Err(format!("opens at {now}, {late_ms} ms after its time, and so cannot count from {starts_at}"))
        } else if ends_at.checked_sub(starts_at) != Some(length_ms) {
            Err(format!("does not last {length_ms} ms"))
        } else if gifts_left.checked_sub(gifts) != Some(held_back) {
            Err(format!("offers {gifts} of {gifts_left} gifts, and should hold back {held_back}"))
        } else {
            let grace_ms = settings.outage_grace_ms.unwrap_or(length_ms.min(DEFAULT_GRACE_MS));
            Ok(Self { number, is_open: true, gifts, starts_at, length_ms, grace_ms, ..Self::default() })
        }
    }

    pub fn deadline(&self) -> Millis {
        self.delays.iter().fold(self.starts_at + self.length_ms, |deadline, delay| match *delay {
            Delay::Bid { by_ms } => deadline.saturating_add(by_ms),
            Delay::Outage { ended_at, .. } => ended_at.saturating_add(self.grace_ms),
            Delay::Pause { from, to } => to.saturating_add(deadline.saturating_sub(from).max(self.grace_ms)),
            Delay::Operator { ends_at } => ends_at,
        })
    }

    /// False if it is not paused.
    pub fn resume(&mut self, now: Millis) -> bool {
        let paused_at = self.paused_at.take();
        self.delays.extend(paused_at.filter(|_| self.is_open).map(|from| Delay::Pause { from, to: now }));
        self.resumed_at = Some(now);
        paused_at.is_some()
    }

    /// False if that is not allowed.
    pub fn prolong(&mut self, ends_at: Millis) -> bool {
        let is_later = self.is_open && ends_at > self.deadline();
        self.delays.push(Delay::Operator { ends_at });
        is_later
    }

    /// For a bid that changed the top places; false if it does not extend the round.
    pub fn delay_for_bid(&mut self, now: Millis, window_ms: Millis, max_count: u32) -> bool {
        let count = self.delays.iter().filter(|delay| matches!(delay, Delay::Bid { .. })).count();
        let extends = count < max_count as usize && self.deadline().saturating_sub(now) <= window_ms;
        self.delays.extend(extends.then_some(Delay::Bid { by_ms: window_ms }));
        extends
    }

    /// False if the outage does not extend the round.
    pub fn delay_for_outage(&mut self, started_at: Millis, ended_at: Millis) -> bool {
        let (mut count, mut overlaps) = (0, false);
        for delay in &self.delays {
            if let Delay::Outage { ended_at: earlier_end, overlaps: is_part } = *delay {
                (count, overlaps) = (count + usize::from(!is_part), started_at < earlier_end);
            }
        }
        let in_last_stretch = ended_at >= self.starts_at && self.deadline().saturating_sub(ended_at) < self.grace_ms;
        let extends = self.is_open && self.paused_at.is_none() && in_last_stretch && (overlaps || count < MOST_OUTAGES);
        self.delays.extend(extends.then_some(Delay::Outage { ended_at, overlaps }));
        extends
    }

    /// Moves the whole round with the clock.
    pub fn set_back(&mut self, by_ms: Millis) {
        let set_back = |time: &mut Millis| *time = time.saturating_sub(by_ms);
        set_back(&mut self.starts_at);
        for delay in &mut self.delays {
            match delay {
                Delay::Bid { .. } => {}
                Delay::Outage { ended_at: time, .. } | Delay::Operator { ends_at: time } => set_back(time),
                Delay::Pause { from, to } => [from, to].into_iter().for_each(set_back),
            }
        }
    }
}
