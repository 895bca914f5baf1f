//! That an operator's controls do what they may, and no more.

use outcry_types::{Gift, Millis, RefundReason, Settings, Slot};

use super::{Auction, Bid, State};
use crate::{
    book::Book,
    context::{Broken, Context, Due, require},
    messages::{Digest, Message, Notice, Outcome, digest},
    story::Line,
};

pub struct Award {
    pub gift: Gift,
    pub user: Digest,
    /// What may still be given back.
    pub price: u64,
}

impl Auction {
    pub fn is_scheduled(&self) -> bool {
        self.is_running && self.round.number == 0
    }

    pub fn is_active(&self, row: u32) -> bool {
        self.bids.get(row as usize).is_some_and(|bid| bid.state == State::Active)
    }

    /// After a restore, an auction that runs must be paused before it closes a round.
    pub fn call_for_pause(&mut self) {
        self.awaits_pause = self.round.paused_at.is_none();
    }

    pub fn pause(&mut self, context: &mut Context) -> Result<(), Broken> {
        self.awaits_pause = false;
        let was_paused = self.round.paused_at.replace(context.now).is_some();
        require!(self.is_running && !was_paused, "auction {} is paused twice, or when it is over", self.id);
        context.call_for(Due::Actor);
        self.tell(context, Line::Paused);
        Ok(())
    }

    pub fn resume(&mut self, context: &mut Context, ends_at: Option<Millis>) -> Result<(), Broken> {
        require!(self.round.resume(context.now), "auction {} is resumed, but is not paused", self.id);
        let right = self.round.is_open.then(|| self.round.deadline());
        require!(ends_at == right, "auction {} resumes with the deadline {ends_at:?}, not {right:?}", self.id);
        context.call_for(Due::Actor);
        self.tell(context, Line::Resumed { ends_at });
        Ok(())
    }

    pub fn prolong(&mut self, context: &Context, ends_at: Millis) -> Result<(), Broken> {
        require!(self.round.prolong(ends_at), "an operator cuts a round of auction {} short, or none is open", self.id);
        self.tell(context, Line::Prolonged { ends_at });
        Ok(())
    }

    pub fn edit(&mut self, context: &Context, settings: Settings) -> Result<(), Broken> {
        if self.is_scheduled() {
            (self.gifts_left, self.book) = (settings.total_gifts, Book::new(settings.extension.map_or(0, |it| it.top)));
        } else {
            let (name, description) = (self.settings.name.clone(), self.settings.description.clone());
            let has_same_terms = Settings { name, description, ..settings.clone() } == self.settings;
            require!(has_same_terms, "the terms of auction {} change under its bidders", self.id);
        }
        self.story.iter_mut().for_each(|story| story.settings = settings.clone());
        self.tell(context, Line::Edited);
        self.settings = settings;
        Ok(())
    }

    pub fn void(&mut self, context: &mut Context, row: u32) -> Result<(), Broken> {
        require!(self.is_active(row), "auction {} voids a bid that is not active", self.id);
        self.book.remove(self.key(row));
        self.send_settlement(context, row, self.round.number, Outcome::Refunded(RefundReason::Voided));
        context.call_for(Due::Actor);
        let Bid { paddle, amount, .. } = self.bids[row as usize];
        self.tell(context, Line::Voided { paddle, amount });
        Ok(())
    }

    pub fn revoke(&mut self, context: &mut Context, serial: u32, name: &str, refund: u64) -> Result<Gift, Broken> {
        let user = digest(0, name.as_bytes());
        let award = self.awards.get_mut(&serial).filter(|it| it.user == user && (refund == 0 || refund == it.price));
        let Some(award) = award else {
            return Err(Broken(format!("auction {} gives {name:?} back {refund}, not owed for #{serial}", self.id)));
        };
        let gift = award.gift;
        (award.price, self.revenue) = (award.price - refund, self.revenue - u128::from(refund));
        context.revoked.insert(gift);
        context.send_to_all(Message::Notice(Notice::Revoked(gift)));
        if refund > 0 {
            context.send(Slot::of(name).shard(context.shards), Message::Reversal { user, amount: refund });
        }
        context.call_for(Due::Actor);
        self.tell(context, Line::Revoked { serial, refund });
        Ok(gift)
    }
}
