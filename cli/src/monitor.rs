//! The listener for operators' tools: `/metrics`, `/healthz` and `/readyz`.

use std::{
    convert::Infallible,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hyper::{Response, StatusCode, header::CONTENT_TYPE, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tokio::{net::TcpListener, sync::Semaphore};

use crate::{flags::Monitoring, logs, process};

const SECONDS: [f64; 16] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10.];
const BYTES: [f64; 8] = [128., 512., 2048., 8192., 32_768., 131_072., 524_288., 1_048_576.];
/// The exporter keeps every histogram sample until its upkeep.
const UPKEEP_EVERY: Duration = Duration::from_secs(2);
/// Scrapers and probes are few.
const MOST_CONNECTIONS: usize = 64;

/// Not ready until it is told how to judge.
#[derive(Clone, Default)]
pub struct Monitor(Arc<OnceLock<Box<dyn Fn() -> bool + Send + Sync>>>);

impl Monitor {
    /// Starts logs and metrics. Call it before anything that records them.
    pub fn start(flags: &Monitoring) -> anyhow::Result<Self> {
        logs::start(flags.log_level);
        let monitor = Self::default();
        if let Some(address) = flags.metrics_listen {
            let listener = process::listen(address, "--metrics-listen")?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics");
            let builder = PrometheusBuilder::new().set_buckets(&SECONDS)?;
            let exporter =
                builder.set_buckets_for_metric(Matcher::Suffix("_bytes".into()), &BYTES)?.install_recorder()?;
            tokio::spawn(upkeep(exporter.clone()));
            tokio::spawn(monitor.clone().serve(listener, exporter));
        }
        Ok(monitor)
    }

    pub fn ready_when(&self, is_ready: impl Fn() -> bool + Send + Sync + 'static) {
        assert!(self.0.set(Box::new(is_ready)).is_ok(), "one judge of readiness");
    }

    async fn serve(self, listener: TcpListener, exporter: PrometheusHandle) {
        let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(permit) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (monitor, exporter) = (self.clone(), exporter.clone());
            let answer = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(monitor.answer(request.uri().path(), &exporter)))
            });
            tokio::spawn(async move {
                let _ =
                    http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), answer).await;
                drop(permit);
            });
        }
    }

    fn answer(&self, path: &str, exporter: &PrometheusHandle) -> Response<String> {
        let (status, body) = match path {
            "/metrics" => {
                record_process();
                (StatusCode::OK, exporter.render())
            }
            "/readyz" if !self.0.get().is_some_and(|is_ready| is_ready()) => {
                (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into())
            }
            "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "not found\n".into()),
        };
        let response =
            Response::builder().status(status).header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
        response.body(body).expect("a valid header")
    }
}

async fn upkeep(exporter: PrometheusHandle) {
    loop {
        tokio::time::sleep(UPKEEP_EVERY).await;
        exporter.run_upkeep();
    }
}

/// Under the names that Prometheus's own clients use.
fn record_process() {
    let process = metrics_process::collector::collect();
    let whole = [
        ("process_resident_memory_bytes", process.resident_memory_bytes),
        ("process_start_time_seconds", process.start_time_seconds),
        ("process_open_fds", process.open_fds),
        ("process_max_fds", process.max_fds),
    ];
    let values = whole.map(|(name, value)| (name, value.map(|value| value as f64)));
    // A counter of the `metrics` crate holds whole numbers, too coarse for seconds of CPU; `rate` works on a gauge too.
    for (name, value) in values.into_iter().chain([("process_cpu_seconds_total", process.cpu_seconds_total)]) {
        value.inspect(|&value| metrics::gauge!(name).set(value));
    }
}
