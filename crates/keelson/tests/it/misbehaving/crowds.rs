//! More connections than anyone needs.

use super::*;

#[tokio::test]
async fn ten_thousand_silent_connections_take_little() {
    // Fewer on a machine that allows fewer. Other tests need descriptors too.
    let allowed = rlimit::increase_nofile_limit(u64::MAX).unwrap() as usize;
    let backlog_allows_all = cfg!(target_os = "linux");
    let count = (allowed / 2).min(if backlog_allows_all { 10_000 } else { 100 });
    let gauged = Gauged::start().await;
    let mut crowd = Vec::new();
    for index in 0..count {
        crowd.push(soon(TcpStream::connect(gauged.server.endpoint.address)).await.unwrap());
        // The server accepts in order, so this keeps the crowd within the backlog.
        if index % 1000 == 999 {
            assert_serves(&gauged.server.endpoint).await;
        }
    }
    gauged.assert_well(128).await;
}

#[tokio::test]
async fn clients_cannot_take_the_last_file_descriptors() {
    let directory = tempfile::tempdir().unwrap();
    let tokens = directory.path().join("tokens.csv");
    std::fs::write(&tokens, "old,ann,1").unwrap();
    let flag = format!("--token-auth-file='{}'", tokens.display());
    let server = Process::up_with("ulimit -n 128", &flag, &directory.path().join("cluster"));
    let before = server.endpoint.connect(Protocol::Http2).await;
    let by_token = Endpoint { identity: None, ..server.endpoint.clone() }.connect(Protocol::Http1).await;
    // These count too, though HTTP has ended on them.
    let mut tunnels = Vec::new();
    for _ in 0..80 {
        tunnels.push(server.endpoint.websocket(&format!("{CONFIG_MAPS}?watch=1"), &[]).await);
    }
    let mut crowd = Vec::new();
    for _ in 0..150 {
        crowd.push(TcpStream::connect(server.endpoint.address).await.unwrap());
    }

    // Those who were there can write, and the server can still open a file.
    before.create(CONFIG_MAPS, &config_map("a", "")).await;
    std::fs::write(&tokens, "new,ann,1").unwrap();
    let reload = async {
        while by_token.get("/api").header("authorization", "Bearer new").send().await.code != 200 {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    // The crowd is sent away after 32 s.
    tokio::time::timeout(std::time::Duration::from_secs(30), reload).await.unwrap();
    drop(crowd);
    assert_serves(&server.endpoint).await;
}
