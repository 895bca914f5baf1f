//! The fields of requests. Each type checks one value alone, and describes itself for OpenAPI.
//!
//! They read the value's JSON text, since serde would turn `2.9999999999999996` into a float before we saw it. A schema
//! gives only the usual one of a value's spellings, so that a generated client has a plain number or string for it.

use std::{borrow::Cow, fmt, str::FromStr};

use outcry_types::{self as types, limits};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::value::RawValue;
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type, schema::SchemaFormat},
};

use crate::number;

/// What is wrong with a value, to follow its name: "must be ...".
pub type Fault = Cow<'static, str>;

/// Makes `$name` a field that `$read` makes from JSON text.
macro_rules! field {
    ($name:ident $(<$life:lifetime>)?, $read:expr, $schema:expr) => {
        impl<'de $(: $life, $life)?> Deserialize<'de> for $name $(<$life>)? {
            #[inline]
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let read: fn(&'de str) -> Result<Self, Fault> = $read;
                read(<&RawValue>::deserialize(input)?.get()).map_err(D::Error::custom)
            }
        }
        field!($name $(<$life>)?, $schema);
    };
    ($name:ident $(<$life:lifetime>)?, $schema:expr) => {
        impl $(<$life>)? PartialSchema for $name $(<$life>)? {
            fn schema() -> RefOr<Schema> {
                RefOr::T($schema.into())
            }
        }
        impl $(<$life>)? ToSchema for $name $(<$life>)? {}
    };
}

macro_rules! whole_numbers {
    ($($(#[$doc:meta])* $name:ident($inner:ty): $least:expr, $most:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub $inner);

        impl FromStr for $name {
            type Err = Fault;

            #[inline]
            fn from_str(text: &str) -> Result<Self, Fault> {
                whole_within(text, $least, $most as u64).map(|value| Self(value as $inner))
            }
        }
        field!($name, |json| scalar(json)?.parse(), whole_schema($least, $most as u64));
    )*};
}

whole_numbers! {
    Gifts(u32): 1, limits::GIFTS;
    /// A round's number, or a number of rounds.
    Rounds(u32): 1, limits::ROUNDS;
    RoundMs(u64): limits::SHORTEST_ROUND_MS, limits::LONGEST_ROUND_MS;
    RoundSeconds(u64): limits::SHORTEST_ROUND_MS / 1000, limits::LONGEST_ROUND_MS / 1000;
    WindowMs(u64): 1, limits::LONGEST_ROUND_MS;
    GraceMs(u64): 0, limits::LONGEST_ROUND_MS;
    Paddle(u64): 1, types::Amount::MAX;
    /// How many of the first places.
    Places(usize): 0, types::Tick::TOP_PLACES;
    Count(u32): 1, u32::MAX;
    PageLimit(u32): 1, limits::PAGE_ITEMS;
    Offset(u64): 0, types::Amount::MAX;
    WaitSeconds(u64): 0, crate::limits::WAIT_SECONDS;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Amount(pub types::Amount);

field!(
    Amount,
    |json| {
        let amount = number::whole(&scalar(json)?).and_then(types::Amount::new);
        amount.map(Self).ok_or_else(|| not_within(1, types::Amount::MAX))
    },
    whole_schema(1, types::Amount::MAX)
);

/// Unix milliseconds, also read from RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Time(pub types::Millis);

impl FromStr for Time {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let written_out = || text.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok();
        let time = number::whole(text).or_else(written_out).filter(|&time| time <= limits::LATEST_TIME_MS);
        time.map(Self).ok_or("must be Unix milliseconds, or an RFC 3339 time with its offset".into())
    }
}

field!(Time, |json| scalar(json)?.parse(), whole_schema(0, limits::LATEST_TIME_MS));

/// The id of an auction or a collection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub types::Id);

field!(Id, string_schema().pattern(Some("^[0-9a-fA-F]{24}$")));

impl<'de> Deserialize<'de> for Id {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_string(input, "24 hex digits").map(Self)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(str::from_utf8(&self.0.hex()).expect("hex digits"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserId<'a>(pub Cow<'a, str>);

impl<'a> UserId<'a> {
    #[inline]
    pub fn new(text: Cow<'a, str>) -> Result<Self, Fault> {
        check_printable(&text)?;
        sized(text, limits::USER_ID_BYTES).map(Self)
    }
}

field!(UserId<'a>, |json| Self::new(string_or_integer(json)?), text_schema(limits::USER_ID_BYTES));

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestId<'a>(pub Cow<'a, str>);

impl<'a> RequestId<'a> {
    #[inline]
    pub fn new(text: Cow<'a, str>) -> Result<Self, Fault> {
        sized(text, limits::REQUEST_ID_BYTES).map(Self)
    }
}

field!(RequestId<'a>, |json| Self::new(string_or_integer(json)?), text_schema(limits::REQUEST_ID_BYTES));

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name(pub String);

field!(
    Name,
    |json| label(json, limits::NAME_BYTES).and_then(|name| check_printable(&name).map(|()| Self(name))),
    text_schema(limits::NAME_BYTES)
);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag(pub String);

field!(
    Tag,
    |json| label(json, limits::TAG_BYTES).and_then(|tag| check_printable(&tag).map(|()| Self(tag))),
    text_schema(limits::TAG_BYTES)
);

/// Texts that people write, which may be empty and may have several lines.
macro_rules! prose {
    ($($name:ident: $most_bytes:expr;)*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct $name(pub String);

        field!($name, |json| lines(json, $most_bytes).map(Self), string_schema().max_length(Some($most_bytes)));

        impl $name {
            /// `None` if it is blank.
            pub fn text(self) -> Option<String> {
                Some(self.0).filter(|text| !text.trim().is_empty())
            }
        }
    )*};
}

prose! {
    Description: limits::DESCRIPTION_BYTES;
    Note: limits::NOTE_BYTES;
    Reason: limits::REASON_BYTES;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EntityType(pub String);

field!(EntityType, |json| label(json, limits::ENTITY_TYPE_BYTES).map(Self), text_schema(limits::ENTITY_TYPE_BYTES));

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageUrl(pub String);

field!(
    ImageUrl,
    |json| {
        let url = label(json, limits::IMAGE_URL_BYTES)?;
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
        let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let is_valid = is_web && !host.is_empty() && !host.contains(' ') && !url.contains(char::is_control);
        is_valid.then_some(Self(url)).ok_or("must be an http or https URL".into())
    },
    text_schema(limits::IMAGE_URL_BYTES).pattern(Some("^[Hh][Tt][Tt][Pp][Ss]?://[^/?# ]+"))
);

/// A UUID in any usual spelling: either case, with or without hyphens, braces or `urn:uuid:`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Uuid(pub uuid::Uuid);

field!(
    Uuid,
    |json| uuid::Uuid::try_parse(&string(json)?).map(Self).map_err(|_| "must be a UUID".into()),
    string_schema().format(format("uuid"))
);

/// Reads a JSON string by `FromStr`, without copying it.
#[inline]
pub(crate) fn parse_string<'de, D, T>(input: D, expected: &'static str) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr,
{
    struct Parser<T>(&'static str, std::marker::PhantomData<T>);

    impl<T: FromStr> serde::de::Visitor<'_> for Parser<T> {
        type Value = T;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str(self.0)
        }

        #[inline]
        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(|_| E::custom(format_args!("must be {}", self.0)))
        }
    }

    input.deserialize_str(Parser(expected, std::marker::PhantomData))
}

/// The contents of a string; any other value as it was written.
#[inline]
fn scalar(json: &str) -> Result<Cow<'_, str>, Fault> {
    if json.starts_with('"') { string(json) } else { Ok(json.into()) }
}

#[inline]
fn string(json: &str) -> Result<Cow<'_, str>, Fault> {
    let contents = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).ok_or("must be a string")?;
    if !contents.as_bytes().contains(&b'\\') {
        return Ok(contents.into());
    }
    serde_json::from_str(json).map(Cow::Owned).map_err(|_| "must be valid Unicode".into())
}

#[inline]
fn string_or_integer(json: &str) -> Result<Cow<'_, str>, Fault> {
    if json.starts_with('"') {
        string(json)
    } else if json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        Ok(json.into())
    } else {
        number::whole(json).map(|value| value.to_string().into()).ok_or("must be a string or an integer".into())
    }
}

fn label(json: &str, most_bytes: usize) -> Result<String, Fault> {
    let text = sized(string(json)?, most_bytes)?;
    if text.trim().is_empty() { Err("must not be blank".into()) } else { Ok(text.into_owned()) }
}

fn lines(json: &str, most_bytes: usize) -> Result<String, Fault> {
    let text = string(json)?;
    text.split(['\r', '\n', '\t']).try_for_each(check_printable)?;
    (text.len() <= most_bytes)
        .then(|| text.into_owned())
        .ok_or_else(|| format!("must be at most {most_bytes} bytes").into())
}

#[inline]
fn check_printable(text: &str) -> Result<(), Fault> {
    let is_printable_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if !is_printable_ascii && text.chars().any(char::is_control) {
        return Err("must not hold control characters".into());
    }
    Ok(())
}

#[inline]
fn sized(text: Cow<'_, str>, most_bytes: usize) -> Result<Cow<'_, str>, Fault> {
    if (1..=most_bytes).contains(&text.len()) {
        Ok(text)
    } else {
        Err(format!("must be 1 to {most_bytes} bytes").into())
    }
}

#[inline]
fn whole_within(text: &str, least: u64, most: u64) -> Result<u64, Fault> {
    number::whole(text).filter(|value| (least..=most).contains(value)).ok_or_else(|| not_within(least, most))
}

fn not_within(least: u64, most: u64) -> Fault {
    format!("must be a whole number from {least} to {most}").into()
}

fn whole_schema(least: u64, most: u64) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::Integer).format(format("int64")).minimum(Some(least)).maximum(Some(most))
}

fn text_schema(most_bytes: usize) -> ObjectBuilder {
    string_schema().min_length(Some(1)).max_length(Some(most_bytes))
}

fn string_schema() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

fn format(name: &str) -> Option<SchemaFormat> {
    Some(SchemaFormat::Custom(name.to_owned()))
}
