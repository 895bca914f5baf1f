//! Lets the threads that write history give way to all others.

/// About a tenth of a normal thread's share of a contended core.
const NICENESS: i32 = 10;

/// Lowers the calling thread's priority. Only Linux keeps one for each thread.
pub fn give_way() {
    if cfg!(target_os = "linux") {
        // It fails only if the priority is lower already.
        let _ = rustix::process::setpriority_process(None, NICENESS);
    }
}
