//! The rules of wallets and auctions, with no I/O and no clock.
