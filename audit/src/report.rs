//! What an audit found.

use std::fmt;

#[derive(Debug)]
pub struct Report {
    faults: Vec<String>,
}

impl Report {
    pub fn holds(&self) -> bool {
        self.faults.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.faults.iter().try_for_each(|fault| writeln!(out, "{fault}"))
    }
}
