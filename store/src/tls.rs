//! What the clients of Redis and ScyllaDB share of TLS.

use std::path::Path;

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

/// Clients take their cryptography from the process, and rustls will not choose when a build holds two providers.
pub fn choose_provider() {
    // An error only says that one was chosen before.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

/// The text of a PEM file, and the certificates in it, of which there is at least one.
pub fn read_authorities(path: &Path) -> Result<(Vec<u8>, RootCertStore), String> {
    let pem = std::fs::read(path).map_err(|error| format!("cannot read the CA file {}: {error}", path.display()))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
    if roots.is_empty() {
        return Err(format!("the CA file {} holds no PEM certificate", path.display()));
    }
    Ok((pem, roots))
}
