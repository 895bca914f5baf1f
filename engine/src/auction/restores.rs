//! A store that was restored from a backup: its auctions wait for an operator, and its new awards have new ids.

use outcry_types::{Actor, CollectionId, Gift};

use super::Catalog;
use crate::{Engine, Fact};

/// Auctions are paused only while the batch is this small, since any number may be running.
const PAUSES_UP_TO_BYTES: usize = 256 << 10;

impl Engine {
    /// Whatever the journal held after this point has been lost. Follow it with [`Self::pause_all`].
    pub fn restore(&mut self, id: u32) {
        self.record(Fact::Restored { id });
    }

    /// Pauses the scheduled and active auctions. False if some are left for the next batch.
    pub fn pause_all(&mut self, actor: &Actor) -> bool {
        for index in self.catalog.live.clone() {
            if self.unsealed_bytes() >= PAUSES_UP_TO_BYTES {
                return false;
            }
            let id = self.catalog.at(index).id;
            // One that is finalizing refuses, and finishes.
            let _ = self.pause(id, actor);
        }
        true
    }
}

impl Catalog {
    pub fn restored(&mut self, id: u32) {
        let former = std::mem::replace(&mut self.restore, id);
        for supply in &mut self.collections {
            let sold = supply.collection.sold_gifts;
            if sold > supply.former_restores.last().map_or(0, |&(last_serial, _)| last_serial) {
                supply.former_restores.push((sold, former));
            }
        }
    }

    /// A serial that has been won. Its close may lie before a restore, and its capture after.
    pub(super) fn gift(&self, collection: CollectionId, serial: u32) -> Gift {
        let former = &self.collections[collection.index() as usize].former_restores;
        let restore = former.iter().find(|&&(last_serial, _)| serial <= last_serial).map_or(self.restore, |it| it.1);
        Gift { collection, serial, restore }
    }
}
