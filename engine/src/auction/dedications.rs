//! Whom an auction's bids are for. A bid without a dedication takes no room here.

use outcry_types::Dedication;
use serde::{Deserialize, Serialize};

use crate::{
    Engine, Fact,
    table::{Index, Name, Names, Packed, Paged, Table, row},
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dedications {
    rows: Paged<DedicationRow>,
    texts: Names,
    #[serde(skip)]
    index: Index,
}

row! {
    /// A text that is absent is empty.
    struct DedicationRow {
        bid: Packed<4>,
        recipient: Name,
        note: Name,
        anonymous: u8,
    }
}

impl Engine {
    /// For a bid that has just been placed or raised.
    #[cold]
    pub(super) fn dedicate(&mut self, index: u32, row: u32, payer: &str, given: &Dedication) {
        let earlier = self.catalog.at(index).bids().dedications.get(row);
        let mut dedication = given.after(earlier.clone());
        dedication.recipient.take_if(|recipient| recipient == payer);
        if dedication != earlier {
            self.record(Fact::Dedicated { auction: index, row, dedication: dedication.into() });
        }
    }

    pub(crate) fn dedicated(&mut self, index: u32, row: u32, dedication: &Dedication) {
        self.catalog.at(index).bids().dedications.set(row, dedication);
    }
}

impl Dedications {
    pub fn get(&self, bid: u32) -> Dedication {
        let Some(row) = self.find(bid).map(|row| self.rows[row]) else { return Dedication::default() };
        let text = |name| Some(self.texts.text(name)).filter(|text| !text.is_empty());
        let anonymous = (row.anonymous > 0).then_some(true);
        Dedication { recipient: text(row.recipient), note: text(row.note), anonymous }
    }

    pub fn tables(&mut self) -> [&mut dyn Table; 2] {
        [&mut self.rows, &mut self.texts.bytes]
    }

    pub fn reindex(&mut self) {
        self.index.rebuild(self.rows.iter().map(|(_, row)| row.bid.small()));
    }

    fn set(&mut self, bid: u32, Dedication { recipient, note, anonymous }: &Dedication) {
        let [recipient, note] = [recipient, note].map(|text| self.texts.push(text.as_deref().unwrap_or_default()));
        let new =
            DedicationRow { bid: Packed::new(bid), recipient, note, anonymous: (*anonymous == Some(true)).into() };
        match self.find(bid) {
            Some(row) => self.rows[row] = new,
            None => self.index.insert(self.index.hash(bid), self.rows.push(new)),
        }
    }

    fn find(&self, bid: u32) -> Option<u32> {
        self.index.find(self.index.hash(bid), |row| self.rows[row].bid.small() == bid)
    }
}
