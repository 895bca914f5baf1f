//! What befell a run, in true time. The rules about time are held against this, and not against what a node believes.

use std::{collections::BTreeMap, ops::RangeInclusive};

use outcry_types::{Millis, ShardId};

pub type Span = RangeInclusive<Millis>;

#[derive(Default)]
pub struct Timeline {
    /// Each may excuse an extension, or a bid that missed its round.
    pub troubles: Vec<(Trouble, Span)>,
    /// Each must give time back. The journals add the takeovers.
    pub outages: Vec<Span>,
    /// When each batch was stored, by shard and position.
    pub stored: BTreeMap<(ShardId, u64), Millis>,
    /// The machine that stored each shard's latest batch.
    pub writers: BTreeMap<ShardId, String>,
    /// When a node's process ended, and on which machine.
    pub deaths: Vec<(Millis, String)>,
    /// When the router on some machine attached to a shard.
    pub attachments: Vec<(Millis, usize)>,
    /// When a node first started under a stepped wall clock, and so could not know the true time.
    pub misled_at: Option<Millis>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    /// The router on this machine was gone, or could not find or reach a shard.
    Router(usize),
    /// That may have befallen any router.
    AnyRouter,
    /// A shard had no owner, or could not reach the store or another shard.
    Shard,
    /// Every process stood still.
    Pause,
}

impl Timeline {
    /// The troubles that overlap the span.
    pub fn troubles_during(&self, span: Span) -> impl Iterator<Item = &(Trouble, Span)> {
        self.troubles.iter().filter(move |(_, other)| other.start() <= span.end() && span.start() <= other.end())
    }

    /// Whether the router attached to a shard during the span. It may then have missed news, or sent a request twice.
    pub fn has_attached(&self, router: usize, span: Span) -> bool {
        self.attachments.iter().any(|&(time, other)| other == router && span.contains(&time))
    }

    /// Whether every node's clock told the true time until then.
    pub fn is_true_at(&self, time: Millis) -> bool {
        self.misled_at.is_none_or(|misled_at| time < misled_at)
    }
}

impl Trouble {
    pub fn hits_router(self, machine: usize) -> bool {
        self == Self::Router(machine) || self == Self::AnyRouter
    }
}
