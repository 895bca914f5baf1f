//! What Linux's `/proc` says about processes and disks. Elsewhere these figures are left out of the report.

use std::{collections::BTreeMap, fs, path::Path};

/// The CPU seconds that the processes of each name have used so far, and as `shards` the part of their shards' threads.
pub fn cpu_seconds(processes: &[(String, u32)]) -> BTreeMap<String, f64> {
    let mut seconds = BTreeMap::new();
    let mut add = |name: &str, directory: &Path| {
        if let Some(ticks) = cpu_ticks(directory) {
            *seconds.entry(name.to_owned()).or_default() +=
                ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
        }
    };
    for (name, pid) in processes {
        add(name, Path::new(&format!("/proc/{pid}")));
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            if fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name.starts_with("shards-")) {
                add("shards", &thread.path());
            }
        }
    }
    seconds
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

fn cpu_ticks(directory: &Path) -> Option<u64> {
    let stat = fs::read_to_string(directory.join("stat")).ok()?;
    // The command's name may hold spaces. User and system time are the 12th and 13th fields after it.
    stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum()
}

fn status_bytes(pid: u32, label: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(label))?.trim_end_matches("kB").trim();
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
