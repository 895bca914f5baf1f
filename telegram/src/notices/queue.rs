//! Which notice goes next. Time is an argument.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::{Fate, Notice, Topic};
use crate::user::UserId;

/// Between two outbid notices to one user for one auction.
pub const OUTBID_GAP: Duration = Duration::from_secs(30);
/// Between any two messages to one user, as Telegram asks.
const CHAT_GAP: Duration = Duration::from_secs(1);

/// An hour of sending. Behind so many, any notice but a win would be no news, and is dropped.
const CROWDED: usize = 100_000;
/// Bounds memory. Further wins wait in Outcry's events, which last.
const FULL: usize = 2 * CROWDED;
const WIN_RANK: u8 = 0;

pub struct Queue {
    /// All that are ready or waiting.
    pending: HashSet<Notice>,
    /// By rank, and then in the order of their coming.
    ready: BTreeMap<(u8, u64), Notice>,
    /// By when to look at them again.
    waiting: BTreeMap<(Instant, u64), Notice>,
    count: u64,
    /// Users to whom a message is on its way.
    busy: HashSet<UserId>,
    /// When each chat's gap ends, and each outbid notice's.
    chat_gaps: HashMap<UserId, Instant>,
    outbid_gaps: HashMap<Notice, Instant>,
    outbids_from: Instant,
}

impl Queue {
    pub fn new(outbids_from: Instant) -> Self {
        let (pending, ready, waiting, busy, chat_gaps, outbid_gaps) = Default::default();
        Self { pending, ready, waiting, count: 0, busy, chat_gaps, outbid_gaps, outbids_from }
    }

    pub fn has(&self, notice: &Notice) -> bool {
        self.pending.contains(notice)
    }

    pub fn takes(&self, notice: &Notice) -> bool {
        self.pending.len() < CROWDED || rank(notice) == WIN_RANK
    }

    pub fn is_full(&self) -> bool {
        self.pending.len() >= FULL
    }

    pub fn push(&mut self, notice: Notice) {
        if self.pending.insert(notice.clone()) {
            self.count += 1;
            self.ready.insert((rank(&notice), self.count), notice);
        }
    }

    /// Its user gets no other until [`Self::finish`].
    pub fn pop(&mut self, now: Instant) -> Option<Notice> {
        while let Some(due) = self.waiting.first_entry().filter(|first| first.key().0 <= now) {
            let ((_, number), notice) = due.remove_entry();
            self.ready.insert((rank(&notice), number), notice);
        }
        loop {
            let ((_, number), notice) = self.ready.pop_first()?;
            let Some(later) = self.earliest(&notice, now).filter(|&earliest| earliest > now) else {
                self.pending.remove(&notice);
                self.busy.insert(notice.user);
                return Some(notice);
            };
            self.waiting.insert((later, number), notice);
        }
    }

    pub fn finish(&mut self, notice: &Notice, fate: Fate, now: Instant) {
        self.busy.remove(&notice.user);
        if matches!(fate, Fate::Sent | Fate::Unanswered) {
            // The pace of sending keeps both tables small.
            self.chat_gaps.retain(|_, end| *end > now);
            self.outbid_gaps.retain(|_, end| *end > now);
            self.chat_gaps.insert(notice.user, now + CHAT_GAP);
            if matches!(notice.topic, Topic::Outbid { .. }) {
                self.outbid_gaps.insert(notice.clone(), now + OUTBID_GAP);
            }
        }
        if matches!(fate, Fate::Unanswered | Fate::Postponed) {
            self.push(notice.clone());
        }
    }

    fn earliest(&self, notice: &Notice, now: Instant) -> Option<Instant> {
        let bounds = [
            self.busy.contains(&notice.user).then(|| now + CHAT_GAP),
            self.chat_gaps.get(&notice.user).copied(),
            self.outbid_gaps.get(notice).copied(),
            matches!(notice.topic, Topic::Outbid { .. }).then_some(self.outbids_from),
        ];
        bounds.into_iter().flatten().max()
    }
}

fn rank(notice: &Notice) -> u8 {
    match notice.topic {
        Topic::Won { .. } | Topic::Gift { .. } => WIN_RANK,
        Topic::Reply(_) => 1,
        Topic::Outbid { .. } => 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outbid(user: u64, auction: &str) -> Notice {
        Notice { user: UserId(user), topic: Topic::Outbid { auction: auction.into() } }
    }

    fn won(user: u64) -> Notice {
        Notice { user: UserId(user), topic: Topic::Won { auction: "owl".into(), serial: 1, price: 5 } }
    }

    /// Pushes each notice at its second, and lists what is sent in a minute and a half, with its second.
    fn play(pushes: &[(u64, Notice)], mut fate: impl FnMut() -> Fate) -> Vec<(u64, Notice)> {
        let start = Instant::now();
        let (mut queue, mut sent) = (Queue::new(start), Vec::new());
        for second in 0..90 {
            let now = start + Duration::from_secs(second);
            pushes.iter().filter(|(at, _)| *at == second).for_each(|(_, notice)| queue.push(notice.clone()));
            while let Some(notice) = queue.pop(now) {
                queue.finish(&notice, fate(), now);
                sent.push((second, notice));
            }
        }
        assert!(queue.pending.is_empty() && queue.waiting.is_empty());
        sent
    }

    #[test]
    fn wins_go_first_and_a_chat_gets_one_message_a_second() {
        let sent = play(&[(0, outbid(1, "owl")), (0, outbid(2, "owl")), (0, won(1))], || Fate::Sent);
        assert_eq!(sent, [(0, won(1)), (0, outbid(2, "owl")), (1, outbid(1, "owl"))]);
    }

    #[test]
    fn outbid_notices_within_the_gap_become_one_at_its_end() {
        let owl = || outbid(1, "owl");
        let sent = play(&[(0, owl()), (3, owl()), (5, outbid(1, "fox")), (29, owl()), (61, owl())], || Fate::Sent);
        assert_eq!(sent, [(0, owl()), (5, outbid(1, "fox")), (30, owl()), (61, owl())]);
    }

    #[test]
    fn a_crowded_queue_takes_only_wins() {
        let mut queue = Queue::new(Instant::now());
        (1..CROWDED as u64).for_each(|user| queue.push(outbid(user, "owl")));
        assert!(queue.takes(&outbid(1, "fox")));
        queue.push(won(1));
        assert!(!queue.takes(&outbid(1, "fox")) && queue.takes(&won(2)) && !queue.is_full());
    }

    #[test]
    fn only_a_notice_that_may_have_arrived_opens_a_gap() {
        let owl = || outbid(1, "owl");
        let mut fates = [Fate::Dropped, Fate::Postponed, Fate::Unanswered, Fate::Sent].into_iter();
        let tried = play(&[(0, owl()), (2, owl())], || fates.next().unwrap());
        assert_eq!(tried, [(0, owl()), (2, owl()), (2, owl()), (32, owl())]);
    }
}
