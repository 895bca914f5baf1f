//! Streams a whole list as CSV, a part at a time, in a form that a spreadsheet opens and does not run.

use std::{borrow::Cow, sync::Arc, time::Duration};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, future::ready, stream};
use hyper::header::{ACCEPT, CONTENT_DISPOSITION, HeaderValue};
use outcry_api::{ApiError, Code};
use outcry_link::Page;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    call::Call,
    reply::{Answered, uncached},
};
use crate::{
    parts::Parts,
    rate::{Budget, RequestKind},
};

/// Without it, Excel reads UTF-8 as the system's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// A spreadsheet takes a cell that starts with one of these for a formula. Some take the full-width ones too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// How long a download waits for one part, as through a failover or a burst, before it breaks off.
const PART_PATIENCE: Duration = Duration::from_secs(45);
const RETRY: Duration = Duration::from_millis(200);

/// A file's name, and its columns, which are fields of its items' JSON.
pub struct Table {
    pub file: &'static str,
    pub columns: &'static [&'static str],
}

/// Some items, and where the list goes on.
pub type Part<Item, Place> = (Vec<Item>, Option<Place>);

struct Download<Read> {
    parts: Arc<Parts>,
    /// A bidder pays for each part as for a page.
    budget: Option<Arc<Budget>>,
    table: Table,
    read: Read,
}

/// Whether the caller takes CSV, and does not like JSON better.
pub fn is_wanted(call: &Call) -> bool {
    let quality = |wanted: &str| {
        let ranges = call.headers().get_all(ACCEPT).into_iter().flat_map(|it| it.to_str().unwrap_or("").split(','));
        let mut ranges = ranges.map(|range| range.split(';').map(str::trim));
        let mut parameters = ranges.find_map(|mut it| it.next()?.eq_ignore_ascii_case(wanted).then_some(it))?;
        Some(parameters.find_map(|it| it.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0_f32))
    };
    quality("text/csv").is_some_and(|csv| csv > 0.0 && Some(csv) >= quality("application/json"))
}

/// A page of history as a part. A file has no way to say that it is incomplete, so it waits for history.
pub fn whole<Item, Shown, Place>(
    page: Page<Item, Place>,
    show: impl Fn(Item) -> Shown,
) -> Result<Part<Shown, Place>, ApiError> {
    let part = page.complete.then(|| (page.items.into_iter().map(show).collect(), page.next));
    part.ok_or_else(|| Code::Unavailable.because("History has not caught up; try again"))
}

/// If the first part fails, that is the answer. If a later one does, the connection breaks before the body's end.
pub async fn stream<Place, Item, Read, Reading>(call: &Call, table: Table, start: Place, read: Read) -> Answered
where
    Place: Clone + Send + 'static,
    Item: Serialize + Send,
    Read: Fn(Arc<Parts>, Place) -> Reading + Send + Sync + 'static,
    Reading: Future<Output = Result<Part<Item, Place>, ApiError>> + Send,
{
    let disposition = HeaderValue::try_from(format!("attachment; filename=\"{}\"", table.file)).expect("ASCII");
    let head = Bytes::from(format!("{BYTE_ORDER_MARK}{}\r\n", table.columns.join(",")));
    let budget = call.identity.is_bidder().then(|| call.parts.budgets.of(&call.identity.user));
    let download = Arc::new(Download { parts: call.parts.clone(), budget, table, read });
    let (first, next) = download.part(start).await?;
    let rest = stream::try_unfold(next, move |place| {
        let download = download.clone();
        async move {
            let Some(place) = place else { return Ok(None) };
            while download.budget.as_ref().is_some_and(|it| it.admit(RequestKind::Read, Instant::now()).is_err()) {
                sleep(RETRY).await;
            }
            download.part(place).await.map(Some)
        }
    });
    let body = stream::once(ready(Ok(head))).chain(stream::once(ready(Ok(first)))).chain(rest);
    let mut response = uncached("text/csv; charset=utf-8", Body::from_stream(body));
    response.headers_mut().insert(CONTENT_DISPOSITION, disposition);
    Ok(response)
}

impl<Read> Download<Read> {
    async fn part<Place: Clone, Item: Serialize, Reading>(
        &self,
        place: Place,
    ) -> Result<(Bytes, Option<Place>), ApiError>
    where
        Read: Fn(Arc<Parts>, Place) -> Reading,
        Reading: Future<Output = Result<Part<Item, Place>, ApiError>>,
    {
        let started = Instant::now();
        let (items, next) = loop {
            match (self.read)(self.parts.clone(), place.clone()).await {
                Err(error) if error.code == Code::Unavailable && started.elapsed() < PART_PATIENCE => {}
                part => break part?,
            }
            sleep(RETRY).await;
        };
        let mut rows = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        for item in items {
            let item = json!(item);
            let cells = self.table.columns.iter().map(|&column| cell(column, &item[column]).into_owned());
            rows.write_record(cells).expect("rows of one length, written to memory");
            // Bids share this thread.
            tokio::task::consume_budget().await;
        }
        let rows = rows.into_inner().expect("rows written to memory");
        self.budget.iter().for_each(|budget| budget.charge_answer(rows.len(), Instant::now()));
        Ok((rows.into(), next))
    }
}

fn cell<'a>(column: &str, value: &'a Value) -> Cow<'a, str> {
    match value {
        Value::Null => "".into(),
        // A spreadsheet would show milliseconds as 1.8E+12.
        Value::Number(time) if column == "time" => {
            let time = time.as_i64().and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
            time.map_or_else(|| value.to_string(), |time| format!("{time:.3}")).into()
        }
        // An apostrophe gets one too, so that a program can take the first off again.
        Value::String(text) if text.starts_with('\'') || text.trim_start().starts_with(FORMULA_STARTS) => {
            format!("'{text}").into()
        }
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
