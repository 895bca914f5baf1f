//! The sequence numbers that have been given to keys on this shard.

use outcry_types::SequenceKey;

use crate::{Engine, Fact, stored::digest};

impl Engine {
    /// The key's number, and whether it had one already. A new key takes one from `draw`; `None` if that has none.
    pub fn number(&mut self, key: &SequenceKey, draw: impl FnOnce() -> Option<u64>) -> Option<(u64, bool)> {
        if let Some(number) = self.numbers.get(key_digest(&key.entity_type, key.uuid)) {
            return Some((number, true));
        }
        let number = draw()?;
        self.record(Fact::Numbered { entity_type: &key.entity_type, uuid: key.uuid, number });
        Some((number, false))
    }

    pub(crate) fn numbered(&mut self, entity_type: &str, uuid: [u8; 16], number: u64) {
        self.numbers.insert(key_digest(entity_type, uuid), number);
    }
}

fn key_digest(entity_type: &str, uuid: [u8; 16]) -> [u8; 16] {
    digest(0, &[&uuid, entity_type.as_bytes()].concat())
}
