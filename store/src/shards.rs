//! How many shards a store has.

use std::fmt::Display;

use outcry_types::limits;

use crate::StoreError;

/// What the opener of a store expects of its number of shards, which is fixed when the store is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShardChoice {
    /// Makes a store with this number, and refuses one made with another.
    Exactly(u16),
    /// Makes a store with this number, and takes any that exists.
    Default(u16),
    /// For a reader: refuses a missing store, and changes no journal.
    Existing,
    /// The same, beside the process that runs it, if one does. A data directory is read as far as it went when opened.
    Running,
    /// Refuses a missing store, and takes one that is sealed already.
    ToSeal,
    /// Makes a store with this number that nobody else can open until it is live, and refuses any that exists.
    ToRestore(u16),
}

impl ShardChoice {
    pub(crate) fn is_read_only(self) -> bool {
        matches!(self, Self::Existing | Self::Running)
    }

    /// The number to use, given the `stored` one if there is a store at `place`.
    pub fn settle(self, stored: Option<u16>, place: impl Display) -> Result<u16, StoreError> {
        let refusal = match (self, stored) {
            (Self::Exactly(asked), Some(stored)) if asked != stored => format!(
                "the store in {place} was made with {stored} shards, not {asked}, and that cannot change: \
                 pass --shards {stored}, or leave it out"
            ),
            (Self::ToRestore(_), Some(_)) => format!(
                "{place} is not empty: it holds a store, or what an interrupted restore left. Delete it, or restore \
                 into another"
            ),
            (_, Some(stored)) => return Ok(stored),
            (Self::Existing | Self::Running | Self::ToSeal, None) => format!("there is no Outcry store in {place}"),
            (Self::Exactly(asked) | Self::Default(asked) | Self::ToRestore(asked), None) => match asked {
                1..=limits::SHARDS => return Ok(asked),
                _ => format!("a store has from 1 to {} shards, not {asked}", limits::SHARDS),
            },
        };
        Err(StoreError::Refused(refusal))
    }
}
