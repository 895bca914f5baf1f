//! What every `Transport` must do.

use outcry_link::{Connection, Transport};

use crate::inbox::{Inbox, inbox, parcel};

/// Declares the suite's tests. `$start` takes a node's receiver, and gives a transport, the node's address and a guard.
macro_rules! transport_suite {
    ($start:expr) => {
        transport_suite! {
            $start;
            frames_arrive_whole_and_in_order_both_ways
            frames_sent_just_before_a_close_arrive
            a_close_by_the_node_reaches_both_ends_once
            connections_are_apart
            any_thread_may_connect_and_send
        }
    };
    ($start:expr; $($test:ident)*) => {$(
        #[tokio::test]
        async fn $test() {
            let (receiver, node) = crate::inbox::inbox();
            let (transport, address, _guard) = $start(receiver);
            crate::suite::$test(&transport, &address, node).await;
        }
    )*};
}

/// A connection that has carried a frame: its near end, what that end receives, and its far end.
pub async fn connected(transport: &impl Transport, address: &str, node: &mut Inbox) -> (Connection, Inbox, Connection) {
    let (receiver, router) = inbox();
    let near = transport.connect(address, receiver);
    near.send(parcel(0, 0));
    (near, router, node.expect(&parcel(0, 0)).await)
}

pub async fn frames_arrive_whole_and_in_order_both_ways(transport: &impl Transport, address: &str, mut node: Inbox) {
    let (near, mut router, far) = connected(transport, address, &mut node).await;
    // More in all than any window of flow control.
    let lengths = (0..1000).chain([1_200_000; 8]).chain([1]);
    let frames: Vec<_> = (0..).zip(lengths).map(|(number, bytes)| parcel(number, bytes)).collect();
    frames.iter().for_each(|frame| near.send(frame.clone()));
    for frame in &frames {
        assert_eq!(node.expect(frame).await.id(), far.id());
        far.send(frame.clone());
    }
    for frame in &frames {
        assert_eq!(router.expect(frame).await.id(), near.id());
    }
}

pub async fn frames_sent_just_before_a_close_arrive(transport: &impl Transport, address: &str, mut node: Inbox) {
    let (receiver, mut router) = inbox();
    let near = transport.connect(address, receiver);
    (0..2).for_each(|number| near.send(parcel(number, 10_000)));
    near.close();
    assert!(near.is_closed());
    near.send(parcel(2, 0));
    router.expect_closed(&near).await;
    node.expect(&parcel(0, 10_000)).await;
    let far = node.expect(&parcel(1, 10_000)).await;
    node.expect_closed(&far).await;
}

pub async fn a_close_by_the_node_reaches_both_ends_once(transport: &impl Transport, address: &str, mut node: Inbox) {
    let (near, mut router, far) = connected(transport, address, &mut node).await;
    far.send(parcel(1, 0));
    far.close();
    near.send(parcel(2, 0));
    router.expect(&parcel(1, 0)).await;
    for (inbox, end) in [(&mut router, near), (&mut node, far)] {
        inbox.expect_closed(&end).await;
        end.close();
        inbox.expect_nothing().await;
    }
}

pub async fn connections_are_apart(transport: &impl Transport, address: &str, mut node: Inbox) {
    let (first, _, first_far) = connected(transport, address, &mut node).await;
    let (second, mut router, second_far) = connected(transport, address, &mut node).await;
    let ids = std::collections::BTreeSet::from([&first, &first_far, &second, &second_far].map(|end| end.id()));
    assert_eq!(ids.len(), 4);
    first.close();
    node.expect_closed(&first_far).await;
    second_far.send(parcel(1, 0));
    router.expect(&parcel(1, 0)).await;
}

pub async fn any_thread_may_connect_and_send(transport: &impl Transport, address: &str, mut node: Inbox) {
    std::thread::scope(|scope| {
        scope.spawn(|| transport.connect(address, inbox().0).send(parcel(1, 10)));
    });
    node.expect(&parcel(1, 10)).await;
}
