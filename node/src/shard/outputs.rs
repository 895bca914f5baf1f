//! What a shard has to say, held until it may say it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use outcry_link::{Connection, Frame, Peer, ToRouter, Verdict};
use outcry_types::{AuctionId, Millis, ShardId};

use crate::context::Context;

/// While a commit is stuck, answers to reads pile up without filling the batch. This many stop the shard's intake.
const MOST_HELD: usize = 8192;

#[derive(Default)]
pub struct Outputs {
    verdicts: Vec<(Connection, Vec<Verdict>)>,
    others: Vec<Output>,
}

pub enum Output {
    Router(Connection, ToRouter),
    Peer(ShardId, Peer),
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
        match self.verdicts.iter_mut().find(|(other, _)| Arc::ptr_eq(other, connection)) {
            Some((_, verdicts)) => verdicts.push(verdict),
            None => self.verdicts.push((connection.clone(), vec![verdict])),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.verdicts.is_empty() && self.others.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.others.len() >= MOST_HELD
    }

    pub fn release(self, context: &Context, shard: ShardId) {
        for (connection, verdicts) in self.verdicts {
            connection.send(Frame::ToRouter { shard, message: ToRouter::Verdicts(verdicts) });
        }
        for output in self.others {
            match output {
                Output::Router(connection, message) => connection.send(Frame::ToRouter { shard, message }),
                Output::Peer(to, message) => context.mail.send(shard, to, message),
                Output::Deadlines(moved) => context.timers.set(shard, moved),
                Output::Task(task) => drop(context.spawn(&context.runtimes.background, task)),
            }
        }
    }
}
