//! Deposits play money, and learns from that how fast the server is.

use std::{ops::Range, time::Instant};

use anyhow::{Result, bail, ensure};
use outcry_api::ApiError;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    client::{Client, RETRY_PAUSE, TIMEOUT, each, invites_retry},
    plan::Plan,
    progress,
};

const BATCH_DEPOSITS: u32 = 4096;
const PARALLEL_BATCHES: usize = 8;
/// Before bids that go one at a time, this many deposits go that way too, since batches say little about them.
const SINGLE_DEPOSITS: u32 = 5000;
const PARALLEL_SINGLES: usize = 128;

/// Gives every user `amount`. Returns the deposits a second of those that travelled as the bids will.
pub async fn fund(client: &Client, plan: &Plan, amount: u64) -> Result<f64> {
    let bar = &progress::bar("funding", plan.users.into());
    let singles = if plan.via.is_one_at_a_time() { plan.users.min(SINGLE_DEPOSITS) } else { 0 };

    let started = Instant::now();
    let single = |user| async move {
        let body = json!({"amount": amount, "requestId": "fund"}).to_string();
        client.post::<IgnoredAny>(&format!("/users/{}/deposits", plan.user_id(user)), body).await
    };
    each(PARALLEL_SINGLES.min(plan.connections as usize), (0..singles).map(single)).await?;
    let single_rate = f64::from(singles) / started.elapsed().as_secs_f64();

    let started = Instant::now();
    let batch = |first: u32| async move {
        let end = plan.users.min(first + BATCH_DEPOSITS);
        deposit(client, plan, first..end, amount).await?;
        bar.set_position(bar.position().max(end.into()));
        Ok(())
    };
    each(PARALLEL_BATCHES, (singles..plan.users).step_by(BATCH_DEPOSITS as usize).map(batch)).await?;
    Ok(if singles > 0 { single_rate } else { f64::from(plan.users) / started.elapsed().as_secs_f64() })
}

async fn deposit(client: &Client, plan: &Plan, users: Range<u32>, amount: u64) -> Result<()> {
    // Leaner than the API's own type, which would build ten million wallets.
    #[derive(Deserialize)]
    struct Results {
        results: Vec<Outcome>,
    }
    #[derive(Deserialize)]
    struct Outcome {
        error: Option<Box<ApiError>>,
    }

    let rest = format!(r#"","amount":{amount},"requestId":"fund"}},"#);
    let mut body = br#"{"items":["#.to_vec();
    for user in users.clone() {
        body.extend_from_slice(br#"{"userId":""#);
        plan.user_ids.write(user, &mut body);
        body.extend_from_slice(rest.as_bytes());
    }
    body.pop();
    body.extend_from_slice(b"]}");
    let body = bytes::Bytes::from(body);

    let started = Instant::now();
    loop {
        let Results { results } = client.post("/deposits/batch", body.clone()).await?;
        ensure!(results.len() == users.len(), "{} deposits got {} answers", users.len(), results.len());
        match results.into_iter().find_map(|outcome| outcome.error) {
            None => return Ok(()),
            Some(refusal) if invites_retry(refusal.code) && started.elapsed() < TIMEOUT => sleep(RETRY_PAUSE).await,
            Some(refusal) => bail!("a deposit was refused: {refusal}"),
        }
    }
}
