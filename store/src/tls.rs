//! What the clients of Redis and ScyllaDB share of TLS.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, RootCertStore, SignatureScheme,
    client::ResolvesClientCert,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

/// A client's own certificate, for a server that asks for one. Such certificates are short-lived and renewed in place,
/// so the files are read again for later connections.
#[derive(Debug)]
pub struct ClientCertificate {
    chain: PathBuf,
    key: PathBuf,
}

impl ClientCertificate {
    /// Without a file of its own, the key is in the certificate's.
    pub fn new(chain: Option<&Path>, key: Option<&Path>) -> Option<Self> {
        chain.map(|chain| Self { chain: chain.into(), key: key.unwrap_or(chain).into() })
    }

    /// The text of both files, and the key that they make up.
    pub fn read(&self) -> Result<(Vec<u8>, Vec<u8>, CertifiedKey), String> {
        let (chain_pem, chain) = read_certificates("certificate", &self.chain)?;
        let (key_pem, key_file) = (read("key", &self.key)?, self.key.display());
        let key = PrivateKeyDer::from_pem_slice(&key_pem)
            .map_err(|_| format!("the key file {key_file} holds no unencrypted PEM private key"))?;
        let certified = CertifiedKey::from_der(chain, key, &default_provider())
            .map_err(|error| format!("the key in {key_file} does not go with {}: {error}", self.chain.display()))?;
        Ok((chain_pem, key_pem, certified))
    }
}

impl ResolvesClientCert for ClientCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let (.., key) = self.read().inspect_err(|cause| tracing::warn!(cause, "no client certificate is sent")).ok()?;
        Some(Arc::new(key))
    }

    fn has_certs(&self) -> bool {
        true
    }
}

/// For a client that trusts only the certificates in a PEM file.
pub fn client_config(authorities: &Path, own: Option<ClientCertificate>) -> Result<ClientConfig, String> {
    let (_, roots) = read_authorities(authorities)?;
    let builder = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?.with_root_certificates(roots);
    let Some(own) = own else { return Ok(builder.with_no_client_auth()) };
    own.read()?;
    Ok(builder.with_client_cert_resolver(Arc::new(own)))
}

/// For a client that takes its cryptography from the process: rustls will not choose if a build holds two providers.
pub fn choose_provider() {
    // An error only says that one was chosen before.
    let _ = default_provider().install_default();
}

/// The text of a PEM file, and the authorities in it.
pub fn read_authorities(path: &Path) -> Result<(Vec<u8>, RootCertStore), String> {
    let ((pem, certificates), mut roots) = (read_certificates("CA", path)?, RootCertStore::empty());
    roots.add_parsable_certificates(certificates);
    Ok((pem, roots))
}

/// The text of a PEM file, and the certificates in it, of which there is at least one.
fn read_certificates(kind: &str, path: &Path) -> Result<(Vec<u8>, Vec<CertificateDer<'static>>), String> {
    let pem = read(kind, path)?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&pem).flatten().collect();
    if certificates.is_empty() {
        return Err(format!("the {kind} file {} holds no PEM certificate", path.display()));
    }
    Ok((pem, certificates))
}

fn read(kind: &str, path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read the {kind} file {}: {error}", path.display()))
}
