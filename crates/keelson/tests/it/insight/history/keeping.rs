//! Where the history is kept and for how long: restarts, kills, expiry, and a folder that fails.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use keelson::{Config, LocalCluster, TestServer};

use super::{config_map_named, on_disk, page, set_text, stop, story, tell};
use crate::auth::eventually;
use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Process, Protocol, config_map, text};
use crate::insight::rights::{ask, items, run};

fn files(directory: &Path) -> Vec<fs::DirEntry> {
    fs::read_dir(directory.join("history")).unwrap().map(Result::unwrap).collect()
}

fn noise(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

#[tokio::test]
async fn a_restart_loses_nothing_and_a_time_without_history_is_a_gap() {
    let cluster = on_disk(tempfile::tempdir().unwrap(), &[]).await;
    for name in ["a", "still"] {
        cluster.admin.create(CONFIG_MAPS, &config_map(name, "0")).await;
    }
    let cluster = on_disk(stop(cluster).await, &[]).await;
    set_text(&cluster.admin, "a", "1").await;
    let expected = ["created a", "updated a data.text 0>1", "gap", "updated a data.text 2>3"];
    assert_eq!(story(&page(&cluster, "history?name=a").await), expected[..2]);

    let cluster = on_disk(stop(cluster).await, &["--history=0"]).await;
    let unseen = set_text(&cluster.admin, "a", "2").await;
    let (code, printed, complaint) = run(&cluster, "history cm/a").await;
    assert_eq!((code, printed.as_str(), complaint.lines().count()), (1, "", 1));
    assert!(complaint.contains("keeps no history; start it with --history"), "{complaint}");

    let cluster = on_disk(stop(cluster).await, &[]).await;
    assert_eq!(story(&page(&cluster, &config_map_named("a")).await), expected[..3]);
    set_text(&cluster.admin, "a", "3").await;
    assert_eq!(story(&page(&cluster, &config_map_named("a")).await), expected);
    assert_eq!(story(&page(&cluster, &config_map_named("still")).await), ["created still"]);
    let version = format!("{}&revision={}", config_map_named("a"), text(&unseen, "metadata.resourceVersion"));
    assert_eq!(text(&page(&cluster, &version).await, "data.text"), "2");

    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&cluster.directory.path().join("history")), 0o700);
    assert_eq!(
        files(cluster.directory.path()).iter().map(|it| mode(&it.path())).collect::<Vec<_>>(),
        [0o600]
    );
}

#[tokio::test]
async fn a_kill_that_tears_the_last_block_leaves_a_gap_and_no_false_diff() {
    let (directory, question) = (tempfile::tempdir().unwrap(), format!("/keelson/{}", config_map_named("a")));
    let process = Process::up_with("true", "--controllers=", directory.path());
    let client = process.endpoint.connect(Protocol::Http2).await;
    client.create(CONFIG_MAPS, &config_map("a", "0")).await;
    client.get(&question).send().await.expect(200);
    let file = files(directory.path()).remove(0).path();
    let sound = file.metadata().unwrap().len();
    set_text(&client, "a", "1").await;
    assert_eq!(story(&client.get(&question).send().await.json()).len(), 2);
    drop(process);
    fs::File::options().write(true).open(&file).unwrap().set_len(sound + 30).unwrap();

    let process = Process::up_with("true", "--controllers=", directory.path());
    let client = process.endpoint.connect(Protocol::Http2).await;
    set_text(&client, "a", "2").await;
    let history = client.get(&question).send().await.json();
    assert_eq!(story(&history), ["created a", "gap", "updated a data.text 1>2"]);
    assert!(text(&items(&history, "items")[1], "reason").contains("killed"));
}

#[tokio::test]
async fn the_oldest_changes_make_room() {
    let cluster = on_disk(tempfile::tempdir().unwrap(), &["--history-size=1Mi"]).await;
    let start = text(&page(&cluster, "history").await, "latest").to_owned();
    for number in 0..40 {
        cluster.admin.create(CONFIG_MAPS, &config_map(&format!("c{number}"), &noise(50_000))).await;
    }
    let kept = story(&page(&cluster, "history?namespace=default").await);
    assert!((12..=20).contains(&kept.len()), "{kept:?}");
    assert_eq!(kept, (40 - kept.len()..40).map(|number| format!("created c{number}")).collect::<Vec<_>>());
    let size: u64 = files(cluster.directory.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(size <= 1 << 20, "{size}");

    let mut late = cluster.admin.get(&format!("/keelson/history?watch=1&after={start}")).lines().await;
    assert_eq!([tell(&late.next().await.unwrap()), tell(&late.next().await.unwrap())], ["gap", &kept[0]]);
}

#[tokio::test]
async fn old_changes_leave_the_answers_and_the_disk_of_an_idle_server() {
    let cluster = on_disk(tempfile::tempdir().unwrap(), &["--history=1s"]).await;
    let created = cluster.admin.create(CONFIG_MAPS, &config_map("a", "0")).await;
    page(&cluster, "history").await;
    eventually(async || files(cluster.directory.path()).is_empty()).await;
    assert_eq!(story(&page(&cluster, "history").await), [""; 0]);
    let version =
        format!("{}&revision={}", config_map_named("a"), text(&created, "metadata.resourceVersion"));
    ask(&cluster, "", &version).await.expect(404);
}

#[tokio::test]
async fn writes_go_on_while_the_history_cannot_be_written_and_it_says_so() {
    let cluster = on_disk(tempfile::tempdir().unwrap(), &["--history-size=1Mi"]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "0")).await;
    // It fills the file, so that the next change needs a new one.
    cluster.admin.create(CONFIG_MAPS, &config_map("large", &noise(200_000))).await;
    page(&cluster, "history").await;
    let (folder, away) = (cluster.directory.path().join("history"), cluster.directory.path().join("away"));
    fs::rename(&folder, &away).unwrap();
    set_text(&cluster.admin, "a", "1").await;
    assert!(text(&page(&cluster, "history").await, "stalled").contains("could not be written"));

    fs::rename(&away, &folder).unwrap();
    set_text(&cluster.admin, "a", "2").await;
    let history = page(&cluster, &config_map_named("a")).await;
    assert_eq!(story(&history), ["created a", "gap", "updated a data.text 1>2"]);
    assert_eq!(history.get("stalled"), None);
}

#[tokio::test]
async fn a_test_server_keeps_one_only_if_asked() {
    let with_history = TestServer::builder().history(Duration::from_secs(600));
    for (builder, code) in [(TestServer::builder(), 404), (with_history, 200)] {
        let server = builder.start().unwrap();
        let client =
            Endpoint::from_kubeconfig(server.kubeconfig_path().unwrap()).connect(Protocol::Http2).await;
        client.create(CONFIG_MAPS, &config_map("a", "0")).await;
        let answer = client.get("/keelson/history?name=a").send().await.expect(code);
        assert_eq!(story(&answer.json()).len(), usize::from(code == 200));
    }
}

#[tokio::test]
async fn mistakes_in_the_flags_stop_the_start() {
    let shared = tempfile::tempdir().unwrap();
    let folder = format!("--history-dir={}", shared.path().display());
    let _holder = Cluster::start(&[&folder]).await;
    for (flags, expected) in [
        (vec!["--history=1"], "give a duration"),
        (vec!["--history-size=100"], "at least 1Mi"),
        (vec!["--history-size=-1Gi"], "at least 1Mi"),
        (vec!["--history=0", "--history-size=1Gi"], "none is kept"),
        (vec![&folder], "in use by another keelson"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let start = async || {
            LocalCluster::start(&directory, Config::from_flags(flags.iter().chain(&["--secure-port=0"]))?)
                .await
        };
        let error = start().await.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
