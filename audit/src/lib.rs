//! Checks a store from its journals alone.
