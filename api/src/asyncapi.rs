//! Describes the WebSocket as an AsyncAPI document, from the types that read and write its messages.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{event::Event, message::Sent};

pub fn document() -> Value {
    let mut schemas = Vec::new();
    Sent::schemas(&mut schemas);
    Event::schemas(&mut schemas);
    let (from_client, from_server) = (messages::<Sent>(), messages::<Event>());
    let operation = |action, summary, messages: &Map<_, _>| {
        let listed: Value =
            messages.keys().map(|name| json!({"$ref": format!("#/channels/auction/messages/{name}")})).collect();
        json!({"action": action, "summary": summary, "channel": {"$ref": "#/channels/auction"}, "messages": listed})
    };
    json!({
        "asyncapi": "3.1.0",
        "info": {
            "title": "Outcry",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Bids and live events of multi-round auctions. Times are Unix milliseconds. \
                Lengths of text are in UTF-8 bytes. /openapi.json describes the HTTP routes.",
        },
        "defaultContentType": "application/json",
        "operations": {
            "receiveMessages": operation("receive", "What a client sends", &from_client),
            "sendEvents": operation("send", "What the server sends", &from_server),
        },
        "channels": {"auction": {
            "address": "/ws/auction",
            "description": "A WebSocket. Give a JWT by offering the subprotocols `outcry` and `bearer.<JWT>`, \
                as `Authorization: Bearer <JWT>`, or as the query parameter `token`.",
            "bindings": {"ws": {"method": "GET"}},
            "messages": Map::from_iter(from_client.into_iter().chain(from_server)),
        }},
        "components": {"schemas": BTreeMap::from_iter(schemas)},
    })
}

/// One message for each variant of an enum of `{type, data}`, by its type.
fn messages<Enum: ToSchema>() -> Map<String, Value> {
    let message = |variant: &Value| {
        let name = variant["properties"]["type"]["enum"][0].as_str().expect("a variant's tag");
        (name.to_owned(), json!({"name": name, "payload": variant}))
    };
    json!(Enum::schema())["oneOf"].as_array().expect("an enum").iter().map(message).collect()
}
