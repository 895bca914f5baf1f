//! The threads that a node's tasks run on.

use std::io;

use outcry_types::ShardId;
use tokio::runtime::{Builder, Handle};

#[derive(Clone)]
pub struct Runtimes {
    cores: Vec<Handle>,
    /// For recovery, snapshots, awards and reads of history, whose long steps must hold up neither a shard nor a socket.
    pub(crate) background: Handle,
    /// For writing ledgers, which get the CPU that the rest leaves.
    pub(crate) trailing: Handle,
}

impl Runtimes {
    /// A pinned thread for each CPU that the process may use, but no more than there are shards. The threads last as
    /// long as the process.
    pub fn pinned(shards: u16) -> io::Result<Self> {
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        // A CPU quota leaves every core allowed and none reserved; pinning would then pile processes on the first few.
        let usable = std::thread::available_parallelism()?.get();
        let pin = usable == allowed.len();
        let count = usable.min(shards.into());
        let pool = |name: &str, on_start: fn()| {
            let mut builder = Builder::new_multi_thread();
            let runtime =
                builder.worker_threads(count).thread_name(name).on_thread_start(on_start).enable_all().build()?;
            io::Result::Ok(Box::leak(Box::new(runtime)).handle().clone())
        };
        let start = |number: usize| {
            let runtime = Builder::new_current_thread().enable_time().build()?;
            let (handle, core) = (runtime.handle().clone(), allowed.get(number).copied().filter(|_| pin));
            std::thread::Builder::new().name(format!("shards-{number}")).spawn(move || {
                core.map(core_affinity::set_for_current);
                runtime.block_on(std::future::pending::<()>());
            })?;
            Ok(handle)
        };
        let cores = (0..count).map(start).collect::<io::Result<_>>()?;
        Ok(Self { cores, background: pool("background", || {})?, trailing: pool("history", outcry_store::give_way)? })
    }

    /// Everything on the caller's runtime.
    pub fn current() -> Self {
        Self { cores: vec![Handle::current()], background: Handle::current(), trailing: Handle::current() }
    }

    /// The core that runs the fewest of the `placed` shards.
    pub(crate) fn choose(&self, placed: impl Iterator<Item = usize>, shard: ShardId) -> (usize, &Handle) {
        let mut loads = vec![0; self.cores.len()];
        placed.for_each(|core| loads[core] += 1);
        let in_turn = (0..loads.len()).map(|core| (core + usize::from(shard)) % loads.len());
        let core = in_turn.min_by_key(|&core| loads[core]).expect("at least one core");
        (core, &self.cores[core])
    }
}
