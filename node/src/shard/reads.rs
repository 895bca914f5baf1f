//! Hands the calls that only history can answer to another thread.

use std::time::Duration;

use futures_util::FutureExt;
use outcry_link::{Ask, Bookmark, Connection, Frame, ToRouter};
use outcry_store::{Owner, StoreError};
use outcry_types::{Failure, Refusal};

use super::{Shard, outputs::Output};
use crate::{
    history::{Ledger, Reader},
    mail::StakesWanted,
};

/// Calls that may wait for old payments from history, and as many for old auctions. Any more are refused what they need.
pub const MOST_AWAITING_HISTORY: usize = 1024;
/// How long they wait: less than a router does, so that the client hears that nothing was done.
pub const HISTORY_PATIENCE: Duration = Duration::from_secs(6);

impl Shard {
    /// History as of what is durable now.
    pub(super) fn history(&self) -> Reader {
        Reader::new(self.context.clone(), self.progress.clone(), self.id, self.revoked.clone())
    }

    pub(super) fn ledger(&self, user: &str) -> Ledger {
        // A user without a wallet has no entries, so that nothing is read.
        let wallet = self.engine.wallet_number(user).unwrap_or_default();
        Ledger { owner: Owner { shard: self.id, wallet, user: user.into() }, last: self.engine.entries(user) }
    }

    /// Answers in `user`'s turn, once what the shard knows now is durable. `None` from `read` means "not yet".
    pub(super) fn read<Q: Ask, Read>(
        &mut self,
        asked: (&Connection, u64),
        query: &Q,
        user: Option<&str>,
        read: impl FnOnce(Reader, Q) -> Read + Send + 'static,
    ) -> Result<(), Failure>
    where
        Read: Future<Output = Result<Option<Q::Answer>, StoreError>> + Send + 'static,
    {
        self.read_or_refuse(asked, query, user, |history, query| async move {
            Ok(read(history, query).await?.ok_or(Refusal::Unavailable))
        })
    }

    /// Reads on in a lasting list, if the bookmark belongs to this journal.
    pub(super) fn read_on<Q: Ask, Read>(
        &mut self,
        asked: (&Connection, u64),
        query: &Q,
        after: Bookmark,
        read: impl FnOnce(Reader, Q) -> Read + Send + 'static,
    ) -> Result<(), Failure>
    where
        Read: Future<Output = Result<Q::Answer, StoreError>> + Send + 'static,
    {
        self.read_or_refuse(asked, query, None, move |history, query| async move {
            Ok(if history.knows(after).await? { Ok(read(history, query).await?) } else { Err(Refusal::CursorGone) })
        })
    }

    fn read_or_refuse<Q: Ask, Read>(
        &mut self,
        (connection, request): (&Connection, u64),
        query: &Q,
        user: Option<&str>,
        read: impl FnOnce(Reader, Q) -> Read + Send + 'static,
    ) -> Result<(), Failure>
    where
        Read: Future<Output = Result<Result<Q::Answer, Refusal>, StoreError>> + Send + 'static,
    {
        let ticket = self.reads.admit((connection.id(), request), user).ok_or(Refusal::Unavailable)?;
        let (context, progress, shard) = (self.context.clone(), self.progress.clone(), self.id);
        if self.revoked.len() != self.engine.revoked_gifts().len() {
            self.revoked = self.engine.revoked_gifts().collect();
        }
        let (connection, query, revoked) = (connection.clone(), query.clone(), self.revoked.clone());
        let task = async move {
            let (read, caller) =
                (read(Reader::new(context, progress, shard, revoked), query.clone()), connection.clone());
            let read = async move { if caller.is_closed() { None } else { Some(read.await) } };
            let result = match ticket.run(read).await.flatten().unwrap_or(Ok(Err(Refusal::Unavailable))) {
                Ok(answer) => answer.map(|answer| query.answer(answer)).map_err(Failure::from),
                Err(error) => {
                    tracing::error!(shard, %error, "could not read history");
                    Err(match error {
                        StoreError::Unavailable(_) => Refusal::Unavailable.into(),
                        StoreError::Damaged(_) | StoreError::Refused(_) | StoreError::Trimmed { .. } => {
                            Failure::Internal
                        }
                    })
                }
            };
            connection.send(Frame::ToRouter { shard, message: ToRouter::Answer { request, result } });
        };
        self.held.push(Output::Task(task.boxed()));
        Ok(())
    }

    /// Tells a reader of a page of bids about those that history does not show as ended.
    pub(super) fn tell_stakes(&mut self, StakesWanted { user, auctions, reply }: StakesWanted) {
        let stakes = auctions.into_iter().map(|auction| self.engine.stake(&user, auction)).collect();
        let version = self.engine.entries(&user);
        self.held.push(Output::Task(async move { drop(reply.send((stakes, version))) }.boxed()));
    }
}
