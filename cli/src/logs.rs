//! Logs on stderr: readable on a terminal, and otherwise a JSON object on each line.

use std::{
    fmt,
    io::{IsTerminal, stderr},
    time::SystemTime,
};

use serde_json::{Map, Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

pub fn start(level: LevelFilter) {
    // Libraries' own debug output can hold URLs and headers, and with them tokens.
    let filter = Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("outcry", level);
    // It warns of every attempt to reach every server, all through an outage that the callers report once.
    let filter = filter.with_target("redis", LevelFilter::OFF);
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr).log_internal_errors(false);
    let layer =
        if stderr().is_terminal() { layer.with_target(false).boxed() } else { layer.event_format(Json).boxed() };
    tracing_subscriber::registry().with(filter).with(layer).init();
}

/// Says why the process is ending: as a log line if it has been logging, else plainly.
pub fn fatal(error: &anyhow::Error) {
    if tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{error:#}");
    } else {
        eprintln!("error: {error:#}");
    }
}

struct Json;

impl<S, N> FormatEvent<S, N> for Json
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line(Map::new());
        line.set("name", event.metadata().target());
        event.record(&mut line);
        line.set("level", event.metadata().level().as_str().to_lowercase());
        line.set("time", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64);
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

struct Line(Map<String, Value>);

impl Line {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        // Libraries that use the `log` crate say in fields where in their source they are.
        let name = match name {
            "message" => "msg",
            "log.target" => "name",
            _ if name.starts_with("log.") => return,
            _ => name,
        };
        self.0.insert(name.into(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }
}
