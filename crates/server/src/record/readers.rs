//! All who read the record of a request, one line each.

use super::{Record, slow, traffic};

/// The request is over. This runs on its task, or in a `Drop`: a reader must be quick, and cannot wait.
pub(super) fn ended(record: &Record) {
    if let Some(trail) = &record.audit {
        trail.end(record);
    }
    let times = record.timeline.read();
    if let Some(tracer) = &record.connection.api.tracer {
        tracer.end(record, &times);
    }
    slow::log(record, &times);
    record.connection.api.meters.end(record, &times);
    traffic::ended(record, &times);
    // No query: that of an exec or of a proxied request may hold a secret.
    tracing::debug!(
        // Owners know this line from stock, where `--vmodule=httplog=3` turns it on.
        target: "keelson_server::httplog",
        from = %record.connection.remote,
        code = record.code.map(|code| code.as_u16()),
        bytes = record.bytes_sent,
        took = ?times.total(),
        "{} {:?}", record.method, record.uri.path()
    );
}
