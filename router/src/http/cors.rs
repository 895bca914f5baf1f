//! Lets pages on the operator's other origins call the API.

use std::time::Duration;

use hyper::{
    Method, Uri,
    header::{ETAG, HeaderValue, ORIGIN, RETRY_AFTER},
};
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, CorsLayer};

use crate::config::ConfigError;

const ANY: &str = "*";
/// The longest for which Chromium keeps a preflight's answer.
const PREFLIGHT_LIFE: Duration = Duration::from_secs(7200);

/// An allowed origin may send any header: tracing libraries add their own, and a token is what grants access.
pub fn layer(origins: &[String]) -> Result<CorsLayer, ConfigError> {
    let origins = read(origins)?;
    let is_allowed = move |origin: &HeaderValue, _: &_| origins.iter().any(|known| known == ANY || known == origin);
    Ok(CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(is_allowed))
        .allow_methods([Method::GET, Method::POST, Method::PATCH])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([RETRY_AFTER])
        .max_age(PREFLIGHT_LIFE)
        .vary([ORIGIN]))
}

/// For what anybody may read. The answer is the same for every origin, so that a CDN keeps one copy.
pub fn open_layer() -> CorsLayer {
    let layer = CorsLayer::new().allow_origin(Any).allow_methods([Method::GET]).allow_headers(Any);
    layer.expose_headers([ETAG]).max_age(PREFLIGHT_LIFE).vary([])
}

/// The origins that are allowed by name, and not just by `*`.
pub fn named(origins: &[String]) -> Result<Vec<String>, ConfigError> {
    Ok(read(origins)?.into_iter().filter(|origin| origin != ANY).collect())
}

fn read(origins: &[String]) -> Result<Vec<String>, ConfigError> {
    let origin = |given: &String| {
        let fault = || ConfigError(format!("--allow-origin {given:?} must be * or like https://shop.example"));
        as_browsers_write_it(given.trim()).ok_or_else(fault)
    };
    origins.iter().map(origin).collect()
}

/// In lower case, without a final slash or a default port.
fn as_browsers_write_it(origin: &str) -> Option<String> {
    if origin == ANY {
        return Some(ANY.to_owned());
    }
    let url: Uri =
        origin.to_ascii_lowercase().parse().ok().filter(|url: &Uri| url.path() == "/" && url.query().is_none())?;
    let (scheme, host) = (url.scheme_str()?, url.host().filter(|host| !host.contains(['*', ';', ',']))?);
    Some(match (scheme, url.port_u16()) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_matches_however_the_operator_spelt_it() {
        assert_eq!(as_browsers_write_it("HTTPS://Shop.example:443/").unwrap(), "https://shop.example");
        assert_eq!(as_browsers_write_it("http://localhost:5173").unwrap(), "http://localhost:5173");
    }

    #[test]
    fn what_could_never_match_is_refused() {
        for origin in ["shop.example", "https://shop.example/cart", "https://*.example", "https://a;b", ""] {
            assert!(layer(&[origin.to_owned()]).is_err(), "{origin}");
        }
    }
}
