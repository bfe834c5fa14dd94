//! Too many streams, resets and control frames in HTTP/2.

use super::*;

const WINDOW: u32 = 65_535;
const WATCH: &str = "/api/v1/nodes?watch=1";

#[tokio::test]
async fn streams_past_the_limit_are_refused() {
    let cluster = Cluster::start(&["--http2-max-streams-per-connection=3"]).await;
    let mut client = Frames::open(&cluster.endpoint, WINDOW).await;
    for stream in streams(4) {
        assert!(client.send(&head(stream, "GET", WATCH, &[])).await);
    }
    let refusal = client.next_of(&[RESET]).await.unwrap();
    assert_eq!((refusal.stream, refusal.code()), (7, REFUSED));
    await_sample(&cluster, OPEN_WATCHES, 3.0).await;
}

/// `batch` streams are opened and reset at a time. Gives how many were, before the server hung up.
async fn reset_streams(endpoint: &Endpoint, count: usize, batch: usize) -> usize {
    let mut client = Frames::open(endpoint, WINDOW).await;
    let all: Vec<_> =
        streams(count).map(|id| [head(id, "GET", WATCH, &[]), reset(id, CANCEL)].concat()).collect();
    for (index, batch) in all.chunks(batch).enumerate() {
        let is_heard = client.send(&[batch.concat(), frame(PING, 0, 0, &[0; 8])].concat()).await
            && client.next_of(&[PING, GOAWAY]).await.is_some_and(|answer| answer.kind == PING);
        if !is_heard {
            return index * batch.len();
        }
    }
    count
}

#[tokio::test]
async fn a_flood_of_resets_leaves_nothing_behind() {
    let gauged = Gauged::start().await;
    // A controller that cancels all its work at once keeps its connection.
    assert_eq!(reset_streams(&gauged.server.endpoint, 400, 400).await, 400);
    reset_streams(&gauged.server.endpoint, 5000, 250).await;
    reset_streams(&gauged.server.endpoint, 20_000, 20_000).await;
    gauged.assert_well(128).await;
    let is_open = |line: &str| line.starts_with("apiserver_longrunning_requests{") && !line.ends_with(" 0");
    soon(async {
        while str::from_utf8(&gauged.admin.get("/metrics").send().await.body).unwrap().lines().any(is_open) {}
    })
    .await;
}

#[tokio::test]
async fn control_frames_whose_answers_are_not_read_do_not_pile_up() {
    let gauged = Gauged::start().await;
    for one in [frame(PING, 0, 0, &[0; 8]), frame(SETTINGS, 0, 0, &[])] {
        let mut client = Frames::open(&gauged.server.endpoint, WINDOW).await;
        // The server stops reading once it cannot answer.
        let flood = one.repeat(50_000);
        _ = tokio::time::timeout(std::time::Duration::from_secs(2), client.send(&flood)).await;
        gauged.assert_well(16).await;
    }
}

#[tokio::test]
async fn endless_empty_frames_end_the_connection() {
    let cluster = Cluster::start(&[]).await;
    for (first, repeated) in [
        (frame(HEADERS, 0, 1, &[]), frame(CONTINUATION, 0, 1, &[])),
        (head(1, "POST", CONFIG_MAPS, &[]), frame(DATA, 0, 1, &[])),
    ] {
        let mut client = Frames::open(&cluster.endpoint, WINDOW).await;
        client.send(&[first, repeated.repeat(200)].concat()).await;
        assert_eq!(client.next_of(&[GOAWAY]).await.map(|goaway| goaway.code()), Some(CALM_DOWN));
    }
}

#[tokio::test]
async fn a_stranger_is_answered_and_then_sent_away() {
    let cluster = Cluster::start(&["--http2-max-streams-per-connection=3"]).await;
    let stranger = Endpoint { identity: None, ..cluster.endpoint.clone() };
    for headers in [&[][..], &[("authorization", "Bearer wrong")]] {
        let mut client = Frames::open(&stranger, WINDOW).await;
        assert!(client.send(&head(1, "GET", "/livez", headers)).await);
        let mut heard =
            [client.next_of(&[DATA, GOAWAY]).await.unwrap(), client.next_of(&[DATA, GOAWAY]).await.unwrap()];
        heard.sort_by_key(|frame| frame.kind);
        assert_eq!((heard[0].kind, heard[1].kind, heard[1].code()), (DATA, GOAWAY, NO_ERROR));

        // One that takes no notice is served only what could have been under way.
        let mut served = 0;
        for stream in streams(100).skip(1) {
            if !client.send(&head(stream, "GET", "/livez", headers)).await
                || client.next_of(&[DATA]).await.is_none()
            {
                break;
            }
            served += 1;
        }
        assert!((3..20).contains(&served), "{served}");
    }
}

#[tokio::test]
async fn without_the_gate_a_stranger_may_stay() {
    let cluster = Cluster::start(&["--feature-gates=UnauthenticatedHTTP2DOSMitigation=false"]).await;
    let mut client = Frames::open(&Endpoint { identity: None, ..cluster.endpoint.clone() }, WINDOW).await;
    for stream in streams(3) {
        assert!(client.send(&head(stream, "GET", "/livez", &[])).await);
        assert_eq!(client.next_of(&[DATA, GOAWAY]).await.unwrap().kind, DATA);
    }
}
