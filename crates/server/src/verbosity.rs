//! `PUT /debug/flags/v`: changes how much a running server logs.

use http::{Method, StatusCode};
use hyper::body::Incoming;
use keelson_object::Status;

use crate::exchange::no_such_path;
use crate::response::{self, Response};
use crate::{Api, input};

pub(crate) const PATH: &str = "/debug/flags/v";

pub(crate) async fn respond(
    api: &Api,
    method: &Method,
    body: Option<&mut Incoming>,
) -> Result<Response, Status> {
    let set =
        api.serving.set_verbosity.filter(|_| api.limits.has_debug_endpoints).ok_or_else(no_such_path)?;
    let Some(body) = body.filter(|_| method == Method::PUT) else {
        return Ok(response::text(StatusCode::NOT_ACCEPTABLE, "unsupported http method\n"));
    };
    let body = input::read(body).await?;
    let Ok(level) = String::from_utf8_lossy(&body).trim().parse() else {
        return Ok(response::text(StatusCode::BAD_REQUEST, "the body must be a level, such as 3\n"));
    };
    set(level);
    tracing::info!(verbosity = level, "-v has been changed");
    Ok(response::text(StatusCode::OK, format!("successfully set klog.logging.verbosity to {level}\n")))
}
