//! Names for the facts that are worth counting, to show that the seeds reach them.

use outcry_engine::Fact;
use outcry_types::{BidRefusal, Millis};

pub fn name_of_path(fact: &Fact<'_>, now: Millis) -> Option<&'static str> {
    Some(match *fact {
        Fact::TakenOver { .. } => "path: shard taken over",
        Fact::SteppedDown => "path: owner steps down",
        Fact::AuctionRecalled { .. } => "path: an old auction is recalled",
        Fact::PaymentsAged { .. } => "path: ids of payments age",
        Fact::StakesForgotten { .. } => "path: old bids dropped from memory",
        Fact::BidPlaced { .. } => "work: bid placed",
        Fact::BidRaised { .. } => "work: bid raised",
        Fact::BidRefused { refusal: BidRefusal::RaisedBidEnded, .. } => "path: raise crosses the end of its bid",
        Fact::BidRefused { .. } => "work: bid refused after its lock",
        Fact::Withdrawn { .. } => "work: withdrawal",
        Fact::RoundStarted { starts_at, .. } if starts_at < now => "path: round starts late, on its schedule",
        Fact::RoundExtended { .. } => "work: round extended",
        Fact::RoundClosed { .. } => "work: round closed",
        Fact::Cancelled { .. } => "work: auction cancelled",
        Fact::Won { .. } => "work: gift won",
        Fact::Outbid { .. } => "work: outbid refund",
        Fact::Numbered { .. } => "work: sequence number given",
        Fact::Outage { .. } => "path: outage extends a round",
        Fact::TimeSetBack { .. } => "path: time set back",
        Fact::WithdrawalRefused { .. } => "work: withdrawal refused",
        Fact::Paused { .. } => "work: auction paused",
        Fact::AuctionEdited { .. } => "work: auction edited",
        Fact::RoundProlonged { .. } => "work: round prolonged",
        Fact::Voided { .. } => "work: bid voided",
        Fact::VoidSent { .. } => "path: a frozen wallet voids its bid",
        Fact::DebtRecovered { .. } => "work: debt recovered",
        Fact::DifferenceRefunded { .. } => "work: uniform price paid",
        Fact::Dedicated { .. } => "work: bid dedicated",
        Fact::Revoked { .. } => "work: award revoked",
        _ => return None,
    })
}
