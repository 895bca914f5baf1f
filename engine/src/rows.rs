//! What history makes of a fact: at most one ledger entry, one award and one event of the log.

use outcry_types::{AuctionId, Award, EntryKind, LedgerEntry, LogEvent, LogKind, LogType, Millis, Sale};

use crate::{Fact, fact::Entry};

impl<'a> Fact<'a> {
    /// The ledger entry that this fact made, if any, given the time and the position of its batch.
    #[inline]
    pub fn ledger_entry(&self, time: Millis, position: u64) -> Option<LedgerEntry<&'a str>> {
        let plain = |kind, Entry { wallet, user, number, amount }, auction| LedgerEntry {
            wallet,
            user,
            number,
            kind,
            amount,
            time,
            position,
            auction,
            request_id: None,
            bid_amount: None,
            ending: None,
            sale: None,
            actor: None,
        };
        let paid = |kind, entry, id, actor| LedgerEntry { request_id: Some(id), actor, ..plain(kind, entry, None) };
        let entry = match *self {
            Self::Deposited { entry, request_id, actor } => paid(EntryKind::Deposit, entry, request_id, actor),
            Self::Withdrawn { entry, request_id, actor } => paid(EntryKind::Withdrawal, entry, request_id, actor),
            Self::ChargedBack { entry, request_id, actor, .. } => {
                paid(EntryKind::Chargeback, entry, request_id, Some(actor))
            }
            Self::DebtRecovered { entry } => plain(EntryKind::Chargeback, entry, None),
            Self::BidSent { entry, auction, offer, request_id, .. } => {
                let bid_amount = Some(offer.amount.get());
                LedgerEntry { request_id, bid_amount, ..plain(EntryKind::Lock, entry, Some(auction)) }
            }
            Self::BidReleased { entry, auction, total } => {
                LedgerEntry { bid_amount: Some(total), ..plain(EntryKind::Release, entry, Some(auction)) }
            }
            Self::BidEnded { entry, auction, ending, ref sale, .. } => {
                let kind = if ending.gift.is_some() { EntryKind::Capture } else { EntryKind::Refund };
                LedgerEntry { ending: Some(ending), sale: sale.clone(), ..plain(kind, entry, Some(auction)) }
            }
            Self::DifferenceRefunded { entry, auction } => plain(EntryKind::Refund, entry, Some(auction)),
            Self::Reversed { entry, auction } => plain(EntryKind::Reversal, entry, Some(auction)),
            Self::Time(_)
            | Self::TakenOver { .. }
            | Self::Received { .. }
            | Self::Acknowledged { .. }
            | Self::BidAccepted { .. }
            | Self::StakesClosed { .. }
            | Self::StakesForgotten { .. }
            | Self::CollectionCreated { .. }
            | Self::AuctionCreated { .. }
            | Self::RoundStarted { .. }
            | Self::BidPlaced { .. }
            | Self::BidRaised { .. }
            | Self::BidRefused { .. }
            | Self::RoundExtended { .. }
            | Self::RoundClosed { .. }
            | Self::Cancelled { .. }
            | Self::Won { .. }
            | Self::Outbid { .. }
            | Self::Refunded { .. }
            | Self::Settled { .. }
            | Self::Ended { .. }
            | Self::Numbered { .. }
            | Self::Outage { .. }
            | Self::TimeSetBack { .. }
            | Self::IdsAhead { .. }
            | Self::WithdrawalRefused { .. }
            | Self::Displaced { .. }
            | Self::Frozen { .. }
            | Self::VoidingStarted { .. }
            | Self::VoidSent { .. }
            | Self::VoidingEnded { .. }
            | Self::RevocationHeard { .. }
            | Self::CollectionEdited { .. }
            | Self::AuctionEdited { .. }
            | Self::Paused { .. }
            | Self::Resumed { .. }
            | Self::RoundProlonged { .. }
            | Self::Dedicated { .. }
            | Self::Voided { .. }
            | Self::Revoked { .. }
            | Self::SteppedDown
            | Self::Restored { .. }
            | Self::PaymentsAged { .. }
            | Self::AuctionStored { .. }
            | Self::AuctionDropped { .. }
            | Self::AuctionRecalled { .. }
            | Self::Logged(_) => return None,
        };
        (entry.amount > 0).then_some(entry)
    }

    /// The award that this fact decided, on its auction's shard. Its wallet's shard has it in a ledger entry.
    pub fn award(&self, time: Millis) -> Option<Award> {
        let Self::Won { auction, user, amount, paddle, round, gift, ref sale, .. } = *self else { return None };
        let sale = Sale::or_plain(sale.as_deref(), amount, time);
        Some(Award { auction, gift, round, paddle, user: user.into(), amount, sale, revoked: false })
    }

    /// The subject of [`Self::log_event`], without the cost of making one.
    #[inline]
    pub fn log_subject(&self) -> Option<(LogType, Option<AuctionId>)> {
        match *self {
            Self::Logged(ref event) => Some(event.kind.subject()),
            Self::Displaced { auction, .. } => Some((LogType::Outbid, Some(auction))),
            Self::BidEnded { auction, ending, .. } => ending.gift.map(|_| (LogType::Won, Some(auction))),
            _ => None,
        }
    }

    /// What this fact adds to the event log, given the time of its batch.
    pub fn log_event(&self, time: Millis) -> Option<LogEvent> {
        let kind = match *self {
            Self::Logged(ref event) => return Some(LogEvent::clone(event)),
            Self::Displaced { auction, user, amount, price_to_win } => {
                LogKind::Outbid { auction, user: user.into(), amount, price_to_win }
            }
            Self::BidEnded { ending, .. } if ending.gift.is_some() => {
                LogKind::Won(self.ledger_entry(time, 0)?.award()?.into())
            }
            _ => return None,
        };
        Some(LogEvent { kind, actor: None })
    }
}
