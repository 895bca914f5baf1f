//! What a client sends on the WebSocket.

#![no_main]

use outcry_api::{Code, json, message::Message};
use outcry_types::{Amount, limits};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Message::read(text) {
        // Links and journals rely on these bounds.
        Ok(Message::Bid(_, bid)) => {
            assert_eq!(Amount::new(bid.amount.0.get()), Some(bid.amount.0));
            assert!(bid.user_id.is_none_or(|id| (1..=limits::USER_ID_BYTES).contains(&id.0.len())));
            assert!(bid.request_id.is_none_or(|id| (1..=limits::REQUEST_ID_BYTES).contains(&id.0.len())));
        }
        Ok(Message::Subscribe { .. } | Message::Unsubscribe(_)) => {}
        Err(error) => {
            assert_eq!(error.code, Code::InvalidRequest);
            json::write(&mut Vec::new(), &error);
        }
    }
});
