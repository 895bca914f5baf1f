//! Lets pages on the operator's other origins call the API.

use hyper::{HeaderMap, Method, Uri, header::*};

use crate::ConfigError;

const ANY: &str = "*";

pub struct Cors {
    origins: Vec<String>,
}

impl Cors {
    pub fn new(origins: &[String]) -> Result<Self, ConfigError> {
        let origin = |given: &String| {
            let fault = || ConfigError(format!("--allow-origin {given:?} must be * or like https://shop.example"));
            as_browsers_write_it(given.trim()).ok_or_else(fault)
        };
        Ok(Self { origins: origins.iter().map(origin).collect::<Result<_, _>>()? })
    }

    /// The request's origin, if it is let in.
    pub fn allow(&self, request: &HeaderMap) -> Option<HeaderValue> {
        let is_allowed = |origin: &&HeaderValue| self.origins.iter().any(|known| known == ANY || known == *origin);
        request.get(ORIGIN).filter(is_allowed).cloned()
    }

    pub fn dress(&self, method: &Method, allowed: Option<HeaderValue>, response: &mut HeaderMap) {
        if !self.origins.is_empty() {
            response.insert(VARY, HeaderValue::from_static("Origin"));
        }
        let Some(origin) = allowed else { return };
        response.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        let mut set = |name, value| response.insert(name, HeaderValue::from_static(value));
        if method == Method::OPTIONS {
            set(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST");
            set(ACCESS_CONTROL_ALLOW_HEADERS, "Authorization, Content-Type, Idempotency-Key");
            set(ACCESS_CONTROL_MAX_AGE, "7200");
        } else {
            set(ACCESS_CONTROL_EXPOSE_HEADERS, "Retry-After");
        }
    }
}

/// In lower case, without a final slash or a default port.
fn as_browsers_write_it(origin: &str) -> Option<String> {
    if origin == ANY {
        return Some(ANY.to_owned());
    }
    let url: Uri =
        origin.to_ascii_lowercase().parse().ok().filter(|url: &Uri| url.path() == "/" && url.query().is_none())?;
    let (scheme, host) = (url.scheme_str()?, url.host().filter(|host| !host.contains('*'))?);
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
        let cors = Cors::new(&["HTTPS://Shop.example:443/".to_owned(), "http://localhost:5173".to_owned()]).unwrap();
        let is_allowed =
            |origin| cors.allow(&[(ORIGIN, HeaderValue::from_static(origin))].into_iter().collect()).is_some();
        assert!(is_allowed("https://shop.example") && is_allowed("http://localhost:5173"));
        assert!(!is_allowed("https://shop.example.net") && !is_allowed("http://shop.example") && !is_allowed("null"));
    }

    #[test]
    fn what_could_never_match_is_refused() {
        for origin in ["shop.example", "https://shop.example/cart", "https://*.example", ""] {
            assert!(Cors::new(&[origin.to_owned()]).is_err(), "{origin}");
        }
    }
}
