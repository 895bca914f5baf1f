//! The bearer of a valid token, and what they may do.

use outcry_api::{ApiError, Code, Role, field::UserId};
use outcry_types::Millis;

#[derive(Debug, Clone)]
pub struct Identity {
    pub user: String,
    pub role: Role,
    pub expires: Millis,
}

impl Identity {
    pub fn is_bidder(&self) -> bool {
        self.role == Role::Bidder
    }

    pub fn require(&self, role: Role) -> Result<(), ApiError> {
        if self.role >= role { Ok(()) } else { Err(Code::Forbidden.because(format!("This needs the {role} role"))) }
    }

    #[inline]
    pub fn act_for(&self, user: &str) -> Result<(), ApiError> {
        if self.is_bidder() && user != self.user {
            return Err(Code::Forbidden.because("A bidder may act only as themselves"));
        }
        Ok(())
    }

    /// Whose bid it is, when the bid names `named`.
    #[inline]
    pub fn bidder<'a>(&'a self, named: &'a Option<UserId<'_>>) -> Result<&'a str, ApiError> {
        match named {
            Some(UserId(user)) => self.act_for(user).map(|()| &**user),
            None if self.is_bidder() => Ok(&self.user),
            None => Err(ApiError::invalid("userId", "is required with a service or admin token")),
        }
    }
}
