//! The contracts of `Store` and `Coordinator`, run against every implementation.

/// Declares a test for each named function of `$suite`, which gets the subject that `$fixture` makes.
macro_rules! suite {
    ($suite:ident $attributes:tt $pattern:pat = $fixture:expr => $subject:ident; $($test:ident)*) => {
        $(suite!(@test $suite $test $attributes $pattern = $fixture => $subject);)*
    };
    (@test $suite:ident $test:ident [$(#[$attribute:meta])*] $pattern:pat = $fixture:expr => $subject:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $test() {
            let $pattern = $fixture.await;
            crate::$suite::$test(&$subject).await;
        }
    };
}

#[macro_use]
mod coordinator_suite;
#[macro_use]
mod store_suite;

mod cql_connections;
mod embedded;
mod history_suite;
mod local;
mod redis;
mod scylla;
