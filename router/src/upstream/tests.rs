//! Sessions against a node that does only what each test tells it, on virtual time.

use outcry_link::{
    Closing, Connection, Frame, Marker, Query, Receiver, Release, ToShard, Unreachable, Verdict, local::LocalTransport,
    query::*,
};
use outcry_types::{Accepted, Admission, Amount, BidRequest, Id, NewCollection};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{queue::WINDOW_ITEMS, *};

const ACCEPTED: Result<Accepted, Refusal> = Ok(Accepted { seq: 1, paddle: 1, round: 1, duplicate: false });

/// The node, the directory and the listener of one shard.
#[derive(Default)]
struct Script {
    owner: Mutex<Option<&'static str>>,
    connection: Mutex<Option<Connection>>,
    received: Mailbox<ToShard>,
    attachments: AtomicUsize,
    /// What it says of every auction, at once; by default, that it takes bids.
    is_over: Mutex<Option<Result<bool, Failure>>>,
}

struct Rig {
    upstream: Arc<Upstream>,
    script: Arc<Script>,
    verdicts: Arc<Mailbox<Delivery>>,
}

impl Receiver for Script {
    fn frame(&self, from: &Connection, frame: Frame) {
        let Frame::ToShard { message, .. } = frame else { panic!("{frame:?}") };
        *self.connection.lock() = Some(from.clone());
        if let ToShard::Call { request, query: Query::IsOver(_), .. } = message {
            let result = self.is_over.lock().clone().unwrap_or(Ok(false)).map(Answer::IsOver);
            return from.send(Frame::ToRouter { shard: 0, message: ToRouter::Answer { request, result } });
        }
        self.received.post(message);
    }

    fn closed(&self, _: u64) {}
}

#[async_trait::async_trait]
impl Directory for Script {
    async fn owners(&self) -> Result<Vec<Option<String>>, Unreachable> {
        self.owner.lock().map(|owner| vec![Some(owner.to_owned())]).ok_or(Unreachable("down".to_owned()))
    }
}

impl Listener for Script {
    fn attached(self: Arc<Self>, _: ShardId) {
        self.attachments.fetch_add(1, Relaxed);
    }

    fn published(&self, _: ToRouter) {}
}

impl Rig {
    async fn attached() -> Self {
        let (script, transport) = (Arc::new(Script::default()), Arc::new(LocalTransport::default()));
        *script.owner.lock() = Some("first");
        transport.listen(script.clone());
        let upstream = Upstream::new(Arc::new(Meters::register()));
        upstream.start(transport, script.clone(), script.clone(), &Tasks::default());
        let rig = Self { upstream, script, verdicts: Arc::default() };
        rig.attach(1).await;
        rig
    }

    async fn attach(&self, epoch: u64) {
        assert_eq!(self.script.received.receive().await, [ToShard::Attach { router: self.upstream.id }]);
        self.say(ToRouter::Attached { epoch }).await;
    }

    async fn say(&self, message: ToRouter) {
        self.connection().send(Frame::ToRouter { shard: 0, message });
        settle().await;
    }

    fn connection(&self) -> Connection {
        self.script.connection.lock().clone().unwrap()
    }

    /// Sends one batch. Each bid is tagged with its amount, and has a request id if that is even.
    fn push(&self, amounts: impl IntoIterator<Item = u32>) {
        let mut batcher = Batcher::new(&self.upstream, &self.verdicts, 0);
        for tag in amounts {
            let (amount, request_id) = (Amount::new(tag.into()).unwrap(), (tag % 2 == 0).then_some("id"));
            batcher
                .push(
                    BidRequest { auction: Id::default(), user: "amy", request_id, offer: amount.into(), extras: None },
                    tag,
                )
                .unwrap();
        }
        batcher.finish();
    }

    async fn bid(&self, amounts: impl IntoIterator<Item = u32>) {
        self.push(amounts);
        settle().await;
    }

    /// The batches that reached the node: each one's request number and amounts.
    fn sent(&self, expected_epoch: u64) -> Vec<(u64, Vec<u64>)> {
        let batch = |message| match message {
            ToShard::Bids { epoch, request, bids, .. } if epoch == expected_epoch => {
                (request, bids.iter().map(|bid| bid.offer.amount.get()).collect())
            }
            other => panic!("{other:?}"),
        };
        self.script.received.take().into_iter().map(batch).collect()
    }

    fn admissions(&self) -> Vec<Admission> {
        let admission = |message| if let ToShard::Bids { admission, .. } = message { Some(admission) } else { None };
        self.script.received.take().into_iter().filter_map(admission).collect()
    }

    async fn close_round(&self, number: u64, since_ms: u64) {
        let closing = vec![Closing { auction: Id::default(), round: 1, since_ms }];
        self.say(ToRouter::Marker { marker: Marker { shard: 0, epoch: 1, number }, closing }).await;
    }

    async fn decide(&self, request: u64, indexes: impl IntoIterator<Item = u32>, outcome: Result<Accepted, Refusal>) {
        self.say(ToRouter::Verdicts(
            indexes.into_iter().map(|index| Verdict { request, index, outcome, is_stored: true }).collect(),
        ))
        .await;
    }

    fn answers(&self) -> Vec<(u32, Result<Accepted, Refusal>)> {
        self.verdicts.take().iter().flat_map(Delivery::iter).map(|(tag, _, outcome)| (tag, outcome)).collect()
    }
}

async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn lone_bids_share_a_batch_and_each_sender_gets_its_own_verdict_once() {
    let first = Rig::attached().await;
    let second = Rig { upstream: first.upstream.clone(), script: first.script.clone(), verdicts: Arc::default() };
    first.push([1]);
    second.bid([2, 3]).await;
    assert_eq!(first.sent(1), [(2, vec![1, 2, 3])]);
    first.decide(2, [2, 0, 2, 99, 1], ACCEPTED).await;
    assert_eq!(first.answers(), [(1, ACCEPTED)]);
    assert_eq!(second.answers(), [(3, ACCEPTED), (2, ACCEPTED)]);
    assert_eq!(first.upstream.bids_in_flight.load(Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn a_marker_follows_the_bids_before_it_and_later_ones_wait_for_the_close() {
    let rig = Rig::attached().await;
    rig.bid([1]).await;
    rig.close_round(7, 0).await;
    rig.bid([2]).await;
    let received = rig.script.received.take();
    assert!(
        matches!(received[..], [ToShard::Bids { .. }, ToShard::MarkerSeen, ToShard::Marker { .. }]),
        "{received:?}"
    );

    // The release of an earlier marker comes too late to count.
    for (number, admissions) in [(6, vec![]), (7, vec![Admission::BeforeCloseOf { round: 1 }])] {
        rig.say(ToRouter::Released(vec![Release { auction: Id::default(), number, is_over: false }])).await;
        assert_eq!(rig.admissions(), admissions);
    }
    rig.bid([3]).await;
    assert_eq!(rig.admissions(), [Admission::Open]);
}

#[tokio::test(start_paused = true)]
async fn a_later_deadline_that_has_passed_too_lets_through_only_the_bids_before_it() {
    let rig = Rig::attached().await;
    rig.close_round(1, 0).await;
    for amount in [1, 2] {
        sleep(Duration::from_secs(1)).await;
        rig.bid([amount]).await;
    }
    rig.script.received.take();
    rig.close_round(2, 500).await;
    let [ToShard::MarkerSeen, ToShard::Bids { bids, .. }, ToShard::Marker { .. }] = &rig.script.received.take()[..]
    else {
        panic!("one batch, and then the marker");
    };
    assert_eq!(bids.iter().map(|bid| bid.offer.amount.get()).collect::<Vec<_>>(), [1]);
    sleep(PATIENCE + Duration::from_millis(100)).await;
    assert!(rig.answers().contains(&(2, Err(Refusal::Unavailable))));
}

#[tokio::test(start_paused = true)]
async fn a_bid_on_no_auction_goes_nowhere_and_one_on_an_ended_auction_is_marked() {
    let rig = Rig::attached().await;
    *rig.script.is_over.lock() = Some(Err(Refusal::AuctionNotFound.into()));
    rig.bid([1]).await;
    assert_eq!((rig.answers(), rig.admissions()), (vec![(1, Err(Refusal::AuctionNotFound))], vec![]));
    *rig.script.is_over.lock() = Some(Ok(true));
    rig.bid([2]).await;
    assert_eq!(rig.admissions(), [Admission::Over]);
}

#[tokio::test(start_paused = true)]
async fn a_move_keeps_the_order_and_fails_nothing() {
    let rig = Rig::attached().await;
    for amount in [1, 3, 5] {
        rig.bid([amount]).await;
    }
    assert_eq!(rig.sent(1).len(), 3);
    rig.say(ToRouter::Returned { request: 3 }).await;
    rig.bid([7]).await;
    sleep(Duration::from_secs(2)).await;
    assert!(!rig.upstream.is_attached() && rig.sent(1).is_empty());

    rig.decide(2, [0], ACCEPTED).await;
    rig.say(ToRouter::Detached { epoch: 1 }).await;
    rig.say(ToRouter::Returned { request: 4 }).await;
    assert_eq!(rig.script.received.receive().await, [ToShard::Attach { router: rig.upstream.id }]);
    rig.say(ToRouter::NotHere).await;
    rig.attach(2).await;
    assert_eq!(rig.sent(2), [(5, vec![3]), (6, vec![5]), (7, vec![7])]);
    assert_eq!(rig.answers(), [(1, ACCEPTED)]);
    assert_eq!(rig.script.attachments.load(Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_only_what_is_repeatable_is_sent_again() {
    let rig = Rig::attached().await;
    rig.bid([2, 3, 4, 6]).await;
    rig.decide(2, [2], ACCEPTED).await;
    let new =
        NewCollection { name: "a".to_owned(), total_gifts: 1, image_url: None, description: None, request_id: None };
    let create = rig.upstream.ask(CreateCollection { slot: Slot(0), new, actor: "amy".into() });
    let read = rig.upstream.ask_shard(0, GetTotals {});
    settle().await;
    assert_eq!(rig.script.received.take().len(), 3);

    rig.connection().close();
    assert_eq!(create.await, Err(Refusal::OutcomeUnknown.into()));
    rig.attach(2).await;
    let [ToShard::Call { request, query: Query::GetTotals(_), .. }, ToShard::Bids { bids, .. }] =
        &rig.script.received.take()[..]
    else {
        panic!("the read and the bids");
    };
    assert_eq!(bids.iter().map(|bid| bid.offer.amount.get()).collect::<Vec<_>>(), [2, 6]);
    rig.say(ToRouter::Answer { request: *request, result: Ok(Answer::GetTotals(Default::default())) }).await;
    assert!(read.await.is_ok());

    // The first try may have been done, whatever the shard says of the second.
    rig.decide(request + 1, [1], Err(Refusal::Unavailable)).await;
    assert_eq!(rig.answers(), [(4, ACCEPTED), (3, Err(Refusal::OutcomeUnknown)), (6, Err(Refusal::OutcomeUnknown))]);
}

#[tokio::test(start_paused = true)]
async fn nothing_waits_past_the_deadline_and_a_dead_shard_refuses_at_once() {
    let rig = Rig::attached().await;
    rig.bid([2]).await;
    rig.connection().close();
    rig.bid([4]).await;
    sleep(PATIENCE + Duration::from_millis(100)).await;
    assert_eq!(rig.answers(), [(2, Err(Refusal::OutcomeUnknown)), (4, Err(Refusal::Unavailable))]);

    let asked = Instant::now();
    assert_eq!(rig.upstream.ask_shard(0, GetTotals {}).await, Err(Refusal::Unavailable.into()));
    assert_eq!(asked.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_silent_shard_leaves_a_write_unknown_and_a_read_unavailable() {
    let rig = Rig::attached().await;
    let (write, read) = (
        rig.upstream.ask(Cancel { auction: Id::default(), actor: "amy".into() }),
        rig.upstream.ask_shard(0, GetTotals {}),
    );
    assert_eq!((write.await, read.await), (Err(Refusal::OutcomeUnknown.into()), Err(Refusal::Unavailable.into())));
}

#[tokio::test(start_paused = true)]
async fn the_map_outlives_the_directory_and_follows_a_new_owner() {
    let rig = Rig::attached().await;
    *rig.script.owner.lock() = None;
    sleep(Duration::from_secs(30)).await;
    rig.bid([2]).await;
    assert_eq!(rig.sent(1), [(2, vec![2])]);

    let frozen = rig.connection();
    *rig.script.owner.lock() = Some("second");
    rig.attach(2).await;
    assert!(frozen.is_closed());
    assert_eq!(rig.sent(2), [(3, vec![2])]);
}

#[tokio::test(start_paused = true)]
async fn a_full_window_holds_bids_back_but_not_calls() {
    let rig = Rig::attached().await;
    rig.bid(1..=3 * WINDOW_ITEMS as u32).await;
    let sent = rig.sent(1);
    assert!(sent.iter().map(|(_, amounts)| amounts.len()).sum::<usize>() <= WINDOW_ITEMS && rig.upstream.is_crowded());

    drop(rig.upstream.ask_shard(0, GetTotals {}));
    assert!(matches!(rig.script.received.receive().await[..], [ToShard::Call { .. }]));
    rig.decide(2, 0..sent[0].1.len() as u32, ACCEPTED).await;
    let last_sent = sent.last().unwrap().1.last().unwrap();
    assert_eq!(rig.sent(1)[0].1[0], last_sent + 1);
}

#[tokio::test(start_paused = true)]
async fn a_shard_is_told_of_a_read_whose_caller_has_gone_but_never_of_a_write() {
    let rig = Rig::attached().await;
    let read = rig.upstream.ask(ListLedger { user: "amy".into(), after: 0, limit: 1 });
    drop(rig.upstream.ask(Cancel { auction: Id::default(), actor: "amy".into() }));
    sleep(Duration::from_secs(1)).await;
    let [ToShard::Call { request, .. }, ToShard::Call { .. }] = rig.script.received.take()[..] else {
        panic!("two calls")
    };
    drop(read);
    sleep(Duration::from_millis(100)).await;
    assert_eq!(rig.script.received.take(), [ToShard::Abandon { request }]);
}

#[tokio::test(start_paused = true)]
async fn a_shard_that_halts_before_it_has_answered_is_asked_again_at_once() {
    let rig = Rig::attached().await;
    rig.say(ToRouter::Detached { epoch: 1 }).await;
    assert_eq!(rig.script.received.receive().await, [ToShard::Attach { router: rig.upstream.id }]);
    let halted = Instant::now();
    rig.say(ToRouter::Detached { epoch: 2 }).await;
    rig.attach(3).await;
    assert!(rig.upstream.is_attached() && halted.elapsed() < Duration::from_millis(200));
}
