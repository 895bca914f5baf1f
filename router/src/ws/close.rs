//! Why a socket is closed.

use std::borrow::Cow;

use outcry_api::frame::CloseCode;

use crate::feed::Missed;

/// From the range that RFC 6455 leaves to applications. Connecting again at once would only close another socket.
pub const REPLACED: CloseCode = CloseCode::Library(4000);

#[derive(Debug, PartialEq, Eq)]
pub struct Close(pub CloseCode, pub Cow<'static, str>);

impl From<Missed> for Close {
    fn from(_: Missed) -> Self {
        Self(CloseCode::Again, "An event was missed; connect and subscribe again".into())
    }
}
