//! One route's metrics.

use std::time::Duration;

use hyper::StatusCode;
use metrics::{Counter, Histogram, counter, histogram};
use parking_lot::Mutex;
use tokio::time::Instant;

/// The exporter keeps each sample for a while, so a busy route is timed at most this often.
const SAMPLE_PAUSE: Duration = Duration::from_millis(1);
const ALERTED: [StatusCode; 3] =
    [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT];

pub struct RouteMeter {
    route: String,
    state: Mutex<State>,
}

/// Other series are registered when first needed, since most routes never give most statuses.
struct State {
    requests: Vec<(StatusCode, Counter)>,
    duration: Option<Histogram>,
    sampled_at: Option<Instant>,
}

impl RouteMeter {
    pub fn new(route: &str) -> Self {
        // Prometheus cannot see the first step of a counter that it never saw at zero, and alerts need these.
        let requests = ALERTED.map(|status| (status, register(route, status))).into();
        Self { route: route.to_owned(), state: Mutex::new(State { requests, duration: None, sampled_at: None }) }
    }

    pub fn count(&self, status: StatusCode, started: Instant) {
        let (route, mut state) = (&self.route, self.state.lock());
        if let Some((_, requests)) = state.requests.iter().find(|(known, _)| *known == status) {
            requests.increment(1);
        } else {
            let requests = register(route, status);
            requests.increment(1);
            state.requests.push((status, requests));
        }
        let now = Instant::now();
        if state.sampled_at.is_none_or(|sampled| now >= sampled + SAMPLE_PAUSE) {
            state.sampled_at = Some(now);
            let histogram = || histogram!("outcry_http_request_duration_seconds", "route" => route.clone());
            state.duration.get_or_insert_with(histogram).record(now - started);
        }
    }
}

fn register(route: &str, status: StatusCode) -> Counter {
    counter!("outcry_http_requests_total", "route" => route.to_owned(), "status" => status.as_str().to_owned())
}
