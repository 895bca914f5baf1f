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

/// Starts to bring a value into the cache, and does not wait for it.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    branches::prefetch_read_data::<_, 0>(start);
    if size_of::<T>() > align_of::<T>() {
        // It may lie in two cache lines.
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(size_of::<T>() - 1));
    }
}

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
