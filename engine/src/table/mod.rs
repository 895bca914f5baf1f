//! Tables for tens of millions of small rows. None of them stalls the shard as it grows.

mod digests;
mod filter;
mod index;
mod names;
mod packed;
mod paged;

pub use digests::Digests;
pub use filter::Filter;
pub use index::Index;
pub use names::{Name, NameKey, Names};
pub use packed::Packed;
pub use paged::{Paged, SharedPage, Table};

/// Declares a row: plain bytes without padding, which snapshots store as they are.
macro_rules! row {
    ($item:item) => {
        #[derive(
            Debug,
            Clone,
            Copy,
            Default,
            zerocopy::FromBytes,
            zerocopy::IntoBytes,
            zerocopy::Immutable,
            zerocopy::KnownLayout,
        )]
        #[repr(C)]
        $item
    };
}
pub(crate) use row;
