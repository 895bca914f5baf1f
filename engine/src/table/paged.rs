//! A growing array in pages that a snapshot can share.

use std::{ops, sync::Arc};

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::prefetch;
use crate::Garbled;

/// With the allocator's header, 4 MiB. It wastes nothing on such a page, hands it back to the system whole, and can
/// reuse any table's page for any other's.
const PAGE_BYTES: usize = (4 << 20) - (64 << 10);

pub trait Row: Copy + FromBytes + IntoBytes + Immutable + Send + Sync + 'static {}
impl<T: Copy + FromBytes + IntoBytes + Immutable + Send + Sync + 'static> Row for T {}

/// Serializing writes only the length; the pages go through [`Table`].
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Paged<T> {
    len: usize,
    #[serde(skip)]
    pages: Vec<Page<T>>,
}

/// A page stays shared until it is next written to, and is copied only if the snapshot still holds it then.
enum Page<T> {
    Own(Vec<T>),
    Shared(Arc<Vec<T>>),
}

/// What a snapshot needs of a table, whatever its rows.
pub trait Table: Send {
    fn rows(&self) -> usize;
    fn share(&mut self, pages: &mut Vec<SharedPage>);
    fn lacks_pages(&self) -> bool;
    fn restore_page(&mut self, bytes: &[u8]) -> Result<(), Garbled>;
}

pub type SharedPage = Box<dyn AsRef<[u8]> + Send + Sync>;

impl<T: Row> Paged<T> {
    pub const PAGE_ROWS: usize = PAGE_BYTES / size_of::<T>();

    pub fn len(&self) -> usize {
        self.len
    }

    /// The number that the next row will get.
    pub fn next_row(&self) -> u32 {
        self.len.try_into().expect("fewer than 2^32 rows")
    }

    #[inline]
    pub fn push(&mut self, row: T) -> u32 {
        let number = self.next_row();
        self.last_page(1).push(row);
        self.len += 1;
        number
    }

    /// The rows must fit the last page, or start a new one.
    #[inline]
    pub fn extend(&mut self, rows: &[T]) {
        self.last_page(rows.len()).extend_from_slice(rows);
        self.len += rows.len();
    }

    #[inline]
    pub fn get(&self, row: u32) -> Option<&T> {
        self.pages.get(row as usize / Self::PAGE_ROWS)?.rows().get(row as usize % Self::PAGE_ROWS)
    }

    /// The rows from `start` to the end of its page.
    #[inline]
    pub fn page_from(&self, start: usize) -> &[T] {
        &self.pages[start / Self::PAGE_ROWS].rows()[start % Self::PAGE_ROWS..]
    }

    /// Starts to fetch a row, if it exists.
    #[inline]
    pub fn warm(&self, row: u32) {
        self.get(row).into_iter().for_each(prefetch);
    }

    /// The same for the place where the next row goes.
    #[inline]
    pub fn warm_end(&self) {
        self.pages.last().and_then(|page| page.rows().as_bytes().last()).into_iter().for_each(prefetch);
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(self.pages.iter().flat_map(Page::rows))
    }

    fn rows_in_pages(&self) -> usize {
        self.pages.split_last().map_or(0, |(last, full)| full.len() * Self::PAGE_ROWS + last.rows().len())
    }

    /// With room for `more` rows.
    #[inline]
    fn last_page(&mut self, more: usize) -> &mut Vec<T> {
        if self.len == self.pages.len() * Self::PAGE_ROWS {
            self.pages.push(Page::Own(Vec::new()));
        }
        let (len, page) = (self.len, self.pages.last_mut().expect("just ensured").rows_mut());
        if page.capacity() - page.len() < more {
            // Most auctions are small, so the first page grows, but only while copying it takes no time.
            let is_small = len + more < Self::PAGE_ROWS / 8;
            page.reserve_exact(if is_small { (len / 4 + more).max(4) } else { Self::PAGE_ROWS - page.len() });
        }
        page
    }
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { len: 0, pages: Vec::new() }
    }
}

impl<T: Row> ops::Index<u32> for Paged<T> {
    type Output = T;

    #[inline]
    fn index(&self, row: u32) -> &T {
        self.get(row).expect("a row that exists")
    }
}

impl<T: Row> ops::IndexMut<u32> for Paged<T> {
    #[inline]
    fn index_mut(&mut self, row: u32) -> &mut T {
        &mut self.pages[row as usize / Self::PAGE_ROWS].rows_mut()[row as usize % Self::PAGE_ROWS]
    }
}

impl<T: Row> Table for Paged<T> {
    fn rows(&self) -> usize {
        if size_of::<T>() == 1 { 0 } else { self.len }
    }

    fn share(&mut self, pages: &mut Vec<SharedPage>) {
        for page in &mut self.pages {
            let rows = match page {
                Page::Own(rows) => Arc::new(std::mem::take(rows)),
                Page::Shared(rows) => rows.clone(),
            };
            *page = Page::Shared(rows.clone());
            pages.push(Box::new(PageBytes(rows)));
        }
    }

    fn lacks_pages(&self) -> bool {
        self.rows_in_pages() < self.len
    }

    fn restore_page(&mut self, bytes: &[u8]) -> Result<(), Garbled> {
        let (restored, row_bytes) = (self.rows_in_pages(), size_of::<T>());
        if bytes.len() != (PAGE_BYTES / row_bytes).min(self.len - restored) * row_bytes {
            return Err(Garbled::SHAPE);
        }
        let len = std::mem::replace(&mut self.len, restored);
        self.extend(<[T]>::ref_from_bytes(bytes).map_err(|_| Garbled::SHAPE)?);
        self.len = len;
        Ok(())
    }
}

impl<T: Row> Page<T> {
    #[inline]
    fn rows(&self) -> &[T] {
        match self {
            Self::Own(rows) => rows,
            Self::Shared(rows) => rows,
        }
    }

    #[inline]
    fn rows_mut(&mut self) -> &mut Vec<T> {
        if let Self::Shared(_) = self {
            self.take_back();
        }
        let Self::Own(rows) = self else { unreachable!("just taken back") };
        rows
    }

    #[cold]
    fn take_back(&mut self) {
        if let Self::Shared(rows) = self {
            *self = Self::Own(std::mem::take(Arc::make_mut(rows)));
        }
    }
}

struct PageBytes<T>(Arc<Vec<T>>);

impl<T: Row> AsRef<[u8]> for PageBytes<T> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Packed;

    #[test]
    fn a_small_table_stays_small_and_no_page_outgrows_its_size() {
        let mut table = Paged::<Packed<4>>::default();
        let room = |table: &mut Paged<Packed<4>>| table.last_page(0).capacity();
        (0..1000_u32).for_each(|value| _ = table.push(Packed::new(value)));
        assert!(room(&mut table) <= 1251);
        (0..1_000_000_u32).for_each(|value| _ = table.push(Packed::new(value)));
        assert_eq!(room(&mut table), Paged::<Packed<4>>::PAGE_ROWS);
    }

    #[test]
    fn shared_pages_keep_what_they_held() {
        let mut table = Paged::<Packed<4>>::default();
        (0..2_500_000_u32).for_each(|value| _ = table.push(Packed::new(value)));
        let mut pages = Vec::new();
        table.share(&mut pages);
        table[1_500_000] = Packed::new(7_u32);
        table.push(Packed::new(8_u32));

        let mut restored = Paged::<Packed<4>> { len: 2_500_000, ..Paged::default() };
        pages.iter().for_each(|page| restored.restore_page((**page).as_ref()).unwrap());
        assert!(!restored.lacks_pages());
        assert!(restored.iter().all(|(row, value)| value.small() == row));
        assert_eq!((table[1_500_000].get(), table[2_500_000].get()), (7, 8));
    }
}
