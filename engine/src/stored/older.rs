//! What released formats wrote differently, and how it is lifted to the present one. The rest of the engine never sees
//! an older form.

use outcry_types::*;
use postcard::take_from_bytes;
use serde::Deserialize;

use super::{Owned, forms::BaseSettings};
use crate::{Fact, Garbled};

/// The first fact in a batch of journal format 1, and the bytes after it.
pub(crate) fn fact_of_format_1(bytes: &[u8]) -> Result<(Fact<'_>, &[u8]), Garbled> {
    const DEPOSITED: u8 = 4;
    const WITHDRAWN: u8 = 5;
    const BID_SENT: u8 = 6;
    const BID_ENDED: u8 = 9;
    const COLLECTION_CREATED: u8 = 12;
    const AUCTION_CREATED: u8 = 13;
    const WON: u8 = 21;

    #[derive(Deserialize)]
    struct WithoutOptions(#[serde(with = "BaseSettings")] Settings);

    Ok(match bytes {
        [DEPOSITED, fields @ ..] => {
            let ((entry, request_id), rest) = take_from_bytes(fields)?;
            (Fact::Deposited { entry, request_id, actor: None }, rest)
        }
        [WITHDRAWN, fields @ ..] => {
            let ((entry, request_id), rest) = take_from_bytes(fields)?;
            (Fact::Withdrawn { entry, request_id, actor: None }, rest)
        }
        [BID_SENT, fields @ ..] => {
            let ((entry, auction, stake, Owned::<Amount>(amount), round, request_id), rest) = take_from_bytes(fields)?;
            let offer = Offer { round, ..amount.into() };
            (Fact::BidSent { entry, auction, stake, offer, request_id, extras: None }, rest)
        }
        [BID_ENDED, fields @ ..] => {
            let ((entry, auction, stake, paddle, round, version, gift), rest) = take_from_bytes(fields)?;
            let gift = Option::map(gift, gift_of_format_1);
            let ending = Ending { paddle, round, version, gift, reason: None };
            (Fact::BidEnded { entry, auction, stake, ending, sale: None }, rest)
        }
        [COLLECTION_CREATED, fields @ ..] => {
            let ((id, name, image_url, total_gifts, sold_gifts, receipt), rest) = take_from_bytes(fields)?;
            let collection = Collection { id, name, image_url, description: None, total_gifts, sold_gifts };
            (Fact::CollectionCreated { collection: collection.into(), receipt }, rest)
        }
        [AUCTION_CREATED, fields @ ..] => {
            let ((id, number, collection, WithoutOptions(settings), receipt), rest) = take_from_bytes(fields)?;
            (Fact::AuctionCreated { id, number, collection, settings: settings.into(), receipt }, rest)
        }
        [WON, fields @ ..] => {
            let ((auction, row, user, amount, paddle, round, gift), rest) = take_from_bytes(fields)?;
            let gift = gift_of_format_1(gift);
            (Fact::Won { auction, row, user, amount, paddle, round, gift, sale: None }, rest)
        }
        _ => take_from_bytes(bytes)?,
    })
}

fn gift_of_format_1((collection, serial): (CollectionId, u32)) -> Gift {
    Gift { collection, serial, restore: 0 }
}
