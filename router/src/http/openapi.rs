//! Writes the OpenAPI document from the table of routes and the API's own types.

use std::collections::BTreeMap;

use hyper::Method;
use outcry_api::{
    ApiError, Code, Problem,
    answer::{List, Status},
    field::{Id, Offset, PageLimit, UserId},
    limits,
};
use outcry_types::limits::REQUEST_ID_BYTES;
use serde_json::{Value, json};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

use super::{
    call::IDEMPOTENCY_KEY,
    reply::{JSON, PROBLEM_JSON},
    routes::{Access, Route},
};

/// The named schemas met so far. A name may come more than once.
pub type Schemas = Vec<(String, RefOr<Schema>)>;
/// Gives a schema, and notes the named ones that it refers to.
pub type Describe = fn(&mut Schemas) -> Value;

/// What any route that takes a token may answer.
const GUARDED_ERRORS: &[Code] = &[
    Code::InvalidRequest,
    Code::Unauthorized,
    Code::Forbidden,
    Code::NotFound,
    Code::RequestTimeout,
    Code::TooLarge,
    Code::RateLimited,
    Code::Internal,
];

pub fn document(routes: impl Iterator<Item = &'static Route>) -> Value {
    let (mut schemas, mut paths) = (Schemas::new(), json!({}));
    for route in routes {
        if let Some(operation) = operation(route, &mut schemas) {
            paths[route.path][route.method.as_str().to_lowercase()] = operation;
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Outcry",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Multi-round auctions of limited gifts. Times are Unix milliseconds. \
                Lengths of text are in UTF-8 bytes. Live events are on the WebSocket at /ws/auction.",
        },
        "paths": paths,
        "components": {
            "schemas": BTreeMap::from_iter(schemas),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}},
        },
    })
}

pub fn named<T: ToSchema>(schemas: &mut Schemas) -> Value {
    T::schemas(schemas);
    schemas.push((T::name().into_owned(), T::schema()));
    json!({"$ref": format!("#/components/schemas/{}", T::name())})
}

/// A page of a list that comes from history.
pub fn history<T: ToSchema>(schemas: &mut Schemas) -> Value {
    let mut page = json!(List::<Id>::schema());
    page["properties"]["data"]["items"] = named::<T>(schemas);
    page
}

pub fn list<T: ToSchema>(schemas: &mut Schemas) -> Value {
    let mut page = history::<T>(schemas);
    page["properties"].as_object_mut().map(|properties| properties.remove("complete"));
    page
}

pub fn batch<T: ToSchema>(schemas: &mut Schemas) -> Value {
    let mut batch =
        holding("items", json!({"type": "array", "items": named::<T>(schemas), "maxItems": limits::BATCH_ITEMS}));
    batch["additionalProperties"] = false.into();
    batch
}

pub fn results<T: ToSchema>(schemas: &mut Schemas) -> Value {
    let outcomes = [named::<T>(schemas), holding("error", named::<ApiError>(schemas))];
    holding("results", json!({"type": "array", "items": {"oneOf": outcomes}}))
}

fn holding(name: &str, schema: Value) -> Value {
    json!({"type": "object", "required": [name], "properties": {name: schema}})
}

fn operation(route: &Route, schemas: &mut Schemas) -> Option<Value> {
    let ((name, summary), answer) = route.operation.zip(route.answer)?;
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path.map(|name| (name, "path"));
    let options = route.options.iter().map(|&name| (name, if name == IDEMPOTENCY_KEY { "header" } else { "query" }));
    let parameters: Vec<_> = in_path.chain(options).map(|(name, place)| parameter(name, place, schemas)).collect();
    let mut operation = json!({
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "security": [],
        "responses": {route.status.as_str(): {"description": "Done", "content": {JSON: {"schema": answer(schemas)}}}},
    });
    if let Some(body) = route.body {
        operation["requestBody"] = json!({"required": true, "content": {JSON: {"schema": body(schemas)}}});
    }

    // The cap on connections can refuse any request.
    let mut errors = [route.errors, &[Code::Unavailable]].concat();
    if let Access::Token(role, _) = route.access {
        operation["description"] = format!("For the {role} role and above.").into();
        operation["security"] = json!([{"token": []}]);
        errors.extend(GUARDED_ERRORS);
        errors.extend((route.method == Method::POST).then_some(Code::OutcomeUnknown));
    }
    errors.sort_by_key(|code| code.status());
    for codes in errors.chunk_by(|first, second| first.status() == second.status()) {
        let names: Vec<_> = codes.iter().map(|code| code.name()).collect();
        operation["responses"][codes[0].status().to_string()] =
            json!({"description": names.join(", "), "content": {PROBLEM_JSON: {"schema": named::<Problem>(schemas)}}});
    }
    Some(operation)
}

fn parameter(name: &str, place: &str, schemas: &mut Schemas) -> Value {
    // Outside JSON a value has one spelling only, the first of its type's.
    let plain = |schema| json!(schema)["anyOf"][0].take();
    let schema = match name {
        "auctionId" | "collectionId" => named::<Id>(schemas),
        "userId" => plain(UserId::schema()),
        "limit" => plain(PageLimit::schema()),
        "offset" => plain(Offset::schema()),
        "status" => named::<Status>(schemas),
        IDEMPOTENCY_KEY => json!({"type": "string", "minLength": 1, "maxLength": REQUEST_ID_BYTES}),
        _ => json!({"type": "string"}),
    };
    json!({"name": name, "in": place, "required": place == "path", "schema": schema})
}

#[cfg(test)]
mod tests {
    use super::{super::routes, *};

    #[test]
    fn every_reference_resolves() {
        let document = document(routes::all(true));
        let text = document.to_string();
        let references: Vec<_> =
            text.split(r##""$ref":"#"##).skip(1).filter_map(|rest| rest.split('"').next()).collect();
        assert!(references.len() > 100);
        for reference in references {
            assert!(document.pointer(reference).is_some(), "{reference}");
        }
    }

    #[test]
    fn guests_exist_only_in_a_demo() {
        assert!(document(routes::all(true))["paths"]["/demo/guest"]["post"].is_object());
        assert!(!document(routes::all(false)).to_string().to_lowercase().contains("demo"));
    }
}
