//! Serves the web page's files from the binary, and tells the page how this server is set up.

use std::{collections::HashMap, sync::Arc};

use axum::extract::State;
use bytes::Bytes;
use hyper::{HeaderMap, Uri, header::*};
use include_dir::{Dir, include_dir};
use outcry_api::Code;
use serde_json::json;
use utoipa_axum::{router::UtoipaMethodRouterExt, routes};

use super::{
    cors,
    parameter::AnyQuery,
    reply::{Answered, JSON, Tagged, to_json},
    route::Route,
};
use crate::config::{Config, ConfigError};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../web/public");

/// Only a collection's image may come from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' https: http: data:; base-uri 'none'; form-action 'self'";

struct Page {
    assets: HashMap<String, Tagged>,
    policy: HeaderValue,
}

pub fn routes(config: &Config) -> Result<Vec<Route>, ConfigError> {
    let mut assets = assets();
    assets.insert("settings.json".to_owned(), settings(config)?);
    let page = Arc::new(Page { assets, policy: policy(config)? });
    Ok(vec![routes!(get_page).with_state(page.clone()), routes!(get_asset).with_state(page)])
}

#[utoipa::path(get, path = "/", params(AnyQuery))]
async fn get_page(State(page): State<Arc<Page>>, request: HeaderMap) -> Answered {
    page.serve("index.html", &request)
}

#[utoipa::path(get, path = "/assets/{*path}", params(AnyQuery))]
async fn get_asset(State(page): State<Arc<Page>>, uri: Uri, request: HeaderMap) -> Answered {
    page.serve(uri.path().trim_start_matches("/assets/"), &request)
}

impl Page {
    fn serve(&self, path: &str, request: &HeaderMap) -> Answered {
        let asset = self.assets.get(path).ok_or(Code::NotFound)?;
        let mut response = asset.answer(request, HeaderValue::from_static("no-cache"));
        response.headers_mut().extend([
            (CONTENT_SECURITY_POLICY, self.policy.clone()),
            (REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
        ]);
        Ok(response)
    }
}

/// Whoever frames the page can trick a bidder into a tap, so `*` is not enough for that.
fn policy(config: &Config) -> Result<HeaderValue, ConfigError> {
    let origins = cors::named(&config.allow_origins)?;
    let ancestors = if origins.is_empty() { "'none'".to_owned() } else { origins.join(" ") };
    Ok(format!("{POLICY}; frame-ancestors {ancestors}").try_into().expect("a URI has no control characters"))
}

fn settings(config: &Config) -> Result<Tagged, ConfigError> {
    let is_web = |url: Uri| matches!(url.scheme_str(), Some("http" | "https"));
    if let Some(url) = config.top_up_url.as_ref().filter(|url| !url.parse().is_ok_and(is_web)) {
        return Err(ConfigError(format!("--top-up-url {url:?} must be like https://shop.example/wallet")));
    }
    let files = FILES.get_dir("languages").into_iter().flat_map(Dir::files);
    let translations: Vec<_> = files.filter_map(|file| file.path().file_stem()?.to_str()).collect();
    let settings =
        json!({"topUpUrl": config.top_up_url, "translations": translations, "isDemo": config.demo.is_some()});
    Ok(Tagged::new(JSON, to_json(&settings)))
}

fn assets() -> HashMap<String, Tagged> {
    let (mut assets, mut folders) = (HashMap::new(), vec![&FILES]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            let kind = mime_guess::from_path(file.path()).first_or_octet_stream();
            let charset = if kind.type_() == mime_guess::mime::TEXT { "; charset=utf-8" } else { "" };
            let asset = Tagged::new(&format!("{kind}{charset}"), Bytes::from_static(file.contents()));
            assets.insert(file.path().to_string_lossy().into_owned(), asset);
        }
    }
    assets
}
