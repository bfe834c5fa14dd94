//! Clients that send slowly, or read nothing.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;

use super::*;

#[tokio::test]
async fn slow_headers_hold_up_nobody_and_may_still_finish() {
    let gauged = Gauged::start().await;
    let mut slow = Vec::new();
    for _ in 0..100 {
        slow.push(having_sent(&gauged.server.endpoint, "GET /livez HTTP/1.0\r\nX-Slow: ").await);
    }
    gauged.assert_well(32).await;
    for mut stream in slow {
        stream.write_all(b"a\r\n\r\n").await.unwrap();
        stream.flush().await.unwrap();
        assert!(rest_of(stream).await.starts_with("HTTP/1.0 200"));
    }
}

#[tokio::test]
#[ignore = "it waits for 32 s"]
async fn a_handshake_or_a_head_that_never_ends_is_cut_off() {
    let cluster = Cluster::start(&[]).await;
    let silent = TcpStream::connect(cluster.endpoint.address).await.unwrap();
    let mut http1 = having_sent(&cluster.endpoint, "GET /livez HTTP/1.1\r\nX-Slow: ").await;
    let mut http2 = Frames::open(&cluster.endpoint, 0).await;
    assert!(http2.send(&frame(HEADERS, 0, 1, &[])).await);
    // A byte now and then buys no time.
    soon(async {
        while http1.write_all(b"a").await.is_ok() && http1.flush().await.is_ok() {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    })
    .await;
    assert!(http2.next_of(&[HEADERS]).await.is_none());
    assert_eq!(rest_of(silent).await, "");
}

#[tokio::test]
async fn a_body_may_come_a_byte_at_a_time() {
    let cluster = Cluster::start(&[]).await;
    let head =
        format!("POST {CONFIG_MAPS} HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n");
    let mut stream = having_sent(&cluster.endpoint, &head).await;
    assert_serves(&cluster.endpoint).await;
    for letter in config_map("a", "b").to_string().chars() {
        stream.write_all(format!("1\r\n{letter}\r\n").as_bytes()).await.unwrap();
        stream.flush().await.unwrap();
    }
    stream.write_all(b"0\r\n\r\n").await.unwrap();
    stream.flush().await.unwrap();
    assert!(rest_of(stream).await.starts_with("HTTP/1.1 201"));
}

#[tokio::test]
async fn the_pieces_of_a_body_do_not_keep_the_buffers_that_they_came_in() {
    let buffers: Vec<_> = (0..100).map(|byte| Bytes::from(vec![byte; 8192])).collect();
    let pieces = stream::iter(0..buffers.len()).map(|index| {
        assert!(index < 2 || buffers[..index].iter().all(Bytes::is_unique));
        Ok(hyper::body::Frame::data(buffers[index].slice(..1)))
    });
    let body = keelson_client::read_body(StreamBody::new(pieces), 100).await.unwrap();
    assert_eq!(body, Vec::from_iter(0..100));
}

#[tokio::test]
async fn watchers_that_never_read_hold_little_and_delay_no_other() {
    const WATCHERS: usize = 100;
    let gauged = Gauged::start().await;
    let first = gauged.admin.create(CONFIG_MAPS, &config_map("a", "")).await;
    let watch = format!("{CONFIG_MAPS}?watch=1&resourceVersion={}", text(&first, "metadata.resourceVersion"));
    let mut deaf = Frames::open(&gauged.server.endpoint, 0).await;
    for stream in streams(WATCHERS) {
        assert!(deaf.send(&head(stream, "GET", &watch, &[])).await);
        deaf.next_of(&[HEADERS]).await.unwrap();
    }
    let mut events = gauged.admin.get(&watch).lines().await;
    // Queued for each of them, these would take 400 MB.
    for round in 0..200 {
        let content = format!("{round:20000}");
        let call = gauged.admin.request("PUT", &format!("{CONFIG_MAPS}/a"));
        call.body(config_map("a", &content).to_string()).send().await.expect(200);
        assert!(text(&events.next().await.unwrap(), "object.data.text") == content);
    }
    gauged.assert_well(100).await;
}

#[tokio::test]
async fn an_answer_that_is_not_read_loses_its_stream_and_no_other() {
    let cluster = Cluster::start(&["--request-timeout=1s"]).await;
    let mut deaf = Frames::open(&cluster.endpoint, 0).await;
    let quiet = "/api/v1/nodes?watch=1";
    for (stream, path) in
        [(1, quiet), (3, "/api/v1/namespaces?watch=1"), (5, "/api/v1/namespaces"), (7, "/version")]
    {
        assert!(deaf.send(&head(stream, "GET", path, &[])).await);
    }
    let mut cut = Vec::new();
    for _ in 0..3 {
        let reset = deaf.next_of(&[RESET, GOAWAY]).await.unwrap();
        cut.push((reset.stream, reset.code()));
    }
    cut.sort();
    assert_eq!(cut, [(3, CANCEL), (5, CANCEL), (7, CANCEL)]);
    await_sample(&cluster, OPEN_WATCHES, 1.0).await;
}

#[tokio::test]
async fn a_large_error_that_is_hardly_read_loses_its_stream() {
    let cluster = Cluster::start(&["--request-timeout=2s"]).await;
    // With any window at all, h2 is handed the first chunk.
    let mut deaf = Frames::open(&cluster.endpoint, 1).await;
    let body = format!(r#"{{"metadata":{{"name":"a","labels":{{"a":"{}"}}}}}}"#, "<".repeat(60_000));
    assert!(deaf.send(&head(1, "POST", CONFIG_MAPS, &[("content-type", "application/json")])).await);
    for part in body.as_bytes().chunks(16_384) {
        assert!(deaf.send(&frame(DATA, 0, 1, part)).await);
    }
    assert!(deaf.send(&frame(DATA, END_STREAM, 1, &[])).await);
    deaf.next_of(&[HEADERS]).await.unwrap();
    let reset = deaf.next_of(&[RESET, GOAWAY]).await.unwrap();
    assert_eq!((reset.kind, reset.stream), (RESET, 1));
}

#[tokio::test]
async fn a_watcher_that_lets_its_socket_fill_loses_its_connection() {
    let cluster = Cluster::start(&["--request-timeout=1s"]).await;
    let watch = format!("GET {CONFIG_MAPS}?watch=1 HTTP/1.1\r\nAccept: {}\r\n\r\n", crate::harness::PROTOBUF);
    let _deaf = having_sent(&cluster.endpoint, &watch).await;
    await_sample(&cluster, OPEN_WATCHES, 1.0).await;
    // Well over what the kernel's buffers and the server's take in.
    let body = Bytes::from(format!(
        r#"{{"metadata":{{"generateName":"a"}},"data":{{"a":"{}"}}}}"#,
        "x".repeat(100_000)
    ));
    for _ in 0..120 {
        let call = cluster.admin.request("POST", CONFIG_MAPS).header("accept", crate::harness::PROTOBUF);
        _ = call.body(body.clone()).try_send().await;
    }
    await_sample(&cluster, OPEN_WATCHES, 0.0).await;
}
