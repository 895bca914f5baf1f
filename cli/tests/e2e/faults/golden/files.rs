//! A golden store's files, and how its recorded answers are held against a server's.

use std::{fs, process::Command};

use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::support::*;

/// The name of a folder in `tests/golden`.
#[derive(Clone, Copy)]
pub struct Golden(pub &'static str);

impl Golden {
    pub fn path(self, file: &str) -> String {
        format!("{}/tests/golden/{}/{file}", env!("CARGO_MANIFEST_DIR"), self.0)
    }

    /// A copy of the store.
    pub fn unpack(self) -> TempDir {
        let dir = TempDir::new().unwrap();
        run(Command::new("tar").args(["-xzf", &self.path("store.tar.gz"), "-C"]).arg(dir.path())).ok();
        dir
    }

    /// Each has a `path`, a `body` and an `answer`.
    pub fn records(self) -> Vec<Value> {
        let text = fs::read_to_string(self.path("answers.jsonl")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What the store's clock said last.
    pub fn written_at(self) -> u64 {
        fs::read_to_string(self.path("time")).unwrap().trim().parse().unwrap()
    }
}

/// Gives the paths that fail with a 5xx. No answer may differ, though it may have gained fields.
pub fn compare(admin: &Client, records: &[Value]) -> Vec<String> {
    let check = |record: &Value| {
        let (path, expected) = (record["path"].text(), &mut record["answer"].clone());
        // A cursor of `/awards` has gained a place in the journals.
        if path.starts_with("/awards") {
            expected.as_object_mut().unwrap().remove("nextCursor");
        }
        let reply = ask(admin, path, &record["body"]);
        assert!(reply.status >= 500 || has(&reply.body, expected), "{path}: expected {expected}\n  got {}", reply.text);
        (reply.status >= 500).then(|| path.to_owned())
    };
    records.iter().filter_map(check).collect()
}

/// A `GET` if there is no body. It waits for history.
pub fn ask(admin: &Client, path: &str, body: &Value) -> Reply {
    let send = || if body.is_null() { admin.get(path) } else { admin.post(path, body.clone()) };
    eventually(path, || Some(send()).filter(|reply| reply.body["complete"] != false && reply.status != 503))
}

/// Waits until the captures and refunds that were in flight have arrived.
pub fn await_settled(admin: &Client) {
    let is_settled = |auction: &Value| auction["status"] != "finalizing" && auction["settling"] == false;
    until("every auction to settle", || admin.list("/auctions").iter().all(is_settled));
}

pub fn visit_objects(value: &mut Value, visit: &impl Fn(&mut Map<String, Value>)) {
    match value {
        Value::Object(object) => {
            visit(object);
            object.values_mut().for_each(|inner| visit_objects(inner, visit));
        }
        Value::Array(items) => items.iter_mut().for_each(|inner| visit_objects(inner, visit)),
        _ => {}
    }
}
