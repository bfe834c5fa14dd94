//! Why a call failed.

use std::time::Duration;

/// No message holds a request's path, query or headers.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is neither a host name nor an IP address")]
    Host(String),
    #[error("a URL must start with https:// or http://")]
    Url,
    #[error("a proxy's URL must start with http://, https:// or socks5://")]
    ProxyUrl,
    /// They could not be read, or a plugin gave none.
    #[error("{0}")]
    Credentials(String),
    #[error("the TLS settings are unusable: {0}")]
    Settings(#[from] rustls::Error),
    #[error("{0}")]
    Transport(String),
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("the answer is longer than {0} bytes")]
    TooLarge(usize),
}

impl Error {
    /// The innermost cause is the one that tells what to mend: "connection refused".
    pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
        std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
    }
}
