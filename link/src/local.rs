//! The transport inside one process: sending a frame calls the other end's receiver.

use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use crate::{Connection, Frame, Receiver, Transport, Wire, next_connection_id};

/// Connects every address to the one node of this process.
#[derive(Default)]
pub struct LocalTransport {
    node: OnceLock<Arc<dyn Receiver>>,
}

impl LocalTransport {
    /// Names the node. Connections made before this close at once.
    pub fn listen(&self, node: Arc<dyn Receiver>) {
        assert!(self.node.set(node).is_ok(), "a process has one node");
    }
}

impl Transport for LocalTransport {
    fn connect(&self, _address: &str, receiver: Arc<dyn Receiver>) -> Connection {
        let [near, far] = [(); 2].map(|()| Arc::new(End { id: next_connection_id(), other: RwLock::default() }));
        match self.node.get() {
            Some(node) => {
                *near.other.write() = Some(Arc::new(Other { end: far.clone(), receiver: node.clone() }));
                *far.other.write() = Some(Arc::new(Other { end: near.clone(), receiver }));
            }
            None => receiver.closed(near.id),
        }
        near
    }
}

struct End {
    id: u64,
    /// The two ends hold each other until one of them closes.
    other: RwLock<Option<Arc<Other>>>,
}

struct Other {
    end: Connection,
    receiver: Arc<dyn Receiver>,
}

impl Wire for End {
    fn id(&self) -> u64 {
        self.id
    }

    fn send(&self, frame: Frame) {
        let other = self.other.read().clone();
        if let Some(other) = other {
            other.receiver.frame(&other.end, frame);
        }
    }

    fn close(&self) {
        let other = self.other.write().take();
        if let Some(other) = other {
            other.end.close();
            other.receiver.closed(other.end.id());
        }
    }

    fn is_closed(&self) -> bool {
        self.other.read().is_none()
    }
}
