//! Serves the web page's files from the binary.

use std::{collections::HashMap, sync::LazyLock};

use bytes::Bytes;
use hyper::{HeaderMap, Uri, header::*};
use include_dir::{Dir, include_dir};
use outcry_api::Code;
use utoipa_axum::routes;

use super::{
    parameter::AnyQuery,
    reply::{Answered, Tagged},
    route::Route,
};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../web/public");

/// Only a collection's image may come from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' https: http: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'";

static ASSETS: LazyLock<HashMap<String, Tagged>> = LazyLock::new(assets);

pub fn routes() -> Vec<Route> {
    vec![routes!(get_page), routes!(get_asset)]
}

#[utoipa::path(get, path = "/", params(AnyQuery))]
async fn get_page(request: HeaderMap) -> Answered {
    serve("index.html", &request)
}

#[utoipa::path(get, path = "/assets/{*path}", params(AnyQuery))]
async fn get_asset(uri: Uri, request: HeaderMap) -> Answered {
    serve(uri.path().trim_start_matches("/assets/"), &request)
}

fn serve(path: &str, request: &HeaderMap) -> Answered {
    let mut response = ASSETS.get(path).ok_or(Code::NotFound)?.answer(request, HeaderValue::from_static("no-cache"));
    response.headers_mut().extend([
        (CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
        (REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
    ]);
    Ok(response)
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
