//! The bytes that journals and snapshots hold. Once released, they never change.
//!
//! Facts and the engine's own tables derive their encoding. A type that is shared with the link or the API cannot: it
//! is stored with `#[serde(with = "stored")]`, in the form that `forms` gives it, so a change to it fails to compile
//! there. `older` lifts what earlier formats wrote.

mod codec;
mod forms;
pub(crate) mod older;
mod request;

pub use codec::Garbled;
pub(crate) use codec::{digest, encode, short};
pub(crate) use request::{auction_request, collection_request, dedication_digest};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A type that has a stored form.
pub(crate) trait Stored: Sized {
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error>;
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error>;
}

#[inline(always)]
pub(crate) fn serialize<T: Stored, S: Serializer>(value: &T, out: S) -> Result<S::Ok, S::Error> {
    value.write(out)
}

#[inline(always)]
pub(crate) fn deserialize<'de, T: Stored, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    T::read(input)
}

/// Lets serde's containers hold a stored form.
#[derive(Deserialize)]
#[serde(bound = "")]
struct Owned<T: Stored>(#[serde(deserialize_with = "deserialize")] T);

struct Borrowed<'a, T: Stored>(&'a T);

impl<T: Stored> Serialize for Borrowed<'_, T> {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.write(out)
    }
}

impl<T: Stored> Stored for Box<T> {
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        T::write(self, out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::read(input).map(Box::new)
    }
}

impl<T: Stored> Stored for Option<T> {
    #[inline]
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Borrowed).serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(input)?.map(|Owned(value)| value))
    }
}

impl<T: Stored> Stored for (u64, T) {
    fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.0, Borrowed(&self.1)).serialize(out)
    }

    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(input).map(|(number, Owned(value))| (number, value))
    }
}

macro_rules! lists {
    ($($list:ty),*) => {$(
        impl<T: Stored> Stored for $list {
            fn write<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_seq(self.iter().map(Borrowed))
            }

            fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                Ok(Vec::deserialize(input)?.into_iter().map(|Owned(value)| value).collect())
            }
        }
    )*};
}
lists!(Vec<T>, std::collections::VecDeque<T>);
