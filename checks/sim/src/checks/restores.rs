//! Restores the archive as it was at some moment, and holds the new store against the old.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use outcry_backup::{Plan, Restored, back_up};
use outcry_engine::{Engine, Fact};
use outcry_store::{Store, StoreError, archive::Bucket, batch::Tip};
use outcry_types::{Millis, Status};
use tokio::time::{sleep, sleep_until};

use super::check;
use crate::{
    outside::{Disk, Objects, Outside, archive_in},
    world::World,
};

/// What `--archive` promises.
const LONGEST_LAG: Duration = Duration::from_secs(5);

/// The archive at the moment when its store was lost.
pub struct Loss {
    objects: Arc<Objects>,
    /// How many batches of each journal it must give back.
    owed: Vec<usize>,
    /// The lost store's.
    sequence_mark: u64,
    at: Millis,
}

impl Loss {
    pub async fn in_the_storm(outside: Arc<Outside>) -> Self {
        sleep_until(outside.world.calm_from - outside.world.millis(..3000)).await;
        Self::now(&outside).await
    }

    async fn now(outside: &Outside) -> Self {
        let sequence_mark = outside.disk.sequence_mark().await.expect("a disk that does not fail");
        Self { objects: outside.objects.copy(), owed: Vec::new(), sequence_mark, at: outside.world.now() }
    }

    /// In the calm, when the archive has no excuse.
    pub async fn soon(outside: &Outside) -> Self {
        let owed = outside.disk.journals().iter().map(Vec::len).collect();
        sleep(LONGEST_LAG).await;
        Self { owed, ..Self::now(outside).await }
    }

    /// `journals` are those of the store, which in truth went on.
    pub async fn check(&self, world: &World, journals: &[Vec<Bytes>]) -> Result<(), String> {
        let archive = archive_in(self.objects.clone());
        let until = (self.owed.is_empty() && world.one_in(3)).then(|| self.at - world.number(..3000));
        let plan = match Plan::make(&archive, until, |_, _| {}).await {
            // It has not been begun.
            Err(StoreError::Refused(_)) if self.owed.iter().all(|&count| count == 0) => return Ok(()),
            plan => plan.map_err(|error| format!("restore: {error}"))?,
        };
        let disk = Disk::holding(vec![Vec::new(); journals.len()]);
        let Ok(Restored::Anew(id)) = plan.restore(&disk, self.at, |_| {}).await else {
            return Err("restore: it failed, or passed for a move".into());
        };
        world.count(if until.is_some() { "work: restore with --until" } else { "work: restore" });
        check!(disk.sequence_mark().await.is_ok_and(|mark| mark >= self.sequence_mark), "restore: numbers are reused");

        let (restored, mut cut) = (disk.journals(), BTreeMap::new());
        for (shard, (new, old)) in (0..).zip(restored.iter().zip(journals)) {
            let kept = &new[..new.len() - 1];
            check!(old.starts_with(kept), "restore: shard {shard} has batches that the store never had");
            let owed = self.owed.get(usize::from(shard)).copied().unwrap_or(0);
            check!(kept.len() >= owed, "archive: 5 s on, it gives {} of shard {shard}'s {owed} batches", kept.len());
            check_state(world, (shard, journals.len() as u16), new, id, until)?;
            cut.insert(shard, kept.len() as u64);
        }
        let report = crate::audit(restored).await;
        check!(report.holds(), "restore: the new store fails its audit: {report}");

        // All that was durable at one moment is a cut, so the latest goes at least that far.
        let last = archive.volumes().await.map_err(|it| it.to_string())?.last().await.ok().flatten();
        if let Some(last) = last.filter(|last| last.is_caught_up && until.is_none()) {
            let timeline = world.timeline();
            let mut earlier = timeline.stored.iter().filter(|(_, at)| **at < last.time && timeline.misled_at.is_none());
            let lost = earlier.find(|((shard, position), _)| *position >= cut[shard]);
            check!(lost.is_none(), "restore: it stops short of {lost:?}, in an archive that reaches {}", last.time);
        }
        self.check_damage_shows(world).await
    }

    async fn check_damage_shows(&self, world: &World) -> Result<(), String> {
        let harmed = self.objects.copy();
        let name = world.pick(&harmed.volumes()).expect("a volume");
        let mut contents = Vec::from(harmed.get(&name, None).await.ok().flatten().expect("a listed object"));
        let place = world.number(..) as usize % contents.len();
        contents[place] ^= 1 << world.number(..8);
        contents.truncate(if world.one_in(3) { place.max(1) } else { usize::MAX });
        harmed.put(&name, contents.into()).await.expect("a bucket that does not fail");

        let (whole, harmed) = (archive_in(self.objects.clone()), archive_in(harmed));
        match (Plan::make(&harmed, None, |_, _| {}).await, Plan::make(&whole, None, |_, _| {}).await) {
            (Err(error), _) if error.to_string().contains(&name) => world.count("fault: damaged archive"),
            // The damage lies past the cut.
            (Ok(harmed), Ok(whole)) if harmed.audit.cut == whole.audit.cut => {}
            _ => return Err(format!("restore: damage to {name} is not refused by its name")),
        }
        Ok(())
    }
}

/// Archives each journal up to a place of its own, as a backup in a rush does, and restores that.
pub async fn check_cut(world: &World, journals: &[Vec<Bytes>]) -> Result<(), String> {
    let failed = |error: StoreError| format!("restore, of journals that end apart: {error}");
    let ragged = journals.iter().map(|all| all[..all.len() - world.number(..=all.len() as u64 / 2) as usize].to_vec());
    let (ragged, archive) = (Vec::from_iter(ragged), archive_in(Arc::new(Objects::default())));
    back_up(&Disk::holding(ragged.clone()), &archive, || world.now(), |_| {}).await.map_err(failed)?;
    let disk = Disk::holding(vec![Vec::new(); journals.len()]);
    let plan = Plan::make(&archive, None, |_, _| {}).await.map_err(failed)?;
    plan.restore(&disk, world.now(), |_| {}).await.map_err(failed)?;
    let report = crate::audit(disk.journals()).await;
    check!(report.holds(), "restore: its journals do not agree: {report}");

    let mut kept = disk.journals();
    kept.iter_mut().for_each(|journal| drop(journal.pop()));
    if let Some(shard) = (0..kept.len()).find(|&shard| kept[shard].len() < ragged[shard].len()) {
        world.count("path: a restore cuts a journal that is ahead");
        let next = ragged[shard][kept[shard].len()].clone();
        kept[shard].push(next);
        check!(!crate::audit(kept).await.holds(), "restore: it could have kept more of shard {shard}");
    }
    Ok(())
}

fn check_state(
    world: &World,
    (shard, shards): (u16, u16),
    journal: &[Bytes],
    id: u32,
    until: Option<Millis>,
) -> Result<(), String> {
    let (mut engine, mut tip, mut auctions, mut restore) = (Engine::new(shard, shards), Tip::default(), Vec::new(), 0);
    for batch in journal {
        let batch = tip.open(shard, batch.clone()).map_err(|error| format!("restore: {error}"))?;
        engine.replay(batch.format, &batch.facts).map_err(|error| format!("restore: {error}"))?;
        check!(until.is_none_or(|until| engine.now() <= until), "restore: shard {shard} goes past --until");
        for fact in Fact::decode_all(batch.format, &batch.facts).flatten() {
            match fact {
                Fact::AuctionCreated { id, .. } => auctions.push(id),
                Fact::Restored { id } => restore = id,
                _ => {}
            }
        }
    }
    check!(restore == id, "restore: shard {shard} does not know that it was restored");
    for auction in auctions.into_iter().filter_map(|id| engine.auction(id).ok()) {
        if matches!(auction.status, Status::Scheduled | Status::Active) {
            check!(auction.paused_at.is_some(), "restore: auction {} runs on", auction.id);
            world.count("path: a restore pauses an auction");
        }
    }
    Ok(())
}
