//! The HTTP server: TLS, routing, negotiation, discovery and OpenAPI.
//!
//! A request travels `listener` > `pipeline` > `route` > `verbs`, which reads its body with `input`,
//! calls the registry, and answers through `render` or `watch`.

mod api;
mod deadline;
mod discovery;
mod etag;
mod exchange;
mod gzip;
mod health;
mod input;
mod listener;
mod media;
mod openapi;
mod pipeline;
mod query;
mod render;
mod response;
mod route;
mod target;
mod tls;
mod verbs;
mod version;
mod warnings;
mod watch;

pub use api::{Api, Limits, Parts};
pub use health::Check;
pub use listener::Listener;
pub use tls::{Tls, TlsOptions, TlsVersion, public_key};
pub use version::VERSION;
