//! Serves the web page's files from the binary.

use std::{collections::HashMap, sync::LazyLock};

use bytes::Bytes;
use hyper::{HeaderMap, StatusCode, Uri, header::*};
use include_dir::{Dir, include_dir};
use outcry_api::Code;
use utoipa_axum::routes;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    parameter::AnyQuery,
    reply::{self, Answered},
    route::Route,
};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../web/public");

/// Only a collection's image may come from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' https: http: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'";

static ASSETS: LazyLock<HashMap<String, Asset>> = LazyLock::new(assets);

struct Asset {
    content: Bytes,
    content_type: HeaderValue,
    etag: HeaderValue,
}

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
    let asset = ASSETS.get(path).ok_or(Code::NotFound)?;
    // The header is a list, and a proxy may have marked our tag as weak.
    let names_it =
        |tags: &HeaderValue| tags.as_bytes().windows(asset.etag.len()).any(|tag| tag == asset.etag.as_bytes());
    let (status, content) = match request.get(IF_NONE_MATCH) {
        Some(tags) if names_it(tags) => (StatusCode::NOT_MODIFIED, Bytes::new()),
        _ => (StatusCode::OK, asset.content.clone()),
    };
    let mut response = reply::with_body(asset.content_type.clone(), HeaderValue::from_static("no-cache"), content);
    *response.status_mut() = status;
    response.headers_mut().extend([
        (ETAG, asset.etag.clone()),
        (CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
        (REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
    ]);
    Ok(response)
}

fn assets() -> HashMap<String, Asset> {
    let (mut assets, mut folders) = (HashMap::new(), vec![&FILES]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            let kind = mime_guess::from_path(file.path()).first_or_octet_stream();
            let charset = if kind.type_() == mime_guess::mime::TEXT { "; charset=utf-8" } else { "" };
            let header = |text: String| HeaderValue::try_from(text).expect("ASCII");
            let asset = Asset {
                content: Bytes::from_static(file.contents()),
                content_type: header(format!("{kind}{charset}")),
                etag: header(format!("\"{:016x}\"", xxh3_64(file.contents()))),
            };
            assets.insert(file.path().to_string_lossy().into_owned(), asset);
        }
    }
    assets
}
