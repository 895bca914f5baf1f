//! A request that is sent until it is acknowledged, and that holds every later answer against the first.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use serde_json::Value;

use crate::support::*;

/// What a repeat must say as the first answer did.
const LASTING_FIELDS: [&str; 5] = ["userId", "amount", "seq", "paddle", "sequence_number"];

/// The servers that clients take in turn, as a load balancer would.
pub struct Doors {
    urls: Mutex<Vec<String>>,
    turn: AtomicUsize,
    admin: Client,
}

pub struct Call {
    path: String,
    body: Value,
    /// For each item of a batch, or for the one request.
    acknowledged: Vec<Option<Value>>,
}

impl Doors {
    pub fn new(servers: &[Server]) -> Self {
        let doors = Self { urls: Mutex::default(), turn: AtomicUsize::new(0), admin: servers[0].admin() };
        doors.set(servers);
        doors
    }

    pub fn set(&self, servers: &[Server]) {
        *self.urls.lock().unwrap() = servers.iter().map(|server| server.url.clone()).collect();
    }

    pub fn next(&self) -> Client {
        let urls = self.urls.lock().unwrap();
        self.admin.at(&urls[self.turn.fetch_add(1, Relaxed) % urls.len()])
    }
}

impl Call {
    pub fn new(path: String, body: Value) -> Self {
        Self { acknowledged: vec![None; body["items"].as_array().map_or(1, Vec::len)], path, body }
    }

    /// Sends it once. An error says why some of it must be sent again; any other refusal fails the test.
    pub fn attempt(&mut self, client: &Client) -> Result<(), String> {
        let sent = client.try_send("POST", &self.path, &[], self.body.to_string());
        let reply = sent.map_err(|error| format!("{}: {error}", self.path))?;
        let answers = reply.body["results"].as_array().map_or(std::slice::from_ref(&reply.body), Vec::as_slice);
        assert!(reply.status != 200 || answers.len() == self.acknowledged.len(), "{}", reply.text);
        let mut result = Ok(());
        for (answer, first) in answers.iter().zip(&mut self.acknowledged) {
            if reply.status != 200 || answer["error"].is_object() {
                let code = answer["code"].as_str().or(answer["error"]["code"].as_str());
                assert!(matches!(code, Some("unavailable" | "outcome_unknown")), "{}: {}", self.path, reply.text);
                result = Err(format!("{}: {answer}", self.path));
            } else if let Some(first) = first {
                let is_repeat = answer["duplicate"] == true || answer["status"] == "EXISTING";
                let is_same = LASTING_FIELDS.iter().all(|&field| answer[field] == first[field]);
                assert!(is_repeat && is_same, "{} acknowledged {first}, but its repeat got {answer}", self.path);
            } else {
                *first = Some(answer.clone());
            }
        }
        result
    }

    pub fn answers(&self) -> impl Iterator<Item = &Value> {
        self.acknowledged.iter().flatten()
    }
}
