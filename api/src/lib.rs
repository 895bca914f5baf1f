//! The public JSON types.
