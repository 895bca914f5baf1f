//! The real binary under faults: kills, freezes, full disks, damage and too much of everything.

mod calls;
mod cluster;
mod damage;
mod golden;
mod kills;
#[cfg(target_os = "linux")]
mod limits;
mod load;
mod rounds;
mod services;
mod upgrade;
