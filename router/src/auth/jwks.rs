//! The operator's public keys, re-read from a file or a URL so that they can rotate.

use std::{error::Error, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::Uri;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, Header,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse},
};
use serde::Deserialize;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use crate::{config::ConfigError, tasks::Tasks};

/// How long a key that was withdrawn is still trusted, at most. A file is cheap to read; an issuer's server is not ours.
const FILE_REFRESH: Duration = Duration::from_secs(2);
const URL_REFRESH: Duration = Duration::from_secs(30);
/// A token with an unknown key causes a read at once, but anybody can send those, so reads are kept this far apart.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// Hundreds of keys.
const DOCUMENT_BYTES: usize = 1 << 20;

type Cause = Box<dyn Error + Send + Sync>;

pub struct Jwks {
    /// Sent after every read, whether or not it changed.
    current: watch::Sender<KeySet>,
    key_missed: Notify,
}

#[derive(Default)]
struct KeySet {
    /// Grows whenever the document changes.
    version: u64,
    document: Bytes,
    keys: Vec<Key>,
}

struct Key {
    id: Option<String>,
    /// Those of the key's type, or the one of them that its `alg` names.
    algorithms: Vec<Algorithm>,
    key: DecodingKey,
}

enum Source {
    File(PathBuf),
    Url(Uri, Box<Client<HttpsConnector<HttpConnector>, Empty<Bytes>>>),
}

impl Jwks {
    pub async fn start(source: &str, tasks: &Tasks) -> Result<Arc<Self>, ConfigError> {
        let unreadable = |cause: Cause| ConfigError(format!("cannot read --jwks: {}", describe(&*cause)));
        let source = Source::new(source).map_err(unreadable)?;
        let jwks = Arc::new(Self { current: watch::Sender::default(), key_missed: Notify::new() });
        jwks.read(&source).await.map_err(unreadable)?;
        if jwks.current.borrow().keys.is_empty() {
            return Err(ConfigError("--jwks holds no RSA, P-256, P-384 or Ed25519 key for signatures".to_owned()));
        }
        tasks.spawn(jwks.clone().refresh(source));
        Ok(jwks)
    }

    pub fn version(&self) -> u64 {
        self.current.borrow().version
    }

    /// The keys that may have signed a token, and their version. If none is known, it waits for the set to be re-read.
    pub async fn keys_for(&self, header: &Header) -> (u64, Vec<DecodingKey>) {
        let mut current = self.current.subscribe();
        let found = current.borrow_and_update().keys_for(header);
        if !found.1.is_empty() {
            return found;
        }
        self.key_missed.notify_one();
        let _ = current.changed().await;
        current.borrow().keys_for(header)
    }

    async fn refresh(self: Arc<Self>, source: Source) {
        let period = if matches!(source, Source::File(_)) { FILE_REFRESH } else { URL_REFRESH };
        let mut was_read = true;
        loop {
            let _ = timeout(period - LEAST_PAUSE, self.key_missed.notified()).await;
            let read = self.read(&source).await;
            if was_read && let Err(cause) = &read {
                tracing::warn!(cause = describe(&**cause), "cannot read --jwks; keeping the keys known");
            }
            was_read = read.is_ok();
            self.current.send_modify(|_| {});
            sleep(LEAST_PAUSE).await;
        }
    }

    async fn read(&self, source: &Source) -> Result<(), Cause> {
        /// Each key is read alone, so that one of a kind that we do not know spoils nothing.
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }

        let document = timeout(READ_TIMEOUT, source.read()).await.map_err(|_| "no answer in time")??;
        if document != self.current.borrow().document {
            let listed = outcry_api::json::read_body::<Document>(&document).map_err(|error| error.message)?.keys;
            let keys = listed.into_iter().filter_map(|key| Key::new(serde_json::from_value(key).ok()?)).collect();
            self.current.send_replace(KeySet { version: self.version() + 1, document, keys });
        }
        Ok(())
    }
}

impl KeySet {
    fn keys_for(&self, header: &Header) -> (u64, Vec<DecodingKey>) {
        let fits = |key: &&Key| {
            key.algorithms.contains(&header.alg) && (header.kid.is_none() || key.id.is_none() || key.id == header.kid)
        };
        (self.version, self.keys.iter().filter(fits).map(|key| key.key.clone()).collect())
    }
}

impl Key {
    fn new(jwk: Jwk) -> Option<Self> {
        let of_its_type = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms(),
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => &[Algorithm::ES256],
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => &[Algorithm::ES384],
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => &[Algorithm::EdDSA],
            _ => return None,
        };
        let is_declared = |&algorithm: &Algorithm| jwk.common.key_algorithm.is_none_or(|it| it == algorithm.into());
        let algorithms: Vec<_> = of_its_type.iter().copied().filter(is_declared).collect();
        let signs = !algorithms.is_empty() && matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|_| signs)?;
        Some(Self { id: jwk.common.key_id, algorithms, key })
    }
}

impl Source {
    fn new(source: &str) -> Result<Self, Cause> {
        if !source.contains("://") {
            return Ok(Self::File(source.into()));
        }
        let url: Uri = source.parse()?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let connector = match url.scheme_str() {
            Some("https") => HttpsConnectorBuilder::new().with_provider_and_native_roots(provider)?,
            // Needs no root certificates, so it must not fail for the lack of them.
            Some("http") => HttpsConnectorBuilder::new().with_tls_config(
                rustls::ClientConfig::builder_with_provider(provider.into())
                    .with_safe_default_protocol_versions()?
                    .with_root_certificates(rustls::RootCertStore::empty())
                    .with_no_client_auth(),
            ),
            _ => return Err("it must be a path, or an http or https URL".into()),
        };
        let client = Client::builder(TokioExecutor::new()).build(connector.https_or_http().enable_http1().build());
        Ok(Self::Url(url, Box::new(client)))
    }

    async fn read(&self) -> Result<Bytes, Cause> {
        match self {
            Self::File(path) => {
                Ok(tokio::fs::read(path).await.map_err(|error| format!("{}: {error}", path.display()))?.into())
            }
            Self::Url(url, client) => {
                // Some issuers' firewalls turn away a request that names no agent.
                let request = hyper::Request::get(url).header(hyper::header::USER_AGENT, "outcry").body(Empty::new())?;
                let response = client.request(request).await?;
                if !response.status().is_success() {
                    return Err(format!("the server answered {}", response.status()).into());
                }
                Ok(Limited::new(response.into_body(), DOCUMENT_BYTES).collect().await?.to_bytes())
            }
        }
    }
}

/// An error and its causes. None of them quotes the URL, which may hold a password.
fn describe(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
