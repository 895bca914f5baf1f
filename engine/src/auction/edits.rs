//! Changes to a collection or an auction after its creation. One that changes nothing is not logged.

use outcry_types::{
    Actor, AuctionEdit, AuctionId, Collection, CollectionEdit, CollectionId, ExtensionReason, Failure, Implied,
    LogKind, Millis, NewAuction, Refusal, Setting, Settings, Status, limits,
};

use super::{Auction, Bids, Catalog, settings, settings::require};
use crate::{Engine, Fact};

const SIZES: [Setting; 5] =
    [Setting::TotalGifts, Setting::TotalRounds, Setting::GiftsPerRound, Setting::RoundDurationMs, Setting::Rounds];

impl Engine {
    pub fn edit_collection(&mut self, id: CollectionId, edit: &CollectionEdit, actor: &Actor) -> Result<(), Refusal> {
        let (old, CollectionEdit { name, image_url, description }) = (self.collection(id)?, edit.clone());
        let new = Collection {
            name: name.unwrap_or_else(|| old.name.clone()),
            image_url: image_url.unwrap_or_else(|| old.image_url.clone()),
            description: description.unwrap_or_else(|| old.description.clone()),
            ..*old
        };
        let changes = [
            ("name", new.name != old.name),
            ("imageUrl", new.image_url != old.image_url),
            ("description", new.description != old.description),
        ];
        let fields: Vec<_> = changes.iter().filter(|(_, differs)| *differs).map(|&(name, _)| name.into()).collect();
        if !fields.is_empty() {
            self.record(Fact::CollectionEdited { collection: new.into() });
            self.log(Some(actor), LogKind::CollectionEdited { collection: id, fields });
        }
        Ok(())
    }

    /// All of it is done, or none.
    pub fn edit_auction(&mut self, id: AuctionId, edit: &AuctionEdit, actor: &Actor) -> Result<(), Failure> {
        let (index, now) = (self.catalog.find(id)?, self.now);
        self.start_if_due(index);
        let auction = &self.catalog.auctions[index as usize];
        let changed: Vec<_> =
            edit.settings.iter().copied().filter(|&it| auction.differs(it, &edit.values, now)).collect();
        // These are worked out from each other, so a change to one must leave alone the others that are named.
        let is_named_beside = |it: &Setting| SIZES.contains(it) && changed.iter().any(|other| SIZES.contains(other));
        let given: Vec<_> =
            edit.settings.iter().copied().filter(|it| changed.contains(it) || is_named_beside(it)).collect();
        let settings = match auction.status {
            Status::Scheduled if !given.is_empty() => {
                auction.with_terms(&given, &edit.values, self.collection(auction.collection)?, now)?
            }
            _ => auction.with_texts(&changed, &edit.values)?,
        };
        let round_end = edit.round_end.map(|time| auction.later_end(time, now)).transpose()?.flatten();

        let mut fields: Vec<String> = changed.iter().map(|setting| setting.name().into()).collect();
        if settings != auction.settings {
            self.keep_if_lent(index);
            self.record(Fact::AuctionEdited { auction: index, settings: settings.into() });
        }
        if let Some(ends_at) = round_end {
            self.record(Fact::RoundProlonged { auction: index, ends_at });
            fields.push("roundEndTs".into());
        }
        if !fields.is_empty() {
            self.log(Some(actor), LogKind::AuctionEdited { auction: id, fields });
        }
        self.start_if_due(index);
        Ok(())
    }

    pub(crate) fn round_prolonged(&mut self, index: u32, ends_at: Millis) {
        self.catalog.at(index).prolonged_to = Some(ends_at);
        self.round_extended(index, ends_at, ExtensionReason::Operator);
    }

    pub(crate) fn auction_edited(&mut self, index: u32, settings: Settings) {
        let Auction { status, collection, .. } = *self.catalog.at(index);
        if status == Status::Scheduled && settings.implied.collection {
            self.catalog.collections[collection.index() as usize].collection.total_gifts = settings.total_gifts;
        }
        self.step(index, |auction| {
            if status == Status::Scheduled {
                (auction.gifts_left, auction.bids) = (settings.total_gifts, Some(Bids::new(settings.ties)));
            }
            auction.settings = settings;
        });
        self.announce_status(index);
    }
}

impl Catalog {
    pub fn collection_edited(&mut self, collection: Collection) {
        let index = collection.id.index() as usize;
        self.collections[index].collection = collection;
    }
}

impl Auction {
    /// Whether that setting has another value in `values`. A form sends back all that it shows, defaults too.
    fn differs(&self, setting: Setting, values: &NewAuction, now: Millis) -> bool {
        if setting == Setting::StartsAt && self.settings.starts_at <= now {
            return values.starts_at.is_some_and(|time| time > now);
        }
        let values = NewAuction {
            min_bid: values.min_bid.or(Some(1)),
            max_wins_per_user: values.max_wins_per_user.or(Some(1)),
            ..values.clone()
        };
        let asked = self.settings.request();
        let shown = NewAuction {
            total_gifts: Some(self.settings.total_gifts),
            total_rounds: Some(self.total_rounds()),
            min_raise: Some(self.settings.min_raise),
            outage_grace_ms: Some(self.settings.outage_grace_ms(self.round.number.max(1))),
            ..Settings { implied: Implied::default(), ..self.settings.clone() }.request()
        };
        [asked, shown].iter().all(|old| {
            let mut new = old.clone();
            setting.copy(&values, &mut new);
            new != *old
        })
    }

    /// The settings as if the auction had been created with these values.
    fn with_terms(
        &self,
        given: &[Setting],
        values: &NewAuction,
        collection: &Collection,
        now: Millis,
    ) -> Result<Settings, Failure> {
        let old = &self.settings;
        let mut new = NewAuction { starts_at: None, ..old.request() };
        // The two ways to give a schedule exclude each other, so the one that is given replaces the other.
        if values.rounds.is_some() {
            (new.total_gifts, new.total_rounds, new.gifts_per_round, new.round_duration_ms) = (None, None, None, None);
        } else if let Some(rounds) = new.rounds.take_if(|_| values.round_duration_ms.is_some()) {
            new.total_gifts = Some(old.total_gifts);
            new.total_rounds = values.gifts_per_round.is_none().then_some(rounds.len() as u32);
        }
        given.iter().for_each(|setting| setting.copy(values, &mut new));
        // Only a `single_bid` auction cannot name the step that it has.
        new.min_raise.take_if(|step| *step == 1);
        settings::check(&new, now)?;
        let mut settings = settings::resolve(&new, (!old.implied.collection).then_some(collection), now)?;
        if !given.contains(&Setting::StartsAt) {
            settings.starts_at = old.starts_at;
        }
        require(new.name.is_some(), format_args!("name: cannot be null")).map(|()| settings)
    }

    /// Bidders' terms never change under them.
    fn with_texts(&self, changed: &[Setting], values: &NewAuction) -> Result<Settings, Failure> {
        let mut settings = self.settings.clone();
        for &setting in changed {
            let refuse = |fault| Failure::Invalid(format!("{}: {fault}", setting.name()));
            match setting {
                Setting::Name => settings.name = values.name.clone().ok_or_else(|| refuse("cannot be null"))?,
                Setting::Description => settings.description.clone_from(&values.description),
                _ => return Err(refuse("can be changed only while the auction is scheduled")),
            }
        }
        Ok(settings)
    }

    /// `None` if that is the deadline already, or was what the last such edit made it.
    fn later_end(&self, time: Millis, now: Millis) -> Result<Option<Millis>, Failure> {
        let ends_at = self.round.ended_at;
        if (time == ends_at && self.round.number > 0) || self.prolonged_to == Some(time) {
            return Ok(None);
        }
        require(self.round_open, format_args!("roundEndTs: no round is open"))?;
        require(time > ends_at, format_args!("roundEndTs: must be later than the round's deadline, {ends_at}"))?;
        require(time <= now + limits::LONGEST_ROUND_MS, format_args!("roundEndTs: is over 30 days ahead"))?;
        Ok(Some(time))
    }
}
