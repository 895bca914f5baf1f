//! Why a connection failed, how the other end learns of it, and how it is logged.

use std::{
    collections::HashMap,
    io,
    mem::{Discriminant, discriminant},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use quinn::{ConnectionError, VarInt};

use super::codec::{BadFrame, VERSION};

// QUIC's application error codes. Each comes with the closer's protocol version as its reason.
pub const CLOSED: VarInt = VarInt::from_u32(0);
const WRONG_SECRET: VarInt = VarInt::from_u32(1);
const WRONG_VERSION: VarInt = VarInt::from_u32(2);
const FAILED: VarInt = VarInt::from_u32(3);

/// Peers try again many times a second, so each kind of fault is logged only this often.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the two ends have different cluster secrets: give every node and router the same --cluster-secret")]
    Secret,
    #[error("the other end speaks link protocol version {0}, and this one version {VERSION}: run one release on both")]
    Version(u32),
    #[error("cannot use the address, which should be host:port: {0}")]
    Address(io::Error),
    #[error("the other end does not answer: is it running, and can UDP reach it?")]
    Silent,
    #[error("the other end closed the connection")]
    Closed,
    #[error("the other end could not read what it was sent; its log says why")]
    Rejected,
    #[error(transparent)]
    Frame(#[from] BadFrame),
    #[error("{0}")]
    Lost(ConnectionError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Fault {
    /// Closes the connection for this reason. If it had ended already, returns the reason for that instead.
    pub fn close(self, connection: &quinn::Connection) -> Self {
        let code = match (&self, connection.close_reason()) {
            (Self::Io(_), Some(reason)) => return reason.into(),
            (Self::Secret, _) => WRONG_SECRET,
            (Self::Version(_), _) => WRONG_VERSION,
            (Self::Frame(_), _) => FAILED,
            _ => CLOSED,
        };
        connection.close(code, &VERSION.to_le_bytes());
        self
    }
}

impl From<ConnectionError> for Fault {
    fn from(error: ConnectionError) -> Self {
        match error {
            ConnectionError::ApplicationClosed(close) => match (close.error_code, close.reason.first_chunk()) {
                (WRONG_SECRET, _) => Self::Secret,
                (WRONG_VERSION, Some(version)) => Self::Version(u32::from_le_bytes(*version)),
                (FAILED, _) => Self::Rejected,
                _ => Self::Closed,
            },
            ConnectionError::TimedOut => Self::Silent,
            error => Self::Lost(error),
        }
    }
}

#[derive(Default)]
pub struct FaultLog {
    last_logged: Mutex<HashMap<Discriminant<Fault>, Instant>>,
}

impl FaultLog {
    pub fn report(&self, peer: &str, fault: &Fault) {
        // Quoted, since the text of a lost connection can come from the other end.
        let cause = fault.to_string();
        if !matches!(fault, Fault::Closed) && self.is_due(fault, Instant::now()) {
            tracing::warn!(peer, cause, "a link failed");
        } else {
            tracing::debug!(peer, cause, "a link ended");
        }
    }

    pub(super) fn is_due(&self, fault: &Fault, now: Instant) -> bool {
        let mut last_logged = self.last_logged.lock();
        let is_due = last_logged.get(&discriminant(fault)).is_none_or(|&last| now - last >= LOG_INTERVAL);
        if is_due {
            last_logged.insert(discriminant(fault), now);
        }
        is_due
    }
}
