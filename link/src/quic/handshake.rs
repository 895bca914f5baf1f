//! How both ends prove the cluster secret before any frame passes.
//!
//! The dialer, then the listener, sends its protocol version (a little-endian `u32`) and an HMAC-SHA-256, under the
//! secret, of keying material that TLS exports for its role. So a proof is worthless in another session, to someone in
//! the middle, or sent back to its maker.

use std::time::Duration;

use aws_lc_rs::hmac;
use quinn::{Incoming, RecvStream, SendStream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::{codec::VERSION, endpoint, fault::Fault};

pub const DIALER: &[u8] = b"EXPORTER-outcry-dialer";
pub const LISTENER: &[u8] = b"EXPORTER-outcry-listener";
const PROOF_BYTES: usize = 32;
/// For everything from resolving the name to the second proof.
const HANDSHAKE: Duration = Duration::from_secs(3);

/// The stream of a connection, once both ends have proved the secret.
pub struct Stream {
    pub connection: quinn::Connection,
    pub send: SendStream,
    pub receive: RecvStream,
}

pub async fn dial(address: &str, secret: &Secret) -> Result<Stream, Fault> {
    in_time(async {
        let connection = endpoint::connect(address).await?;
        let (mut send, mut receive) = connection.open_bi().await?;
        let proved = async {
            secret.prove(&connection, DIALER, &mut send).await?;
            secret.check(&connection, LISTENER, &mut receive).await
        };
        proved.await.map_err(|fault| fault.close(&connection))?;
        Ok(Stream { connection, send, receive })
    })
    .await
}

pub async fn accept(incoming: Incoming, secret: &Secret) -> Result<Stream, Fault> {
    in_time(async {
        let connection = incoming.await?;
        let (mut send, mut receive) = connection.accept_bi().await?;
        let proved = async {
            secret.check(&connection, DIALER, &mut receive).await?;
            secret.prove(&connection, LISTENER, &mut send).await
        };
        proved.await.map_err(|fault| fault.close(&connection))?;
        Ok(Stream { connection, send, receive })
    })
    .await
}

pub struct Secret(hmac::Key);

impl Secret {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    pub async fn prove(&self, connection: &quinn::Connection, role: &[u8], send: &mut SendStream) -> Result<(), Fault> {
        let proof = hmac::sign(&self.0, &challenge(connection, role));
        Ok(AsyncWriteExt::write_all(send, &[&VERSION.to_le_bytes(), proof.as_ref()].concat()).await?)
    }

    async fn check(&self, connection: &quinn::Connection, role: &[u8], receive: &mut RecvStream) -> Result<(), Fault> {
        let version = receive.read_u32_le().await?;
        if version != VERSION {
            return Err(Fault::Version(version));
        }
        let mut proof = [0; PROOF_BYTES];
        AsyncReadExt::read_exact(receive, &mut proof).await?;
        hmac::verify(&self.0, &challenge(connection, role), &proof).map_err(|_| Fault::Secret)?;
        connection.set_receive_window(endpoint::WINDOW_BYTES.into());
        Ok(())
    }
}

fn challenge(connection: &quinn::Connection, role: &[u8]) -> [u8; PROOF_BYTES] {
    let mut challenge = [0; PROOF_BYTES];
    connection.export_keying_material(&mut challenge, role, &[]).expect("a short export, after TLS has finished");
    challenge
}

async fn in_time(handshake: impl Future<Output = Result<Stream, Fault>>) -> Result<Stream, Fault> {
    timeout(HANDSHAKE, handshake).await.unwrap_or(Err(Fault::Silent))
}
