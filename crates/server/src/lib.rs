//! The HTTP server: TLS, routing, negotiation, discovery and OpenAPI.
//!
//! A request travels `listener` > `pipeline` > `route` > `verbs`, which reads its body with `input`,
//! calls the registry, and answers through `render` or `watch`. What a kubelet, a Pod or an
//! aggregated server must answer goes to `proxy` instead.

mod activity;
mod ambiguity;
mod api;
mod audit;
mod backup;
mod batch;
mod browsers;
mod connection;
mod deadline;
mod discovery;
mod drain;
mod etag;
mod exchange;
mod faults;
mod flow;
mod gzip;
mod health;
mod input;
mod insight;
mod issuer;
mod lingering;
mod listener;
mod log_files;
mod media;
mod metrics;
mod openapi;
mod overlay;
mod pipeline;
mod proxy;
mod query;
mod record;
mod render;
mod response;
mod revocable;
mod route;
mod serving;
mod stall;
mod target;
mod tls;
mod trace;
mod upgrade;
mod verbosity;
mod verbs;
mod version;
mod warnings;
mod watch;
mod websocket;

pub use api::{Api, Limits, Parts};
pub use audit::{AuditConfig, AuditDelivery, AuditFormat, AuditMode, Auditor};
pub use backup::BACKUP_PATH;
pub use browsers::BrowserPolicy;
pub use faults::{Fault, Faults, InjectedFault, InvalidFault};
pub use health::{Check, KMS_CHECK};
pub use insight::{Answer, Insight, OWN_PREFIX, Question, VERSION_HEADER};
pub use listener::{Listener, serve_pipe};
pub use metrics::Scraping;
pub use proxy::Backends;
pub use record::Traffic;
pub use serving::Serving;
pub use tls::{NamedIdentity, Suite, Tls, TlsOptions, TlsVersion};
pub use trace::Tracer;
pub use version::git_version;
