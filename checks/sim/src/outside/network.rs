//! Connections that are slow, stall or break, and that lose, repeat and reorder the frames between shards.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use outcry_link::{Connection, Frame, Receiver, ToShard, Transport, Wire, next_connection_id};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{Handle, Process, Role, Service};
use crate::timeline::Trouble;

pub struct End {
    id: u64,
    process: Arc<Process>,
    /// What it is if a frame takes long.
    slowness: Trouble,
    closed: AtomicBool,
    /// Each with the time of its arrival. `None` closes the connection.
    outgoing: mpsc::UnboundedSender<(Instant, Option<Frame>)>,
    this: Weak<Self>,
}

type Incoming = mpsc::UnboundedReceiver<(Instant, Option<Frame>)>;

impl Transport for Handle {
    fn connect(&self, address: &str, receiver: Arc<dyn Receiver>) -> Connection {
        let machine = self.0.outside.machines.iter().find(|machine| machine.address == address);
        let listener = machine.and_then(|machine| self.0.outside.process(machine)).filter(|_| !self.0.is_dead());
        let slowness =
            if self.0.machine.role == Role::Router { Trouble::Router(self.0.machine.index) } else { Trouble::Shard };
        let (near, from_near) = End::new(&self.0, slowness);
        match listener.and_then(|process| Some((process.node.lock().as_ref()?.receiver(), process.clone()))) {
            Some((node, process)) => {
                let (far, from_far) = End::new(&process, slowness);
                tokio::spawn(carry(from_near, near.clone(), far.clone(), node));
                tokio::spawn(carry(from_far, far, near.clone(), receiver));
            }
            None => {
                let (near, delay) = (near.clone(), near.latency());
                tokio::spawn(async move {
                    sleep(delay).await;
                    near.close();
                    receiver.closed(near.id);
                });
            }
        }
        near
    }
}

/// Carries one direction of a connection.
async fn carry(mut incoming: Incoming, from: Arc<End>, to: Arc<End>, receiver: Arc<dyn Receiver>) {
    let (world, connection) = (&to.process.outside.world, to.clone() as Connection);
    let (source, target) = (&from.process.machine, &to.process.machine);
    let blocked_until = || {
        let cuts = [source.cut_until(Service::Machine(target.index)), target.cut_until(Service::Machine(source.index))];
        cuts.into_iter().chain([source.frozen_until(), target.frozen_until()]).max().flatten()
    };
    while let Some((mut arrival, frame)) = incoming.recv().await {
        loop {
            if arrival > Instant::now() {
                sleep_until(arrival).await;
            }
            let Some(until) = blocked_until() else { break };
            arrival = until;
        }
        // What is on its way when its sender closes may be lost, and then so is all that follows.
        let is_lost = to.is_closed() || (from.is_closed() && world.one_in(3));
        let Some(frame) = frame.filter(|_| !is_lost) else { break };
        world.trace(target.index as u64);
        if let Frame::ToShard { shard, message: ToShard::Bids { .. } | ToShard::Call { .. } } = &frame
            && world.timeline().writers.get(shard).is_some_and(|writer| *writer != target.address)
        {
            world.count("path: request to a deposed owner");
        }
        receiver.frame(&connection, frame);
    }
    to.close();
    receiver.closed(to.id);
}

impl Process {
    pub fn reset_connections(&self) {
        std::mem::take(&mut *self.connections.lock()).iter().filter_map(Weak::upgrade).for_each(|end| end.close());
    }
}

impl End {
    fn new(process: &Arc<Process>, slowness: Trouble) -> (Arc<Self>, Incoming) {
        let ((outgoing, incoming), closed) = (mpsc::unbounded_channel(), AtomicBool::new(process.is_dead()));
        let (id, process) = (next_connection_id(), process.clone());
        let end = Arc::new_cyclic(|this| Self { id, process, slowness, closed, outgoing, this: this.clone() });
        end.process.connections.lock().push(end.this.clone());
        (end, incoming)
    }

    fn put(&self, frame: Option<Frame>) {
        let _ = self.outgoing.send((Instant::now() + self.latency(), frame));
    }

    fn latency(&self) -> Duration {
        let (world, now) = (&self.process.outside.world, Instant::now());
        let latency = world.latency();
        if world.is_slow(latency) {
            world.note_trouble(self.slowness, now, now + latency);
        }
        latency
    }

    fn put_later(&self, frame: Frame) {
        let (end, delay) = (self.this.clone(), self.process.outside.world.millis(1..1500));
        self.process.outside.world.note_trouble(Trouble::Shard, Instant::now(), Instant::now() + delay);
        tokio::spawn(async move {
            sleep(delay).await;
            end.upgrade().inspect(|end| end.put(Some(frame)));
        });
    }
}

impl Wire for End {
    fn id(&self) -> u64 {
        self.id
    }

    fn send(&self, frame: Frame) {
        if self.is_closed() {
            return;
        }
        let world = &self.process.outside.world;
        let chance = if matches!(frame, Frame::Peer { .. }) { world.plan.mangled_frames } else { 0 };
        if world.strikes(chance, "fault: frame between shards repeated") {
            self.put_later(frame.clone());
        }
        if world.strikes(chance, "fault: frame between shards overtaken") {
            self.put_later(frame);
        } else if !world.strikes(chance, "fault: frame between shards lost") {
            self.put(Some(frame));
        }
    }

    fn close(&self) {
        if !self.closed.swap(true, Ordering::Relaxed) {
            self.put(None);
        }
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }
}
