//! An auction's terms.

use crate::{Extension, Millis, Mode, NewAuction, Pricing, RoundPlan, Ties};

crate::wire_types! {
    /// An auction's terms, with defaults filled in.
    pub struct Settings {
        pub name: String,
        pub mode: Mode,
        pub total_gifts: u32,
        /// The last round that may be played. For an open-ended `single_bid` auction, the limit on rounds.
        pub last_round: u32,
        pub schedule: Schedule,
        pub starts_at: Millis,
        pub min_bid: u64,
        pub max_bid: Option<u64>,
        pub min_raise: u64,
        pub extension: Option<Extension>,
        pub refund_outbid: bool,
        pub max_wins_per_user: u32,
        pub ties: Ties,
        /// `None` for the default, which depends on the round: see [`Settings::outage_grace_ms`].
        pub outage_grace_ms: Option<Millis>,
        /// Whether it may be seen without a token.
        pub public: bool,
        pub description: Option<String>,
        pub required_tag: Option<String>,
        pub pricing: Pricing,
        pub allow_recipient: bool,
        pub implied: Implied,
    }

    /// What the request for an auction left out, so that an edit works it out afresh.
    #[derive(Copy, Default)]
    pub struct Implied {
        /// It has a collection of its own, of its own size.
        pub collection: bool,
        pub total_gifts: bool,
        pub total_rounds: bool,
        pub gifts_per_round: bool,
    }

    pub enum Schedule {
        /// Every round has this length and this many gifts. `planned_rounds` is the total shown at the start.
        Uniform { round: RoundPlan, planned_rounds: u32 },
        Listed(Vec<RoundPlan>),
    }
}

impl Settings {
    /// A request that would give these settings, but for its collection.
    pub fn request(&self) -> NewAuction {
        let Self { implied, .. } = self;
        let (uniform, rounds) = match &self.schedule {
            Schedule::Uniform { round, planned_rounds } => (Some((*round, *planned_rounds)), None),
            Schedule::Listed(rounds) => (None, Some(rounds.clone())),
        };
        let planned_rounds = uniform.map(|(_, planned)| planned).filter(|&planned| planned == self.last_round);
        NewAuction {
            collection: None,
            name: Some(self.name.clone()),
            mode: self.mode,
            total_gifts: (!implied.total_gifts && rounds.is_none()).then_some(self.total_gifts),
            total_rounds: planned_rounds.filter(|_| !implied.total_rounds),
            gifts_per_round: uniform.map(|(round, _)| round.gifts).filter(|_| !implied.gifts_per_round),
            round_duration_ms: uniform.map(|(round, _)| round.duration_ms),
            rounds,
            starts_at: Some(self.starts_at),
            min_bid: Some(self.min_bid),
            max_bid: self.max_bid,
            min_raise: Some(self.min_raise).filter(|&step| step > 1),
            extension: self.extension,
            refund_outbid: self.refund_outbid,
            max_wins_per_user: Some(self.max_wins_per_user),
            ties: self.ties,
            outage_grace_ms: self.outage_grace_ms,
            public: self.public,
            description: self.description.clone(),
            required_tag: self.required_tag.clone(),
            pricing: self.pricing,
            allow_recipient: self.allow_recipient,
            replace_active: false,
            request_id: None,
        }
    }

    /// The plan of a round, counted from 1.
    pub fn round(&self, number: u32) -> RoundPlan {
        match &self.schedule {
            Schedule::Uniform { round, .. } => *round,
            Schedule::Listed(rounds) => rounds[number as usize - 1],
        }
    }

    /// How long a round stays open after an outage near its end.
    pub fn outage_grace_ms(&self, round: u32) -> Millis {
        /// Long enough for a bidder to reconnect, look and bid.
        const USUAL_MS: Millis = 30_000;
        self.outage_grace_ms.unwrap_or(USUAL_MS.min(self.round(round).duration_ms))
    }
}
