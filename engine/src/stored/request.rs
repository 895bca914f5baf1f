//! The bytes by which a creation or a dedication is recognised when it is repeated. An option that is absent adds none, so a request
//! keeps its bytes whatever options are added later.

use outcry_types::{Dedication, NewAuction, NewCollection};

use super::{Borrowed, digest, encode, forms::AuctionOption};

/// Never zero.
#[cold]
pub(crate) fn dedication_digest(dedication: &Dedication) -> u32 {
    let mut bytes = Vec::new();
    encode(&Borrowed(&dedication.after(Dedication::default())), &mut bytes);
    (u128::from_le_bytes(digest(0, &bytes)) >> 96) as u32
}

pub(crate) fn collection_request(new: &NewCollection) -> Vec<u8> {
    let (NewCollection { name, total_gifts, image_url, description, request_id: _ }, mut bytes) = (new, Vec::new());
    encode(&(name, total_gifts, image_url), &mut bytes);
    description.iter().for_each(|text| encode(text, &mut bytes));
    bytes
}

pub(crate) fn auction_request(new: &NewAuction) -> Vec<u8> {
    let NewAuction {
        collection,
        name,
        mode,
        total_gifts,
        total_rounds,
        gifts_per_round,
        round_duration_ms,
        rounds,
        starts_at,
        min_bid,
        max_bid,
        min_raise,
        extension,
        refund_outbid,
        max_wins_per_user,
        ties: _,
        outage_grace_ms: _,
        public: _,
        description: _,
        required_tag: _,
        pricing: _,
        allow_recipient: _,
        replace_active,
        request_id,
    } = new;
    let mut bytes = Vec::new();
    encode(&(collection, name, Borrowed(mode), total_gifts, total_rounds, gifts_per_round), &mut bytes);
    encode(&(round_duration_ms, Borrowed(rounds), starts_at, min_bid, max_bid, min_raise), &mut bytes);
    encode(&(Borrowed(extension), refund_outbid, max_wins_per_user, replace_active, request_id), &mut bytes);
    AuctionOption::list(new).iter().for_each(|option| encode(option, &mut bytes));
    bytes
}
