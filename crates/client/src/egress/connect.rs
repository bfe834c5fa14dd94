//! A tunnel by HTTP's `CONNECT`.

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, StatusCode};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;

use crate::dial::{Failure, Socket};

pub(super) async fn tunnel(
    proxy: Box<dyn Socket>,
    address: &str,
    credential: Option<HeaderValue>,
) -> Result<Box<dyn Socket>, Failure> {
    let (mut requests, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(proxy)).await?;
    tokio::spawn(connection.with_upgrades());
    let mut request = Request::connect(address).header(HOST, address).body(Empty::<Bytes>::new())?;
    request.headers_mut().extend(credential.map(|credential| (PROXY_AUTHORIZATION, credential)));
    let answer = requests.send_request(request).await?;
    if answer.status() != StatusCode::OK {
        return Err(format!("it answered {}", answer.status()).into());
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(answer).await?)))
}
