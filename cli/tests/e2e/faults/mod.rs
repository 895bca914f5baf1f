//! The real binary under faults: kills, freezes, full disks, damage and too much of everything.

mod archive;
mod calls;
mod cluster;
mod damage;
mod finish;
mod golden;
mod kills;
#[cfg(target_os = "linux")]
mod limits;
mod load;
mod old_auctions;
mod old_payments;
mod rounds;
mod services;
mod shortages;
mod snapshots;
mod upgrade;
