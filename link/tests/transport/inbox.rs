//! A receiver that lets a test wait for what it gets.

use std::{sync::Arc, time::Duration};

use outcry_link::{Connection, Frame, Peer, Receiver};
use tokio::{sync::mpsc, time::timeout};

const PATIENCE: Duration = Duration::from_secs(30);

pub fn parcel(number: u64, bytes: usize) -> Frame {
    let users = (number % 10).to_string().repeat(bytes);
    let parcel = outcry_types::Parcel { first: number, messages: Vec::new(), users, attachments: Vec::new() };
    let message = Peer::Parcel { parcel, applied: 0 };
    Frame::Peer { from: 0, to: 1, message }
}

pub fn inbox() -> (Arc<dyn Receiver>, Inbox) {
    let (sender, events) = mpsc::unbounded_channel();
    (Arc::new(Forwarder(sender)), Inbox(events))
}

pub struct Inbox(mpsc::UnboundedReceiver<Event>);

impl Inbox {
    /// The next event must be this frame. Returns the connection that it came on.
    pub async fn expect(&mut self, expected: &Frame) -> Connection {
        match timeout(PATIENCE, self.0.recv()).await {
            Ok(Some(Event::Frame(from, frame))) if frame == *expected => from,
            Ok(Some(Event::Frame(..))) => panic!("another frame came"),
            _ => panic!("no frame came"),
        }
    }

    /// The next event must be the close of `connection`.
    pub async fn expect_closed(&mut self, connection: &Connection) {
        assert!(matches!(timeout(PATIENCE, self.0.recv()).await, Ok(Some(Event::Closed(id))) if id == connection.id()));
        assert!(connection.is_closed());
    }

    pub async fn expect_nothing(&mut self) {
        assert!(!matches!(timeout(Duration::from_millis(100), self.0.recv()).await, Ok(Some(_))));
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly every event is a frame")]
enum Event {
    Frame(Connection, Frame),
    Closed(u64),
}

struct Forwarder(mpsc::UnboundedSender<Event>);

impl Receiver for Forwarder {
    fn frame(&self, from: &Connection, frame: Frame) {
        let _ = self.0.send(Event::Frame(from.clone(), frame));
    }

    fn closed(&self, connection_id: u64) {
        let _ = self.0.send(Event::Closed(connection_id));
    }
}
