//! The types that every part of Outcry shares: ids, amounts, requests, views, refusals and messages.

mod amount;
mod control;
mod extras;
mod history;
mod id;
pub mod limits;
mod log;
mod message;
mod refusal;
mod request;
mod settings;
mod tick;
mod view;

pub use amount::Amount;
pub use control::*;
pub use extras::*;
pub use history::*;
pub use id::*;
pub use log::*;
pub use message::*;
pub use refusal::*;
pub use request::*;
pub use settings::*;
pub use tick::*;
pub use view::*;

/// The newest format of a journal's batches, which is the one that is written. Every earlier one is read.
pub const JOURNAL_FORMAT: u16 = 2;

/// Unix time, or a length of time, in milliseconds.
pub type Millis = u64;

/// Declares plain data that can cross the link between processes.
#[macro_export]
macro_rules! wire_types {
    ($($item:item)*) => {
        $(#[derive(Debug, Clone, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)] $item)*
    };
}
