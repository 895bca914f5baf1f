//! How a call to Telegram or Outcry can fail, and repeating one until it has an answer.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Short, so that payments go through soon after an outage.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Failure<Refusal> {
    /// It was not done, and asking again will not change that.
    #[error(transparent)]
    Refused(Refusal),
    /// It was not done, and may be asked again after this long.
    #[error("asked to wait {} ms", .0.as_millis())]
    Throttled(Duration),
    /// It may have been done.
    #[error("{0}")]
    Unanswered(String),
}

/// Repeats a call, with growing pauses, until it is done or refused. `what` goes into the log.
pub async fn persist<Answer, Refusal, Call>(what: &str, mut call: impl FnMut() -> Call) -> Result<Answer, Refusal>
where
    Call: Future<Output = Result<Answer, Failure<Refusal>>>,
{
    let mut pause = FIRST_PAUSE;
    loop {
        let wait = match call().await {
            Ok(answer) => return Ok(answer),
            Err(Failure::Refused(refusal)) => return Err(refusal),
            Err(Failure::Throttled(wait)) => wait,
            Err(Failure::Unanswered(cause)) => {
                tracing::warn!(cause, "cannot {what} yet");
                pause
            }
        };
        tokio::time::sleep(wait).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// The same, for a call that nothing can go on without: a refusal is a fault of the set-up, which someone will mend.
pub async fn insist<Answer, Refusal: ToString, Call>(what: &str, mut call: impl FnMut() -> Call) -> Answer
where
    Call: Future<Output = Result<Answer, Failure<Refusal>>>,
{
    loop {
        match persist(what, &mut call).await {
            Ok(answer) => return answer,
            Err(refusal) => tracing::error!(cause = refusal.to_string(), "cannot {what}"),
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }
}
