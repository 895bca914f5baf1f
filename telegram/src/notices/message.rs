//! Makes a message of a notice, from what is true now.

use frankenstein::{
    methods::SendMessageParams,
    types::{
        InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity, MessageEntityType, ReplyMarkup,
        WebAppInfo,
    },
};

use super::{Notice, Topic};
use crate::{
    Bridge,
    outcry::{Dashboard, Failure},
    texts::Language,
};

/// `None` if there is no longer anything to say. With no `parse_mode`, Telegram reads no markup in names and notes.
pub async fn write(bridge: &Bridge, notice: &Notice, language: Language) -> Result<Option<SendMessageParams>, Failure> {
    let Bridge { outcry, config, .. } = bridge;
    let (mut text, auction) = match &notice.topic {
        Topic::Reply(command) => (language.reply(*command, config), None),
        Topic::Won { auction, serial, price } => {
            (language.won(&outcry.auction(auction).await?.name, *serial, *price), Some(auction))
        }
        Topic::Gift { auction, serial, .. } => {
            (language.gift(&outcry.auction(auction).await?.name, *serial), Some(auction))
        }
        Topic::Outbid { auction } => {
            let Some(text) = outbid(outcry.dashboard(auction, notice.user).await?, language) else { return Ok(None) };
            (text, Some(auction))
        }
    };
    let entities = match &notice.topic {
        Topic::Gift { note: Some(note), .. } if !note.trim().is_empty() => Some(vec![quote(&mut text, note.trim())]),
        _ => None,
    };

    let mut url = config.public_url.clone();
    // Telegram adds this parameter only to launches from a t.me link.
    auction.inspect(|auction| _ = url.query_pairs_mut().append_pair("tgWebAppStartParam", auction));
    let label = if auction.is_some() { language.open_auction() } else { language.open_auctions() };
    let button = InlineKeyboardButton::builder().text(label).web_app(WebAppInfo { url: url.into() }).build();
    let keyboard = InlineKeyboardMarkup::builder().inline_keyboard(vec![vec![button]]).build();
    let message = SendMessageParams::builder()
        .chat_id(notice.user.0 as i64)
        .text(text)
        .maybe_entities(entities)
        .link_preview_options(LinkPreviewOptions::DISABLED)
        .reply_markup(ReplyMarkup::InlineKeyboardMarkup(keyboard));
    Ok(Some(message.build()))
}

fn outbid(Dashboard { auction, my_bid }: Dashboard, language: Language) -> Option<String> {
    let bid = my_bid.filter(|bid| auction.status == "active" && !bid.winning)?;
    let price = match (&*bid.status, bid.reason.as_deref()) {
        // A bid that cannot be raised has no `minAmount`.
        ("active", _) => auction.price_to_win.zip(bid.min_amount).map(|(price, least)| price.max(least)),
        (_, Some("outbid")) => auction.price_to_win,
        _ => return None,
    };
    Some(language.outbid(&auction.name, bid.amount, price))
}

/// Appends a stranger's words as preformatted text, in which Telegram makes no links, and which is plainly not the bot's.
fn quote(text: &mut String, words: &str) -> MessageEntity {
    let length = |text: &str| text.encode_utf16().count() as u16;
    text.push_str("\n\n");
    let entity = MessageEntity::builder().type_field(MessageEntityType::Pre).offset(length(text)).length(length(words));
    text.push_str(words);
    entity.build()
}
