//! Bids and their answers as bytes, for each way that they can travel.

use core::fmt::NumBuffer;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use outcry_api::{ApiError, Code, field::Id, frame, plain::Scanner};
use serde::Deserialize;

use super::log::BidLog;
use crate::{
    Via,
    buffer::ReadBuffer,
    client::{Client, whole_response},
    ids,
    plan::Plan,
    socket,
};

pub struct Codec {
    pub plan: Arc<Plan>,
    /// For each auction, all that comes before a bid's own fields, or over HTTP before the body's length.
    prefixes: Vec<Vec<u8>>,
    body: Vec<u8>,
    masks: fastrand::Rng,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    data: Answer<'a>,
}

#[derive(Deserialize)]
struct Results<'a> {
    #[serde(borrow)]
    results: Vec<Answer<'a>>,
}

/// What matters of an acceptance, an error event, a problem document or an item of a batch.
/// The API's own types would decode every field of every answer.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer<'a> {
    request_id: Option<&'a str>,
    user_id: Option<&'a str>,
    amount: u64,
    seq: u32,
    paddle: u32,
    code: Option<Code>,
    error: Option<Box<ApiError>>,
}

impl Codec {
    pub fn new(plan: &Arc<Plan>, client: &Client, auctions: &[Id]) -> Self {
        let Client { address, service_token, .. } = client;
        let post = |path: String| {
            format!(
                "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {service_token}\r\n\
                 content-type: application/json\r\ncontent-length: "
            )
        };
        let prefix = |id| match plan.via {
            Via::Service | Via::Sockets | Via::Crowd => format!(r#"{{"type":"bid","data":{{"auctionId":"{id}","#),
            Via::Http => post(format!("/auctions/{id}/bids")),
            Via::Batch => post(format!("/auctions/{id}/bids/batch")),
        };
        let prefixes = auctions.iter().map(|auction| auction.0).map(prefix).map(String::into_bytes).collect();
        Self { plan: plan.clone(), prefixes, body: Vec::new(), masks: fastrand::Rng::new() }
    }

    /// Appends the bids with these numbers, of which there is at least one. Over HTTP they stay in `sent`.
    pub fn write(&mut self, sent: &mut Vec<u32>, log: &BidLog, out: &mut Vec<u8>) {
        let Self { plan, prefixes, body, masks } = self;
        let prefix = |number: u32| &prefixes[plan.auction(log.records[number as usize].bidder) as usize];
        if !plan.via.is_http() {
            for number in sent.drain(..) {
                frame::write_text(out, socket::mask(masks), |out| {
                    out.extend_from_slice(prefix(number));
                    write_fields(plan, log, number, out);
                    out.extend_from_slice(b"}}");
                });
            }
            return;
        }

        let (before, after): (&[u8], &[u8]) =
            if plan.via == Via::Batch { (br#"{"items":["#, b"]}") } else { (b"", b"") };
        body.clear();
        body.extend_from_slice(before);
        for &number in sent.iter() {
            body.push(b'{');
            write_fields(plan, log, number, body);
            body.extend_from_slice(b"},");
        }
        body.pop();
        body.extend_from_slice(after);
        out.extend_from_slice(prefix(sent[0]));
        out.extend_from_slice(body.len().format_into(&mut NumBuffer::new()).as_bytes());
        out.extend_from_slice(b"\r\n\r\n");
        out.extend_from_slice(body);
    }

    /// Logs every whole answer in the buffer. Pings are answered into `out`.
    pub fn read(
        &self,
        buffer: &mut ReadBuffer,
        sent: &mut Vec<u32>,
        log: &mut BidLog,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if self.plan.via == Via::Crowd {
            return socket::take_texts(buffer, out, |text| {
                if skip_event(text, log) { Ok(()) } else { read_message(text, log) }
            });
        }
        if !self.plan.via.is_http() {
            return socket::take_texts(buffer, out, |text| read_message(text, log));
        }
        let Some((is_success, head_bytes, length)) = whole_response(buffer.unread())? else { return Ok(()) };
        let body = str::from_utf8(&buffer.unread()[head_bytes..length])?;
        if is_success && self.plan.via == Via::Batch {
            let Results { results } = Results::scan(body).map_or_else(|| parse(body), Ok)?;
            ensure!(results.len() == sent.len(), "{} bids got {} answers", sent.len(), results.len());
            sent.drain(..).zip(&results).try_for_each(|(number, answer)| answer.record(number, log))?;
        } else {
            let answer: Answer = parse(body)?;
            sent.drain(..).try_for_each(|number| answer.record(number, log))?;
        }
        buffer.consume(length);
        Ok(())
    }
}

impl<'a> Message<'a> {
    fn scan(text: &'a str) -> Option<Self> {
        let mut message = Self { kind: "", data: Answer::default() };
        Scanner::document(text, |scanner, key| {
            if key == b"data" {
                message.data.scan(scanner)
            } else {
                scanner.string().filter(|_| key == b"type").map(|kind| message.kind = kind)
            }
        })?;
        Some(message)
    }
}

impl<'a> Results<'a> {
    fn scan(text: &'a str) -> Option<Self> {
        let mut results = Vec::new();
        Scanner::document(text, |scanner, key| {
            (key == b"results").then_some(())?;
            scanner.array(|scanner| results.push_mut(Answer::default()).scan(scanner))
        })?;
        Some(Self { results })
    }
}

impl<'a> Answer<'a> {
    /// Reads an acceptance in plain JSON, and gives up on a refusal.
    #[inline(always)]
    fn scan(&mut self, scanner: &mut Scanner<'a>) -> Option<()> {
        scanner.object(|scanner, key| {
            if key == b"requestId" {
                self.request_id = Some(scanner.string()?);
            } else if key == b"userId" {
                self.user_id = Some(scanner.string()?);
            } else if key == b"amount" {
                self.amount = scanner.integer()?;
            } else if key == b"seq" {
                self.seq = scanner.integer()?.try_into().ok()?;
            } else if key == b"paddle" {
                self.paddle = scanner.integer()?.try_into().ok()?;
            } else {
                scanner.skip_scalar().filter(|()| key != b"code")?;
            }
            Some(())
        })
    }

    fn record(&self, number: u32, log: &mut BidLog) -> Result<()> {
        match self.code.or(self.error.as_ref().map(|error| error.code)) {
            Some(code) => log.refuse(number, code),
            None => log.accept(number, self.user_id.unwrap_or_default(), self.amount, self.seq, self.paddle),
        }
    }
}

fn write_fields(plan: &Plan, log: &BidLog, number: u32, out: &mut Vec<u8>) {
    let record = &log.records[number as usize];
    if !plan.via.has_own_sockets() {
        out.extend_from_slice(br#""userId":""#);
        plan.user_ids.write(plan.user(record.bidder), out);
        out.extend_from_slice(br#"","#);
    }
    out.extend_from_slice(br#""amount":"#);
    out.extend_from_slice(record.amount.format_into(&mut NumBuffer::new()).as_bytes());
    out.extend_from_slice(br#","requestId":""#);
    out.extend_from_slice(&ids::request_id(number));
    out.push(b'"');
}

/// Whether this is one of the events that a crowd gets all the time, which it only counts. It knows them by their start.
fn skip_event(text: &[u8], log: &mut BidLog) -> bool {
    let kind = text.strip_prefix(br#"{"type":""#).unwrap_or_default();
    let is_tick = kind.starts_with(b"bid_update");
    log.ticks += u64::from(is_tick);
    is_tick || kind.starts_with(b"bid_placed") || kind.starts_with(b"position_") || kind.starts_with(b"wallet_")
}

fn read_message(text: &[u8], log: &mut BidLog) -> Result<()> {
    // As text, so that the parser need not check each string again.
    let text = str::from_utf8(text)?;
    let Message { kind, data } = Message::scan(text).map_or_else(|| parse(text), Ok)?;
    if !matches!(kind, "bid_accepted" | "error") {
        return Ok(());
    }
    match data.request_id.and_then(ids::bid_number) {
        Some(number) => data.record(number, log),
        None => bail!("the server sent an answer that names no bid: {text}"),
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).with_context(|| format!("cannot understand {text:.200}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::plan;

    #[test]
    fn answers_are_read_in_any_key_order_and_spacing() {
        let plan = Arc::new(plan("--bids 2 --amounts equal"));
        let mut log = BidLog::new(&plan);
        log.add(0, 0, 0);
        log.add(1, 0, 0);
        let (user_id, [first, second]) =
            (plan.bidder_id(1), [0, 1].map(|number| ids::request_id(number).escape_ascii().to_string()));
        let messages = [
            r#"{"type":"heartbeat","data":{"serverTime":5}}"#.to_owned(),
            format!(
                r#"{{ "data": {{"paddle":6, "requestId":"{second}", "new":[{{}}], "seq":7, "userId":"{user_id}", "amount":100}},
                      "type": "bid_accepted" }}"#
            ),
            format!(
                r#"{{"data":{{"message":"say \"more\"","requestId":"{first}","code":"bid_too_low"}},"type":"error"}}"#
            ),
        ];
        for message in messages {
            read_message(message.as_bytes(), &mut log).unwrap();
        }
        assert_eq!((log.records[0].accepted(), log.records[1].accepted()), (None, Some((7, 6))));
        assert_eq!(log.refusals[&Code::BidTooLow], 1);
    }
}
