//! Watches the process's memory and its disk, so that shards stop taking on new wallets and auctions while there is
//! still room to finish the auctions that run.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use bytesize::ByteSize;
use outcry_types::Shortage;
use parking_lot::Mutex;

/// The fastest deposits take about 10 MB meanwhile.
const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// One part in this many of the memory is kept for bids, snapshots and recovery. No more of a disk is kept by default.
const RESERVED_SHARE: u64 = 5;
/// A snapshot is about as large as the memory in use, and so are the journal and history of settling what is there.
const DISK_FOR_A_BYTE_OF_MEMORY: u64 = 2;
/// For a journal's segments and history's files, however little they hold.
const LEAST_DISK_RESERVE: u64 = 256 << 20;

#[derive(Default)]
pub struct Limits {
    /// In bytes. The cgroup's limit and the machine's memory hold too.
    pub memory: Option<u64>,
    /// A path on the store's disk, if that is on this machine.
    pub disk: Option<PathBuf>,
    /// The bytes to keep free there, if not the default.
    pub disk_reserve: Option<u64>,
}

/// What the node is short of now. The default is never short.
#[derive(Clone, Default)]
pub struct Shortages(Arc<Mutex<Sample>>);

#[derive(Default)]
struct Sample {
    shortage: Option<Shortage>,
    memory_percent: u64,
}

impl Shortages {
    /// Measures once, and then on a thread that ends with the last clone.
    pub fn watch(mut limits: Limits) -> io::Result<Self> {
        limits.memory = limits.memory.into_iter().chain(kilobytes("/proc/meminfo", "MemTotal:")).min();
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let mut watcher = Watcher {
            limits,
            cgroup_files: cgroup_files(Path::new("/sys/fs/cgroup"), &groups),
            memory: Reserve::new("memory"),
            disk: Reserve::new("disk"),
        };
        let current = Arc::new(Mutex::new(watcher.sample().unwrap_or_default()));
        let shared = Arc::downgrade(&current);
        thread::Builder::new().name("shortages".into()).spawn(move || {
            while let Some(current) = shared.upgrade() {
                // A sample can fail for a while, as when no file can be opened. The last one then stands.
                if let Ok(sample) = watcher.sample() {
                    *current.lock() = sample;
                }
                thread::sleep(SAMPLE_EVERY);
            }
        })?;
        Ok(Self(current))
    }

    pub fn now(&self) -> Option<Shortage> {
        self.0.lock().shortage
    }

    /// How much of its memory the process uses.
    pub(crate) fn memory_percent(&self) -> u64 {
        self.0.lock().memory_percent
    }
}

struct Watcher {
    limits: Limits,
    /// Read for each sample, since a container can be resized.
    cgroup_files: Vec<PathBuf>,
    memory: Reserve,
    disk: Reserve,
}

impl Watcher {
    fn sample(&mut self) -> io::Result<Sample> {
        let limit = cgroup_limits(&self.cgroup_files)?.into_iter().chain(self.limits.memory).min().unwrap_or(u64::MAX);
        // Unlike the cgroup's own count, this leaves out the page cache, which gives way.
        let used = kilobytes("/proc/self/status", "RssAnon:")?;
        self.memory.update(limit.saturating_sub(used), limit / RESERVED_SHARE);
        if let Some(path) = &self.limits.disk {
            let disk = rustix::fs::statvfs(path)?;
            let reserve = self.limits.disk_reserve.unwrap_or(disk_reserve(used, disk.f_blocks * disk.f_frsize));
            self.disk.update(disk.f_bavail * disk.f_frsize, reserve);
        }
        let shortage =
            self.memory.is_short.then_some(Shortage::Memory).or(self.disk.is_short.then_some(Shortage::Disk));
        Ok(Sample { shortage, memory_percent: used * 100 / limit.max(1) })
    }
}

/// Whether what is free of one resource has fallen below what is kept back.
struct Reserve {
    resource: &'static str,
    is_short: bool,
    gauge: metrics::Gauge,
}

impl Reserve {
    fn new(resource: &'static str) -> Self {
        Self { resource, is_short: false, gauge: metrics::gauge!("outcry_shortage", "resource" => resource) }
    }

    fn update(&mut self, free: u64, reserve: u64) {
        // A shortage ends only with a quarter to spare, so that it does not come and go with each sample.
        let is_short = free < reserve.saturating_add(if self.is_short { reserve / 4 } else { 0 });
        let (resource, free, reserve) = (self.resource, ByteSize(free), ByteSize(reserve));
        match (std::mem::replace(&mut self.is_short, is_short), is_short) {
            (false, true) => tracing::error!(resource, %free, %reserve, "refusing new wallets and auctions"),
            (true, false) => tracing::info!(resource, %free, "there is room for new wallets and auctions again"),
            _ => {}
        }
        self.gauge.set(u8::from(is_short));
    }
}

fn disk_reserve(memory_used: u64, disk_size: u64) -> u64 {
    (memory_used * DISK_FOR_A_BYTE_OF_MEMORY).max(LEAST_DISK_RESERVE).min(disk_size / RESERVED_SHARE)
}

/// In bytes, the line such as `MemTotal:  1024 kB` of a file in `/proc`.
fn kilobytes(file: &str, label: &str) -> io::Result<u64> {
    let text = fs::read_to_string(file)?;
    let count = text.split_whitespace().skip_while(|word| *word != label).nth(1).and_then(|it| it.parse::<u64>().ok());
    Ok(count.ok_or(io::ErrorKind::InvalidData)? * 1024)
}

/// The files that limit the memory of the groups in `/proc/self/cgroup`, and of the groups above them. A container
/// may see its own group as the root, under whatever name.
fn cgroup_files(root: &Path, groups: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for (controllers, group) in groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/")) {
        let (mount, name) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => continue,
        };
        files.extend(Path::new(group).ancestors().map(|group| mount.join(group).join(name)));
    }
    files.retain(|file| fs::File::open(file).is_ok());
    files
}

/// A group without a limit says `max`.
fn cgroup_limits(files: &[PathBuf]) -> io::Result<Vec<u64>> {
    files.iter().filter_map(|file| fs::read_to_string(file).map(|text| text.trim().parse().ok()).transpose()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_found_in_both_versions_of_cgroups_and_above_the_own_group() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pods/memory.max", "3000\n"),
            ("pods/one/memory.max", "max\n"),
            ("pods/two/memory.max", "1000\n"),
            ("memory/memory.limit_in_bytes", "2000\n"),
        ] {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), text).unwrap();
        }
        for (groups, limits) in [
            ("0::/pods/one\n", &[3000][..]),
            ("0::/pods/two\n", &[1000, 3000]),
            ("5:cpu,cpuacct:/pods/two\n4:memory:/docker/unseen\n0::/\n", &[2000]),
            ("", &[]),
        ] {
            assert_eq!(cgroup_limits(&cgroup_files(root.path(), groups)).unwrap(), limits, "{groups}");
        }
    }

    #[test]
    fn a_shortage_ends_only_with_room_to_spare() {
        let mut reserve = Reserve::new("disk");
        for (free, is_short) in [(100, false), (99, true), (124, true), (125, false), (100, false)] {
            reserve.update(free, 100);
            assert_eq!(reserve.is_short, is_short, "{free}");
        }
    }

    #[test]
    fn the_disks_reserve_follows_the_memory_in_use_but_leaves_a_small_disk_usable() {
        const GIB: u64 = 1 << 30;
        assert_eq!(disk_reserve(3 * GIB, 1000 * GIB), 6 * GIB);
        assert_eq!(disk_reserve(0, 1000 * GIB), GIB / 4);
        assert_eq!(disk_reserve(3 * GIB, 5 * GIB), GIB);
    }
}
