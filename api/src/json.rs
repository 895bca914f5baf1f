//! Reads requests from JSON, with errors that name the field, and writes JSON into a buffer.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::error::Category;

use crate::{ApiError, Code, plain};

/// Errors quote the input, which may be long.
const LONGEST_MESSAGE_CHARS: usize = 500;

/// A `T` that was written as a JSON object. On its own, serde would also fill a struct from an array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Object<T>(pub T);

/// Reads a request body.
pub fn read_body<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, ApiError> {
    read(str::from_utf8(body).map_err(|_| ApiError::invalid("body", "must be UTF-8"))?, "body")
}

/// For a body whose fields are all optional. Clients say "nothing" in all of these ways.
pub fn read_optional_body<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, ApiError> {
    let is_nothing = matches!(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii(), b"" | b"null");
    read_body(if is_nothing { b"{}" } else { body })
}

/// Reads a JSON object. `subject` names the whole of it, for a fault that lies in no one field.
#[inline]
pub fn read<'a, T: Deserialize<'a>>(text: &'a str, subject: &str) -> Result<T, ApiError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    serde_json::from_str(text).map(|Object(value)| value).map_err(|error| explain::<T>(text, subject, &error))
}

/// Appends `value` as JSON.
pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("API types have string keys, and a Vec takes any write");
}

/// Appends `text` as a JSON string. Most ids need no escape, and are simply copied.
#[inline]
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    if plain::first_special(text.as_bytes()).is_some() {
        return write(out, text);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// Reads the text again to learn where it failed. Tracking the path allocates, so valid input is spared that.
#[cold]
fn explain<'a, T: Deserialize<'a>>(text: &'a str, subject: &str, error: &serde_json::Error) -> ApiError {
    let tracked = serde_path_to_error::deserialize::<_, Object<T>>(&mut serde_json::Deserializer::from_str(text));
    let path = tracked.err().map(|error| error.path().to_string()).filter(|path| path != "." && path != "?");
    let described = error.to_string();
    let fault = described.rsplit_once(" at line ").map_or(&*described, |(fault, _)| fault);
    let message = match (error.classify(), path.as_deref()) {
        (Category::Data, path) => format!("{}: {fault}", path.unwrap_or(subject)),
        (_, path) => format!("{}: is not valid JSON: {described}", path.unwrap_or(subject)),
    };
    Code::InvalidRequest.because(message.chars().take(LONGEST_MESSAGE_CHARS).collect::<String>())
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("an object")
            }

            #[inline]
            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }

        input.deserialize_map(Fields(PhantomData)).map(Self)
    }
}
