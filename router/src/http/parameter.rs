//! The parameters that a route may declare in its `params`, and the reading of query strings.

use hyper::Uri;
use outcry_api::{ApiError, answer, field};
use percent_encoding::percent_decode_str;
use utoipa::{
    IntoParams, PartialSchema,
    openapi::{
        Required,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
};

/// Any route takes this one, which libraries add to get past caches.
const CACHE_BUSTER: &str = "_";
/// An error quotes a name, which may be long.
const QUOTED_CHARS: usize = 100;

macro_rules! parameters {
    ($(#[doc = $doc:literal] $name:ident: $place:ident $text:literal $value:ty;)*) => {$(
        #[doc = $doc]
        pub struct $name;

        impl $name {
            pub const NAME: &str = $text;
        }

        impl IntoParams for $name {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                let named = ParameterBuilder::new().name(Self::NAME).parameter_in(ParameterIn::$place);
                vec![named.required(Required::False).description(Some($doc.trim())).schema(Some(<$value>::schema())).build()]
            }
        }
    )*};
}

parameters! {
    /// Makes the request safe to repeat. It is the `requestId`, or in a batch the start of each item's.
    Key: Header "Idempotency-Key" field::RequestId;
    /// The most items on the page; 100 by default. A page may hold fewer and still not be the last.
    Limit: Query "limit" field::PageLimit;
    /// The `nextCursor` of the page before.
    Cursor: Query "cursor" String;
    /// Items to skip. A cursor overrides it.
    Offset: Query "offset" field::Offset;
    /// Only those with this status.
    Status: Query "status" answer::Status;
    /// Only those of this collection.
    CollectionId: Query "collectionId" field::Id;
    /// Only those of this auction.
    AuctionId: Query "auctionId" field::Id;
    /// Only those at this time or later: Unix milliseconds, or RFC 3339.
    FromTime: Query "from" field::Time;
    /// Only those before this time.
    ToTime: Query "to" field::Time;
    /// Only entries of this type, or of these, with commas between.
    EntryTypes: Query "type" String;
    /// Only events of this type, or of these, with commas between.
    EventTypes: Query "types" String;
    /// Seconds to wait for an item, if there is none yet; 0 by default.
    Wait: Query "wait" field::WaitSeconds;
    /// Which come first; the oldest by default.
    Order: Query "order" answer::Order;
    /// The user, if not the token's own.
    UserId: Query "userId" field::UserId;
    /// Answer with what would be made, and make nothing.
    DryRun: Query "dryRun" bool;
    /// A JWT.
    Token: Query "token" String;
    /// Any parameter at all: links to a page gather them on their way.
    AnyQuery: Query "*" String;
}

/// Refuses a parameter that is not one of `known`, since ignoring a misspelt filter gives a wrong answer.
pub fn check_names(uri: &Uri, known: &[String]) -> Result<(), ApiError> {
    let is_known = |name: &str| name == CACHE_BUSTER || known.iter().any(|it| it == name || it == AnyQuery::NAME);
    let Some((name, _)) = pairs(uri).find(|(name, _)| !is_known(name)) else { return Ok(()) };
    let taken = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    let name: String = name.chars().take(QUOTED_CHARS).collect();
    Err(ApiError::invalid(&name, format_args!("is not a query parameter of this route, which takes {taken}")))
}

/// A parameter's value, which may be empty. It is never guessed at: it may name the user whose money moves.
pub fn value(uri: &Uri, name: &str) -> Result<Option<String>, ApiError> {
    let mut found: Option<String> = None;
    for (_, encoded) in pairs(uri).filter(|(it, _)| it == name) {
        let spaced = encoded.replace('+', " ");
        let text = percent_decode_str(&spaced).decode_utf8().map_err(|_| ApiError::invalid(name, "must be UTF-8"))?;
        match &found {
            Some(first) if text.is_empty() || *first == text => {}
            Some(first) if !first.is_empty() => return Err(ApiError::invalid(name, "is given twice")),
            _ => found = Some(text.into_owned()),
        }
    }
    Ok(found)
}

/// Each name, decoded, with its value, not yet decoded.
fn pairs(uri: &Uri) -> impl Iterator<Item = (std::borrow::Cow<'_, str>, &str)> {
    let pairs = uri.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(name, value)| (percent_decode_str(name).decode_utf8_lossy(), value))
}
