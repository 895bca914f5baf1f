//! Load and verification through the public API.
