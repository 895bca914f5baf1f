//! What tells one store from another, and whether it may be served.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{ShardChoice, StoreError};

/// The default is that of a store made in format 1, which only its journals tell from others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Drawn when the store is made.
    pub id: u64,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Live,
    /// A restore is filling it, or was interrupted.
    Restoring,
    /// It has moved elsewhere, and is only to be read.
    Sealed,
}

impl Identity {
    /// For a store that is being made.
    pub(crate) fn draw(choice: ShardChoice) -> Self {
        let stage = if matches!(choice, ShardChoice::ToRestore(_)) { Stage::Restoring } else { Stage::Live };
        Self { id: getrandom::u64().expect("the system has randomness"), stage }
    }

    /// Refuses a store at `place`, unless its stage allows what its opener has in mind.
    pub(crate) fn admit(self, choice: ShardChoice, place: impl Display) -> Result<(), StoreError> {
        match (self.stage, choice) {
            (Stage::Sealed, ShardChoice::Existing | ShardChoice::Running | ShardChoice::ToSeal) => Ok(()),
            (Stage::Restoring, ShardChoice::ToRestore(_)) => Ok(()),
            _ => self.check_live(place),
        }
    }

    pub fn check_live(self, place: impl Display) -> Result<(), StoreError> {
        let refusal = match self.stage {
            Stage::Live => return Ok(()),
            Stage::Restoring => {
                format!(
                    "{place} holds a restore that has not finished: if it is not running, delete it and restore again"
                )
            }
            Stage::Sealed => {
                format!("the store in {place} was sealed by `outcry backup --final`: restore that archive instead")
            }
        };
        Err(StoreError::Refused(refusal))
    }
}
