//! When a stored batch was written, by its shard's clock.

use outcry_types::Millis;

use crate::Fact;

impl Fact<'_> {
    /// The time of the batch's first fact. The rest are not read.
    pub fn time_before(format: u16, facts: &[u8]) -> Millis {
        clock_after(Fact::decode_all(format, facts).take(1).flatten())
    }

    /// What the clock says once the batch is applied.
    pub fn time_after(format: u16, facts: &[u8]) -> Millis {
        clock_after(Fact::decode_all(format, facts).flatten())
    }
}

fn clock_after<'a>(facts: impl Iterator<Item = Fact<'a>>) -> Millis {
    facts.fold(0, |clock, fact| match fact {
        Fact::Time(time) | Fact::TimeSetBack { to: time } => time,
        _ => clock,
    })
}
