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
use rustix::time::{ClockId, clock_gettime};

use super::{channel::Channel, watcher::Watchers};

/// A sweep ends this long after it was asked for, just before the next tick.
const SPREAD: Duration = Duration::from_millis(90);
const STEP: Duration = Duration::from_millis(1);
/// The least and the most sockets of one step. A few need no spreading, and many would miss a newer tick.
const STEP_SOCKETS: Range<usize> = 16..256;
/// A thread that had to wait for a core rests this many times as long, up to a limit. A low priority alone would still
/// fill every core, and bids would queue.
const REST_FACTOR: u32 = 2;
const LONGEST_REST: Duration = Duration::from_millis(20);
/// About a tenth of a normal thread's share of a contended core.
const NICENESS: i32 = 10;

/// Its threads end with it.
pub struct Sweeper(Vec<mpsc::Sender<Sweep>>);

struct Sweep {
    /// Whose newest tick the watchers get. Without one, they are only woken.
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
    /// Writing a tick costs less than reading it, so half of the cores are enough.
    pub fn start(skipped_ticks: &Counter) -> io::Result<Self> {
        let start = |_| {
            let ((sender, sweeps), skipped_ticks) = (mpsc::channel(), skipped_ticks.clone());
            thread::Builder::new().name("ticks".into()).spawn(move || run(&sweeps, &skipped_ticks)).map(|_| sender)
        };
        (0..thread::available_parallelism()?.get().div_ceil(2)).map(start).collect::<Result<_, _>>().map(Self)
    }

    pub fn sweep(&self, channel: Option<&Arc<Channel>>, watchers: &Watchers) {
        let (ends, share) = (Instant::now() + SPREAD, watchers.len().div_ceil(self.0.len()).max(1));
        // Small audiences would otherwise all fall to the first thread.
        let first = channel.map_or(0, |channel| Arc::as_ptr(channel).addr() / size_of::<Channel>());
        for (part, start) in (0..watchers.len()).step_by(share).enumerate() {
            let left = start..watchers.len().min(start + share);
            let sweep = Sweep { channel: channel.cloned(), watchers: watchers.clone(), left, ends };
            let _ = self.0[(first + part) % self.0.len()].send(sweep);
        }
    }
}

fn run(sweeps: &mpsc::Receiver<Sweep>, skipped_ticks: &Counter) {
    // It fails only if the priority is lower already.
    let _ = rustix::process::setpriority_process(None, NICENESS);
    let mut queue = Queue::default();
    while let Ok(first) = sweeps.recv() {
        queue.add(first);
        let mut woken = (Instant::now(), cpu_time());
        while queue.current.is_some() {
            let now = Instant::now();
            sweeps.try_iter().for_each(|sweep| queue.add(sweep));
            let due = queue.sockets_due(now);
            skipped_ticks.increment(queue.visit(due.clamp(STEP_SOCKETS.start, STEP_SOCKETS.end)));
            let waited = woken.0.elapsed().saturating_sub(cpu_time() - woken.1);
            let until_next_step =
                if due <= STEP_SOCKETS.end { STEP.saturating_sub(now.elapsed()) } else { Duration::ZERO };
            let rest = until_next_step.max(LONGEST_REST.min(waited * REST_FACTOR));
            woken = (Instant::now() + rest, cpu_time());
            if queue.current.is_some() {
                thread::sleep(rest);
            }
        }
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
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
                    None => watchers[index].subscriber.wake(),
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
