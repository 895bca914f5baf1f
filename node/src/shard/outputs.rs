//! What a shard has to say, held until it may say it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use outcry_link::{Connection, Declined, Frame, Marker, Peer, RouterId, ToRouter, Verdict};
use outcry_types::{AuctionId, Millis, ShardId};

use super::Shard;

/// While a commit is stuck, answers to reads pile up without filling the batch. This many stop the shard's intake.
const MOST_HELD: usize = 8192;

#[derive(Default)]
pub struct Outputs {
    verdicts: Vec<(Connection, Vec<Verdict>)>,
    declined: Vec<(Connection, Vec<Declined>)>,
    others: Vec<Output>,
}

pub enum Output {
    Router(Connection, ToRouter),
    Peer(ShardId, Peer),
    /// It takes the latest outage along, which may be the very commit that it waited for.
    MarkerBack(Marker, Option<RouterId>),
    Deadlines(Vec<(AuctionId, Option<Millis>)>),
    /// Runs in the background.
    Task(BoxFuture<'static, ()>),
}

impl Outputs {
    pub fn push(&mut self, output: Output) {
        self.others.push(output);
    }

    pub fn send(&mut self, connection: Connection, message: ToRouter) {
        self.push(Output::Router(connection, message));
    }

    /// A router's verdicts share one frame.
    #[inline]
    pub fn verdict(&mut self, connection: &Connection, verdict: Verdict) {
        add(&mut self.verdicts, connection, verdict);
    }

    pub fn declined(&mut self, connection: &Connection, bid: Declined) {
        add(&mut self.declined, connection, bid);
    }

    pub fn is_empty(&self) -> bool {
        self.verdicts.is_empty() && self.declined.is_empty() && self.others.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.others.len() >= MOST_HELD
    }
}

impl Shard {
    pub(super) fn release(&self, outputs: Outputs) {
        let (context, shard) = (&self.context, self.id);
        let verdicts = outputs.verdicts.into_iter().map(|(to, all)| Output::Router(to, ToRouter::Verdicts(all)));
        let declined = outputs.declined.into_iter().map(|(to, all)| Output::Router(to, ToRouter::Declined(all)));
        for output in verdicts.chain(declined).chain(outputs.others) {
            match output {
                Output::Router(connection, message) => connection.send(Frame::ToRouter { shard, message }),
                Output::Peer(to, message) => context.mail.send(shard, to, message),
                Output::MarkerBack(marker, router) => {
                    let outage = self.outages.latest(self.epoch);
                    context.mail.send(shard, marker.shard, Peer::MarkerBack { marker, router, outage });
                }
                Output::Deadlines(moved) => context.timers.set(shard, moved),
                Output::Task(task) => drop(context.spawn(&context.runtimes.background, task)),
            }
        }
    }
}

#[inline(always)]
fn add<T>(lists: &mut Vec<(Connection, Vec<T>)>, connection: &Connection, item: T) {
    match lists.iter_mut().find(|(other, _)| Arc::ptr_eq(other, connection)) {
        Some((_, items)) => items.push(item),
        None => lists.push((connection.clone(), vec![item])),
    }
}
