//! Awards that an operator has taken back. Every shard knows them all, so the rows of history never change.

use outcry_types::{Actor, Attachment, Award, Gift, LogKind, Message, Refusal, Slot};

use super::Catalog;
use crate::{Engine, Fact};

impl Engine {
    /// The award is one that this shard decided, as history has it. Its price is given back at most once.
    pub fn revoke(&mut self, award: &Award, refund: bool, actor: &Actor) -> Result<(), Refusal> {
        let Award { auction, gift, ref user, amount, .. } = *award;
        let index = self.catalog.find(auction)?;
        if self.catalog.revoked.get(&key(gift)).is_none_or(|&is_refunded| refund && !is_refunded) {
            let (serial, amount_back) = (gift.serial, if refund { amount } else { 0 });
            self.keep_if_lent(index);
            self.record(Fact::Revoked { auction: index, serial, user, refund: amount_back });
            self.log(Some(actor), LogKind::AwardRevoked { auction, gift, user: user.clone(), amount, refund });
        }
        Ok(())
    }

    pub fn is_revoked(&self, gift: Gift) -> bool {
        self.catalog.revoked.contains_key(&key(gift))
    }

    /// The collection and serial of each, in order. None ever leaves.
    pub fn revoked_gifts(&self) -> impl ExactSizeIterator<Item = (outcry_types::CollectionId, u32)> {
        self.catalog.revoked.keys().copied()
    }

    pub(crate) fn take_revocation(&mut self, gift: Gift) {
        if !self.is_revoked(gift) {
            self.record(Fact::RevocationHeard { gift });
        }
    }

    pub(crate) fn revoked(&mut self, index: u32, serial: u32, user: &str, refund: u64) {
        let auction = self.catalog.change(index);
        let (id, collection) = (auction.id, auction.collection);
        let round = auction.round_of(serial) as usize - 1;
        auction.closed_rounds[round].revenue -= u128::from(refund);
        auction.revenue -= u128::from(refund);
        let gift = self.catalog.gift(collection, serial);
        self.catalog.revoked.insert(key(gift), refund > 0);
        self.peers.iter_mut().for_each(|peer| peer.outbox.push(Message::Revoked(gift)));
        if refund > 0 {
            let home = usize::from(Slot::of(user).shard(self.shards()));
            let message = Message::Reverse { auction: id, amount: refund };
            self.peers[home].outbox.push_with(message, Attachment::User(user.into()));
        }
    }
}

impl Catalog {
    pub fn revocation_heard(&mut self, gift: Gift) {
        self.revoked.insert(key(gift), false);
    }
}

fn key(gift: Gift) -> (outcry_types::CollectionId, u32) {
    (gift.collection, gift.serial)
}
