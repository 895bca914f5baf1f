//! Completes the OpenAPI document: what follows from a route's path, role and method is not declared on each handler.

use outcry_api::{
    Code, Problem,
    field::{Id, UserId},
};
use serde_json::{Value, json};
use utoipa::{OpenApi as _, openapi::OpenApi};

use super::{call::USER_IN_QUERY, parameter::Key, reply::PROBLEM_JSON, route};

/// What any route may answer. The cap on connections can refuse any request.
const COMMON_ERRORS: &[Code] = &[Code::InvalidRequest, Code::Unavailable];
/// What any route that takes a token may answer.
const GUARDED_ERRORS: &[Code] = &[
    Code::Unauthorized,
    Code::Forbidden,
    Code::NotFound,
    Code::RequestTimeout,
    Code::TooLarge,
    Code::UnsupportedEncoding,
    Code::RateLimited,
    Code::Internal,
];

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Id, UserId, Problem)))]
struct Shared;

pub fn document(declared: &OpenApi) -> Value {
    let mut document = json!(Shared::openapi().merge_from(declared.clone()));
    document["info"] = json!({
        "title": "Outcry",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Multi-round auctions of limited gifts. Times are Unix milliseconds. \
            Lengths of text are in UTF-8 bytes. Live events are on the WebSocket that /asyncapi.json describes.",
    });
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}});
    let schemas = document["components"]["schemas"].clone();
    for (_, schema) in entries(&mut document["components"]["schemas"]) {
        entries(schema).for_each(|(_, part)| refer_to_named(part, &schemas));
    }

    refer_to_named(&mut document["paths"], &schemas);

    for (path, mut item) in std::mem::take(document["paths"].as_object_mut().expect("an object")) {
        entries(&mut item).for_each(|(method, operation)| complete(&path, method, operation));
        // Operations of their own, since generators trip over a name that is both in the path and in the query.
        if path.contains("{userId}") {
            let mut twin = item.clone();
            for (_, operation) in entries(&mut twin) {
                operation["operationId"] = format!("{}ByQuery", text(&operation["operationId"])).into();
                let mut parameters = operation["parameters"].as_array_mut().into_iter().flatten();
                parameters.find(|it| it["name"] == "userId").expect("the path's user")["in"] = "query".into();
            }
            document["paths"][path.replace("{userId}", USER_IN_QUERY)] = twin;
        }
        document["paths"][path] = item;
    }
    document
}

fn complete(path: &str, method: &str, operation: &mut Value) {
    let name = text(&operation["operationId"]);
    let words = name.split('_').enumerate();
    let camel_case =
        words.map(|(at, word)| if at == 0 { word.to_owned() } else { word[..1].to_uppercase() + &word[1..] });
    operation["operationId"] = camel_case.collect::<String>().into();
    entries(&mut operation["responses"])
        .for_each(|(status, answer)| answer["description"] = if status == "304" { "Unchanged" } else { "Done" }.into());

    let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).map(|name| {
        let schema = match name {
            "userId" => reference("UserId"),
            "awardId" => json!({"type": "string"}),
            _ => reference("Id"),
        };
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    });
    let parameters: Vec<_> = in_path.chain(operation["parameters"].as_array().into_iter().flatten().cloned()).collect();
    let has_key = parameters.iter().any(|it| it["name"] == Key::NAME);
    operation["parameters"] = parameters.into();

    // utoipa also lets an optional body be null, and a generated Python client then fails to leave it out.
    if let Some(schema) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && schema["oneOf"][1]["type"] == "null"
    {
        *schema = schema["oneOf"][0].take();
    }

    let declared = operation.as_object_mut().and_then(|it| it.remove("x-errors")).unwrap_or(json!([]));
    let mut errors: Vec<Code> = serde_json::from_value(declared).expect("a list of codes");
    errors.extend(COMMON_ERRORS);
    errors.extend(path.contains("{auctionId}").then_some(Code::AuctionNotFound));
    errors.extend(has_key.then_some(Code::IdempotencyConflict));
    if let Some(role) = route::role(operation) {
        operation["description"] = format!("For the {role} role and above.").into();
        errors.extend(GUARDED_ERRORS);
    } else {
        operation["security"] = json!([]);
    }
    errors.extend((method != "get").then_some(Code::OutcomeUnknown));
    errors.sort_by_key(|code| code.status());
    for codes in errors.chunk_by(|first, second| first.status() == second.status()) {
        let names: Vec<_> = codes.iter().map(|code| code.name()).collect();
        operation["responses"][codes[0].status().to_string()] =
            json!({"description": names.join(", "), "content": {PROBLEM_JSON: {"schema": reference("Problem")}}});
    }
}

/// utoipa copies a type into each parameter and generic type that holds it, and a generator would make a new class of each copy.
fn refer_to_named(within: &mut Value, schemas: &Value) {
    let mut named = schemas
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, schema)| schema.get("enum").is_some() || schema.get("type").is_none_or(|it| it == "object"));
    match (named.find(|(_, schema)| *schema == within), within) {
        (Some((name, _)), copy) => *copy = reference(name),
        (None, Value::Object(fields)) => fields.values_mut().for_each(|it| refer_to_named(it, schemas)),
        (None, Value::Array(items)) => items.iter_mut().for_each(|it| refer_to_named(it, schemas)),
        (None, _) => {}
    }
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn entries(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
