//! What `--state-dir` holds: users' languages, the place in Outcry's events, and unsent notices. Never money.
//!
//! A write outlives the process but is not synced, so a power cut may repeat the latest notices.

use std::path::Path;

use anyhow::anyhow;
use fjall::{Database, Keyspace, KeyspaceCreateOptions};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{notices::Notice, texts::Language, unix_ms, user::UserId};

/// The rows are tiny, and the bridge should fit a small container.
const MEMTABLE_BYTES: u64 = 4 << 20;
const CACHE_BYTES: u64 = 8 << 20;
const PLACE: &str = "place";
const LATEST_OUTBID: &str = "latest outbid";

pub struct State {
    profiles: Keyspace,
    /// Each is a key, without a value.
    notices: Keyspace,
    marks: Keyspace,
    database: Database,
    changing_profile: Mutex<()>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub language: Language,
    /// Telegram has refused a message to them, and they have not turned to the bot since.
    pub is_unreachable: bool,
}

/// How far Outcry's events have been read.
#[derive(Serialize, Deserialize)]
pub struct Place {
    pub cursor: Option<String>,
    /// Earlier events are passed over: they have been told already, or are no news.
    pub since_ms: u64,
}

impl State {
    pub fn open(directory: &Path) -> anyhow::Result<Self> {
        let opened = Database::builder(directory).cache_size(CACHE_BYTES).worker_threads(1).open();
        let database = opened.map_err(|error| match error {
            fjall::Error::Locked => anyhow!("another bridge is using it"),
            fjall::Error::Io(error) => error.into(),
            error => error.into(),
        })?;
        let keyspace =
            |name| database.keyspace(name, || KeyspaceCreateOptions::default().max_memtable_size(MEMTABLE_BYTES));
        let (profiles, notices, marks) = (keyspace("profiles")?, keyspace("notices")?, keyspace("marks")?);
        let state = Self { profiles, notices, marks, database, changing_profile: Mutex::default() };
        state.add(&[], Some(&state.place()?))?;
        Ok(state)
    }

    pub fn profile(&self, user: UserId) -> anyhow::Result<Profile> {
        Ok(read(&self.profiles, &user.to_string())?.unwrap_or_default())
    }

    /// A failure is only logged: neither a log-in nor a payment should fail for the sake of a notice.
    pub fn change_profile(&self, user: UserId, change: impl FnOnce(&mut Profile)) {
        let _alone = self.changing_profile.lock();
        let changed = self.profile(user).and_then(|old| {
            let mut new = old;
            change(&mut new);
            if new != old {
                self.profiles.insert(user.to_string(), serde_json::to_vec(&new)?)?;
            }
            Ok(())
        });
        if let Err(error) = changed {
            tracing::error!(%user, cause = %error, "cannot write to --state-dir");
        }
    }

    pub fn place(&self) -> anyhow::Result<Place> {
        Ok(read(&self.marks, PLACE)?.unwrap_or_else(Place::now))
    }

    pub fn notices(&self) -> impl Iterator<Item = anyhow::Result<Notice>> {
        self.notices.iter().map(|row| Ok(serde_json::from_slice(&row.key()?)?))
    }

    /// Notices go in together with the place behind their events, so that none is lost or taken twice.
    pub fn add(&self, notices: &[Notice], place: Option<&Place>) -> anyhow::Result<()> {
        let mut batch = self.database.batch();
        for notice in notices {
            batch.insert(&self.notices, serde_json::to_vec(notice)?, []);
        }
        if let Some(place) = place {
            batch.insert(&self.marks, PLACE, serde_json::to_vec(place)?);
        }
        Ok(batch.commit()?)
    }

    pub fn remove(&self, notice: &Notice) -> anyhow::Result<()> {
        Ok(self.notices.remove(serde_json::to_vec(notice)?)?)
    }

    /// When anybody was last sent an outbid notice.
    pub fn latest_outbid_ms(&self) -> anyhow::Result<u64> {
        Ok(read(&self.marks, LATEST_OUTBID)?.unwrap_or_default())
    }

    pub fn mark_outbid(&self) -> anyhow::Result<()> {
        Ok(self.marks.insert(LATEST_OUTBID, unix_ms().to_string())?)
    }
}

impl Place {
    pub fn now() -> Self {
        Self { cursor: None, since_ms: unix_ms() }
    }
}

fn read<Value: DeserializeOwned>(keyspace: &Keyspace, key: &str) -> anyhow::Result<Option<Value>> {
    Ok(keyspace.get(key)?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
}
