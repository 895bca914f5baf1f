//! The threads that write ticks. They spread their writes evenly over a tick's 100 ms, and run at a low priority, so
//! that bids and verdicts come first. When the CPU is short, sockets get fewer ticks, but always the newest.

use std::{
    collections::VecDeque,
    io,
    ops::Range,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use metrics::Counter;
use tokio::runtime::Handle;

use super::{channel::Channel, watcher::Watchers};

/// A tick's sweep ends this long after it was asked for, just before the next tick.
const SPREAD: Duration = Duration::from_millis(90);
/// Among a crowd a reminder may take this long, so that a tick mostly comes first and takes the notes along.
const REMINDER_SPREAD: Duration = Duration::from_millis(300);
const STEP: Duration = Duration::from_millis(1);
/// The least and the most sockets of one step. A few need no spreading, and many would keep bids waiting.
const STEP_SOCKETS: Range<usize> = 16..224;
/// About a tenth of a normal thread's share of a contended core.
const NICENESS: i32 = 10;

/// Its threads end with it.
pub struct Sweeper(Vec<mpsc::Sender<Sweep>>);

struct Sweep {
    /// Whose newest tick the watchers get. Without one, they are reminded of their notes.
    channel: Option<Arc<Channel>>,
    watchers: Watchers,
    left: Range<usize>,
    ends: Instant,
}

#[derive(Default)]
struct Queue {
    current: Option<Sweep>,
    /// Those that have not begun, in order. A channel has at most one.
    order: VecDeque<usize>,
    waiting: HashMap<usize, Sweep>,
}

impl Sweeper {
    /// A thread for each core.
    pub fn start(skipped_ticks: &Counter) -> io::Result<Self> {
        let start = |_| {
            let ((sender, sweeps), skipped_ticks, tasks) = (mpsc::channel(), skipped_ticks.clone(), Handle::current());
            let run = move || run(&sweeps, &skipped_ticks, &tasks);
            thread::Builder::new().name("ticks".into()).spawn(run).map(|_| sender)
        };
        (0..thread::available_parallelism()?.get()).map(start).collect::<Result<_, _>>().map(Self)
    }

    pub fn sweep(&self, channel: Option<&Arc<Channel>>, watchers: &Watchers) {
        let ends = Instant::now() + if channel.is_some() { SPREAD } else { REMINDER_SPREAD };
        let share = watchers.len().div_ceil(self.0.len()).max(STEP_SOCKETS.end);
        // Small audiences would otherwise all fall to the first thread.
        let first = channel.map_or(0, |channel| Arc::as_ptr(channel).addr() / size_of::<Channel>());
        for (part, start) in (0..watchers.len()).step_by(share).enumerate() {
            let left = start..watchers.len().min(start + share);
            let sweep = Sweep { channel: channel.cloned(), watchers: watchers.clone(), left, ends };
            let _ = self.0[(first + part) % self.0.len()].send(sweep);
        }
    }
}

fn run(sweeps: &mpsc::Receiver<Sweep>, skipped_ticks: &Counter, tasks: &Handle) {
    // It fails only if the priority is lower already.
    let _ = rustix::process::setpriority_process(None, NICENESS);
    let (mut ticks, mut reminders) = (Queue::default(), Queue::default());
    loop {
        let is_idle = ticks.current.is_none() && reminders.current.is_none();
        let Ok(first) = is_idle.then(|| sweeps.recv()).transpose() else { return };
        for sweep in first.into_iter().chain(sweeps.try_iter()) {
            if sweep.channel.is_some() { ticks.add(sweep) } else { reminders.add(sweep) }
        }
        let (now, mut is_behind) = (Instant::now(), false);
        for queue in [&mut ticks, &mut reminders] {
            let due = queue.sockets_due(now);
            skipped_ticks.increment(queue.visit(due.clamp(STEP_SOCKETS.start, STEP_SOCKETS.end)));
            is_behind |= due > STEP_SOCKETS.end;
        }
        // A low priority does nothing about the tasks that this step has woken. So the next waits its turn behind them,
        // and behind every bid that the router has in hand.
        let _ = tasks.block_on(tasks.spawn(async {}));
        if !is_behind {
            thread::sleep(STEP.saturating_sub(now.elapsed()));
        }
    }
}

impl Queue {
    fn add(&mut self, sweep: Sweep) {
        if self.current.is_none() {
            self.current = Some(sweep);
            return;
        }
        let key = sweep.channel.as_ref().map_or(Arc::as_ptr(&sweep.watchers).addr(), |it| Arc::as_ptr(it).addr());
        let ends = self.waiting.get(&key).map_or(sweep.ends, |earlier| earlier.ends);
        if self.waiting.insert(key, Sweep { ends, ..sweep }).is_none() {
            self.order.push_back(key);
        }
    }

    /// How many sockets a step must visit for every sweep to end in time.
    fn sockets_due(&self, now: Instant) -> usize {
        let mut sockets = 0;
        let rates = self.current.iter().chain(self.order.iter().map(|key| &self.waiting[key])).map(|sweep| {
            sockets += sweep.left.len();
            sockets.div_ceil((sweep.ends.saturating_duration_since(now).div_duration_f64(STEP) as usize).max(1))
        });
        rates.max().unwrap_or(0)
    }

    /// Returns how many ticks those sockets have skipped.
    fn visit(&mut self, mut sockets: usize) -> u64 {
        let (now, mut skipped) = (Instant::now().into(), 0);
        while let Some(Sweep { channel, watchers, left, .. }) = self.current.as_mut().filter(|_| sockets > 0) {
            let tick = channel.as_ref().and_then(|channel| channel.newest_tick());
            for index in left.by_ref().take(sockets) {
                match &tick {
                    Some(tick) => skipped += watchers[index].send(tick, now),
                    None => watchers[index].remind(),
                }
                sockets -= 1;
            }
            if Range::is_empty(left) {
                self.current = self.order.pop_front().and_then(|key| self.waiting.remove(&key));
            }
        }
        skipped
    }
}
