//! Replays tests/cases, and expects the answers that stock gave. `CASES=PREFIX` picks some files.

use std::path::PathBuf;
use std::{env, fs};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use keelson_replay::{Connection, FLAGS, Server, answers_file, case_files, differences, own_flags};

use crate::harness::{Client, Cluster, Endpoint, Protocol};

#[tokio::test(flavor = "multi_thread")]
async fn answers_are_those_of_stock() {
    let files = case_files(&env::var("CASES").unwrap_or_default()).unwrap();
    let report: String = stream::iter(files).map(check).buffered(4).collect().await;
    assert!(report.is_empty(), "\n{report}");
}

/// Plays a file on a server of its own, and says what differs.
async fn check(file: PathBuf) -> String {
    let tokens = tempfile::NamedTempFile::new().unwrap();
    fs::write(&tokens, "secret,admin,1,system:masters").unwrap();
    let token_flag = format!("--token-auth-file={}", tokens.path().display());
    let own = own_flags(&file).unwrap();
    let flags = FLAGS.iter().copied().chain([token_flag.as_str()]).chain(own.iter().map(String::as_str));
    let cluster = Cluster::start(&flags.collect::<Vec<_>>()).await;
    let connection = Endpoint { identity: None, ..cluster.endpoint.clone() }.connect(Protocol::Http2).await;

    let answers = answers_file(&file);
    match (Server { connection, token: "secret".into(), lags: false }).play(&file).await {
        Ok(played) => match differences(&fs::read_to_string(&answers).unwrap_or_default(), &played) {
            report if report.is_empty() => report,
            report => format!("{}\n{report}", answers.display()),
        },
        Err(error) => format!("{error:#}\n"),
    }
}

impl Connection for Client {
    async fn exchange(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let mut call = self.request(head.method.as_str(), &head.uri.to_string()).body(body);
        for (name, value) in &head.headers {
            call = call.header(name.as_str(), value.to_str()?);
        }
        let answer = call.try_send().await?;
        let mut response = Response::builder().status(answer.code).body(answer.body)?;
        *response.headers_mut() = answer.headers;
        Ok(response)
    }
}
