//! A long list of rounds, which a subscriber is sent once. Later views of its auction have `rounds: null`.

use outcry_api::{answer, event::Event, frame, json};
use outcry_types::{Auction, RoundPlan, Schedule};

use crate::output::Shared;

/// Up to this many rounds take under a kilobyte, and are simply repeated.
const SHORT_ROUNDS: usize = 32;
/// Text cannot be mistaken for this, since its quotes are escaped.
const NO_ROUNDS: &str = r#""rounds":null"#;

/// An auction's long schedule, encoded once for all who subscribe.
pub struct Encoded {
    rounds: Vec<RoundPlan>,
    json: Shared,
}

/// The auction's rounds, if they are many.
pub fn long(auction: &Auction) -> Option<&[RoundPlan]> {
    match &auction.settings.schedule {
        Schedule::Listed(rounds) if rounds.len() > SHORT_ROUNDS => Some(rounds),
        Schedule::Listed(_) | Schedule::Uniform { .. } => None,
    }
}

pub fn without_rounds(auction: Auction) -> answer::Auction {
    answer::Auction { rounds: None, ..auction.into() }
}

impl Encoded {
    pub fn new(rounds: &[RoundPlan]) -> Self {
        let (mut bytes, plan) =
            (Vec::new(), |&RoundPlan { duration_ms, gifts }| answer::RoundPlan { duration_ms, gifts });
        json::write(&mut bytes, &Vec::from_iter(rounds.iter().map(plan)));
        Self { rounds: rounds.to_vec(), json: bytes.into() }
    }

    pub fn is(&self, rounds: &[RoundPlan]) -> bool {
        self.rounds == rounds
    }

    /// The frame of `event`, which shows an auction [`without_rounds`], in pieces and with these rounds put back.
    pub fn splice_into(&self, event: &Event<'_>) -> [Shared; 3] {
        let message = serde_json::to_string(event).expect("an event is JSON");
        let end = message.find(NO_ROUNDS).expect("an auction without its rounds") + NO_ROUNDS.len();
        let (before, after) = (&message[..end - "null".len()], &message[end..]);
        let mut start = frame::text_header(before.len() + self.json.len() + after.len());
        start.extend_from_slice(before.as_bytes());
        [start.into(), self.json.clone(), after.as_bytes().into()]
    }
}
