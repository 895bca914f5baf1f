//! The bearer of a valid token, and what they may do.

use outcry_api::{ApiError, Code, Role, field::UserId, request::NewBid};
use outcry_types::{AuctionId, BidRequest, Extras, Millis, Tag};

#[derive(Debug, Clone)]
pub struct Identity {
    pub user: String,
    pub role: Role,
    /// Only a bidder's, since nobody else needs one.
    pub tags: Box<[Tag]>,
    pub expires: Millis,
}

impl Identity {
    pub fn is_bidder(&self) -> bool {
        self.role == Role::Bidder
    }

    pub fn require(&self, role: Role) -> Result<(), ApiError> {
        if self.role >= role { Ok(()) } else { Err(Code::Forbidden.because(format!("This needs the {role} role"))) }
    }

    pub fn require_writer(&self) -> Result<(), ApiError> {
        if self.role == Role::Viewer { Err(Code::Forbidden.because("A viewer may only read")) } else { Ok(()) }
    }

    #[inline]
    pub fn act_for(&self, user: &str) -> Result<(), ApiError> {
        if self.is_bidder() && user != self.user {
            return Err(Code::Forbidden.because("A bidder may act only as themselves"));
        }
        Ok(())
    }

    /// Gives `send` the bid as a shard takes it, if the bearer may make it.
    #[inline]
    pub fn bid<E: Into<ApiError>>(
        &self,
        auction: AuctionId,
        bid: &NewBid<'_>,
        request_id: Option<&str>,
        send: impl FnOnce(BidRequest<'_>) -> Result<(), E>,
    ) -> Result<(), ApiError> {
        self.require_writer()?;
        let (user, offer, dedication) = (self.bidder(&bid.user_id)?, bid.offer(self.is_bidder()), bid.dedication());
        let has_extras = !self.tags.is_empty() || !dedication.is_empty();
        let extras = has_extras.then(|| Extras { tags: self.tags.to_vec(), dedication });
        send(BidRequest { auction, user, request_id, offer, extras: extras.as_ref() }).map_err(Into::into)
    }

    /// Whose bid it is, when the bid names `named`.
    #[inline]
    fn bidder<'a>(&'a self, named: &'a Option<UserId<'_>>) -> Result<&'a str, ApiError> {
        match named {
            Some(UserId(user)) => self.act_for(user).map(|()| &**user),
            None if self.is_bidder() => Ok(&self.user),
            None => Err(ApiError::invalid("userId", "is required with a service or admin token")),
        }
    }
}
