//! Runs a drop inside Telegram. It knows Outcry only by its public API.
