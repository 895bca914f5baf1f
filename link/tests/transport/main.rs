//! The contract of `Transport`, run against both implementations, and what is particular to QUIC.

#[macro_use]
mod suite;

mod codec;
mod inbox;
mod quic;

mod local {
    use std::sync::Arc;

    use outcry_link::{Receiver, local::LocalTransport};

    transport_suite!(start);

    fn start(node: Arc<dyn Receiver>) -> (LocalTransport, String, ()) {
        let transport = LocalTransport::default();
        transport.listen(node);
        (transport, String::new(), ())
    }
}
