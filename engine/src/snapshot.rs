//! The whole state as a series of byte strings: a head, then the pages of every table.
//!
//! Taking one costs the shard only the head; the pages are shared, and copied if they change meanwhile. Indexes and
//! books are not stored but rebuilt.

use crate::{
    Engine, Garbled, stored,
    table::{SharedPage, Table},
};

/// Changes with any field or row that a snapshot holds. An older snapshot is passed over and the journal replayed,
/// since it lacks what only the journal can tell, such as an ended auction's revenue.
pub const SNAPSHOT_FORMAT: u32 = 3;

pub struct Snapshot(std::vec::IntoIter<SharedPage>);

/// An engine whose head has been read, and whose tables wait for their pages.
pub struct Restoring(Engine);

impl Iterator for Snapshot {
    type Item = SharedPage;

    fn next(&mut self) -> Option<SharedPage> {
        self.0.next()
    }
}

impl Engine {
    /// Whether replaying would now take markedly longer than loading a snapshot. While the state only grows it does
    /// not, so the rush of a drop pays for none.
    pub fn is_snapshot_due(&mut self, least_facts: u64) -> bool {
        let facts = self.facts_since_snapshot;
        if facts < least_facts.max(self.next_snapshot_check) {
            return false;
        }
        // Counting the rows visits every auction, which is too much for each commit.
        self.next_snapshot_check = facts + least_facts / 16;
        facts - least_facts >= self.tables().map(|table| table.rows() as u64).sum::<u64>() * 2
    }

    /// The state as of the last seal, after which there must be no facts.
    pub fn snapshot(&mut self) -> Snapshot {
        assert_eq!(self.unsealed_bytes(), 0, "a snapshot between batches");
        (self.facts_since_snapshot, self.next_snapshot_check) = (0, 0);
        let mut head = Vec::new();
        stored::encode(self, &mut head);
        let mut pages: Vec<SharedPage> = vec![Box::new(head)];
        self.tables().for_each(|table| table.share(&mut pages));
        Snapshot(pages.into_iter())
    }

    fn tables(&mut self) -> impl Iterator<Item = &mut dyn Table> {
        self.wallets.tables().chain(self.catalog.tables()).chain([&mut self.numbers.rows as &mut dyn Table])
    }
}

impl Restoring {
    /// `None` if the format is not known.
    pub fn new(format: u32, head: &[u8]) -> Result<Option<Self>, Garbled> {
        Ok((format == SNAPSHOT_FORMAT).then(|| postcard::from_bytes(head)).transpose()?.map(Self))
    }

    /// Give each table the following pages, in order, for as long as it lacks some.
    pub fn tables(&mut self) -> Vec<&mut dyn Table> {
        self.0.tables().collect()
    }

    pub fn finish(mut self) -> Engine {
        assert!(self.0.tables().all(|table| !table.lacks_pages()), "a whole snapshot");
        self.0.wallets.reindex();
        self.0.catalog.reindex();
        self.0.numbers.reindex();
        self.0
    }
}
