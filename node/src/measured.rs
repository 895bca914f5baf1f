//! The metrics of calls to the store.

use tokio::time::Instant;

/// Times a call to the store, and counts it if it fails.
pub async fn measured<T, E>(operation: &'static str, call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let started = Instant::now();
    let result = call.await;
    metrics::histogram!("outcry_store_duration_seconds", "operation" => operation).record(started.elapsed());
    metrics::counter!("outcry_store_errors_total", "operation" => operation).increment(result.is_err().into());
    result
}
