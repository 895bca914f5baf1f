//! What Linux's `/proc` says about processes and disks. Elsewhere these figures are left out of the report.

use std::{collections::BTreeMap, fs, path::Path};

/// The CPU seconds that processes have used so far.
#[derive(Default)]
pub struct Cpu {
    /// For the processes of each name, and as `shards` the part of their shards' threads.
    pub totals: BTreeMap<String, f64>,
    /// As `name/threads/user` and `name/threads/kernel`, where `threads` is the first word of those threads' names.
    pub threads: BTreeMap<String, f64>,
}

impl Cpu {
    pub fn of(processes: &[(String, u32)]) -> Self {
        let mut cpu = Self::default();
        for (name, pid) in processes {
            if let Some((_, [user, kernel])) = usage(Path::new(&format!("/proc/{pid}"))) {
                *cpu.totals.entry(name.clone()).or_default() += user + kernel;
            }
            let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            for (kind, [user, kernel]) in threads.filter_map(|thread| usage(&thread.path())) {
                *cpu.threads.entry(format!("{name}/{kind}/user")).or_default() += user;
                *cpu.threads.entry(format!("{name}/{kind}/kernel")).or_default() += kernel;
                if kind == "shards" {
                    *cpu.totals.entry(kind).or_default() += user + kernel;
                }
            }
        }
        cpu
    }

    /// What has been used since `before`, in microseconds for each bid.
    pub fn per_bid(mut self, before: &Self, bids: u64) -> Self {
        for (now, before) in [(&mut self.totals, &before.totals), (&mut self.threads, &before.threads)] {
            for (name, used) in now {
                *used = (*used - before.get(name).unwrap_or(&0.0)) * 1e6 / bids as f64;
            }
        }
        self.threads.retain(|_, used| *used > 0.0);
        self
    }
}

pub fn rss_bytes(pid: u32) -> Option<u64> {
    status_bytes(pid, "VmRSS:")
}

pub fn peak_rss_bytes(pid: u32) -> Option<u64> {
    status_bytes(pid, "VmHWM:")
}

/// The type of the file system that holds `path`, such as `ext4` or `tmpfs`.
pub fn file_system(path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    let mounts = fs::read_to_string("/proc/self/mounts").ok()?;
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        Some((fields.next()?.replace("\\040", " "), fields.next()?))
    });
    let (_, kind) = mounts.filter(|(point, _)| path.starts_with(point)).max_by_key(|(point, _)| point.len())?;
    Some(kind.to_owned())
}

/// The first word of a process's or a thread's name, and its seconds in user code and in the kernel.
fn usage(directory: &Path) -> Option<(String, [f64; 2])> {
    let stat = fs::read_to_string(directory.join("stat")).ok()?;
    // The name may hold spaces. The times are the 12th and 13th fields after it.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut ticks = rest.split(' ').skip(11).map(|ticks| ticks.parse::<f64>().ok());
    let seconds = [ticks.next()??, ticks.next()??].map(|ticks| ticks / rustix::param::clock_ticks_per_second() as f64);
    Some((name.chars().take_while(char::is_ascii_alphabetic).collect(), seconds))
}

fn status_bytes(pid: u32, label: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(label))?.trim_end_matches("kB").trim();
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
