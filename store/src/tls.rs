//! What the clients of Redis and ScyllaDB share of TLS.

use std::path::Path;

use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, pem::PemObject},
};

/// For a client that trusts only the certificates in a PEM file.
pub fn client_config(authorities: &Path) -> Result<ClientConfig, String> {
    let (_, roots) = read_authorities(authorities)?;
    let builder = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    Ok(builder.map_err(|error| error.to_string())?.with_root_certificates(roots).with_no_client_auth())
}

/// For a client that takes its cryptography from the process: rustls will not choose if a build holds two providers.
pub fn choose_provider() {
    // An error only says that one was chosen before.
    let _ = default_provider().install_default();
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
