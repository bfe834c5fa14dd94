//! What the API says of a change: its author, its diff, and what admission did. Pages and streams.

use keelson_object::{Value, json, value};

use super::{
    DEPLOYMENT, DEPLOYMENTS, WEB, add_webhook, config_map_named, delete, merge, page, patch_next, set_text,
    story, tell,
};
use crate::harness::{CONFIG_MAPS, Cluster, config_map, text};
use crate::insight::rights::{allow, ask, assert_lacks, create_namespaces, items, parse};

#[tokio::test]
async fn two_controllers_that_fight_over_a_field_are_both_found() {
    let cluster = Cluster::start(&[]).await;
    cluster.admin.create(DEPLOYMENTS, &parse(DEPLOYMENT)).await;
    allow(&cluster, "gitops", "default/gitops", "patch apps deployments").await;
    allow(&cluster, "scaler", "default/scaler", "patch apps deployments/scale").await;
    for (user, part, replicas) in [("gitops", "", 2), ("scaler", "/scale", 5)].repeat(2) {
        let call = cluster.admin.request("PATCH", &format!("{DEPLOYMENTS}/web{part}"));
        let call =
            call.header("impersonate-user", user).header("user-agent", &format!("{user}-operator/1.0"));
        let patch = json::to_vec(&value!({"spec": {"replicas": replicas}}));
        call.header("content-type", "application/merge-patch+json").body(patch).send().await.expect(200);
    }

    let history = page(&cluster, WEB).await;
    let fight = ["1>2", "2>5", "5>2", "2>5"].map(|change| format!("updated web spec.replicas {change}"));
    assert_eq!(story(&history)[1..], fight);
    let author = |item: &Value| {
        ["user", "impersonator", "client", "manager", "subresource"].map(|it| text(item, it)).join(" ")
    };
    let authors: Vec<_> = items(&history, "items")[..4].iter().map(author).collect();
    let expected = [
        "scaler admin scaler-operator/1.0 scaler-operator scale",
        "gitops admin gitops-operator/1.0 gitops-operator ",
    ];
    assert_eq!(authors, expected.repeat(2));
    assert_lacks(&history, &["managedFields", "resourceVersion", "generation"]);
    assert_eq!(story(&page(&cluster, "history?user=scaler").await), [fight[1].as_str(); 2]);
}

#[tokio::test]
async fn an_object_that_is_deleted_and_made_again_has_both_lives() {
    let cluster = Cluster::start(&[]).await;
    let first = cluster.admin.create(CONFIG_MAPS, &config_map("a", "one")).await;
    let updated = set_text(&cluster.admin, "a", "two").await;
    set_text(&cluster.admin, "a", "two").await;
    set_text(&cluster.admin, "a?dryRun=All", "dry").await;
    delete(&cluster.admin, &format!("{CONFIG_MAPS}/a")).await;
    let second = cluster.admin.create(CONFIG_MAPS, &config_map("a", "three")).await;

    let history = page(&cluster, &config_map_named("a")).await;
    assert_eq!(story(&history), ["created a", "updated a data.text one>two", "deleted a", "created a"]);
    let [again, deletion, update, _] = items(&history, "items") else { panic!() };
    assert_eq!(
        [text(deletion, "uid"), text(again, "uid")],
        [&first, &second].map(|it| text(it, "metadata.uid"))
    );
    assert_eq!(text(update, "revision"), text(&updated, "metadata.resourceVersion"));
    assert_eq!([text(deletion, "user"), text(deletion, "kind")], ["admin", "ConfigMap"]);
    assert_eq!(again.get("changes"), Some(&parse("[{path: data.text, after: three}]")));
    for (item, expected) in [(again, "three"), (deletion, "two"), (update, "two")] {
        let version =
            page(&cluster, &format!("{}&revision={}", config_map_named("a"), text(item, "revision"))).await;
        assert_eq!(text(&version, "data.text"), expected);
    }
    ask(&cluster, "", &format!("{}&revision=1", config_map_named("a"))).await.expect(404);
}

#[tokio::test]
async fn plugins_and_webhooks_are_named_with_what_they_changed() {
    let cluster = Cluster::start(&[]).await;
    let (pods, mut mock) = ("/api/v1/namespaces/default/pods", add_webhook(&cluster, "pods").await);
    cluster
        .admin
        .create("/api/v1/namespaces/default/serviceaccounts", &parse("{metadata: {name: default}}"))
        .await;
    let pod = parse("{metadata: {name: a}, spec: {containers: [{name: app, image: v0}]}}");
    let label = "[{op: add, path: /metadata/labels, value: {a.example/b: c}}]";
    tokio::join!(cluster.admin.create(pods, &pod), patch_next(&mut mock, label));
    let (path, pin) = (format!("{pods}/a"), "[{op: replace, path: /spec/containers/0/image, value: pinned}]");
    tokio::join!(merge(&cluster.admin, &path, "{metadata: {labels: {own: x}}}"), patch_next(&mut mock, pin));
    tokio::join!(merge(&cluster.admin, &path, "{metadata: {labels: {own: z}}}"), patch_next(&mut mock, pin));

    let history = page(&cluster, "history?resource=pods").await;
    let [untouched, update, creation] = items(&history, "items") else { panic!("{history}") };
    let paths = |field, name| {
        let mark = items(creation, "admission").iter().find(|mark| text(mark, field) == name).unwrap();
        items(mark, "paths").iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(paths("plugin", "DefaultTolerationSeconds"), "spec.tolerations");
    assert_eq!(paths("webhook", "edit.example.com"), r#"metadata.labels["a.example/b"]"#);
    assert_eq!(
        paths("plugin", "ServiceAccount"),
        "spec.containers[name=app].volumeMounts spec.serviceAccount spec.serviceAccountName spec.volumes"
    );
    let changes = "[{path: metadata.labels.own, after: x},
        {path: 'spec.containers[name=app].image', before: v0, after: pinned, by: [edit.example.com]}]";
    assert_eq!(update.get("changes"), Some(&parse(changes)));
    assert_eq!(text(&items(update, "admission")[0], "configuration"), "edits");
    assert_eq!(untouched.get("admission"), None);
}

#[tokio::test]
async fn text_gets_a_diff_of_lines_and_large_changes_are_clipped() {
    let cluster = Cluster::start(&[]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "1\n2\n3\n4\n5\n6\n7\n")).await;
    merge(&cluster.admin, &format!("{CONFIG_MAPS}/a"), r#"{data: {text: "1\n2\n3\nfour\n5\n6\n7\n"}}"#).await;
    let history = page(&cluster, &config_map_named("a")).await;
    let lines =
        parse("[{path: data.text, lines: ['@@ -2,5 +2,5 @@', ' 2', ' 3', '-4', '+four', ' 5', ' 6']}]");
    assert_eq!(items(&history, "items")[0].get("changes"), Some(&lines));

    merge(&cluster.admin, &format!("{CONFIG_MAPS}/a"), r#"{data: {text: "1\n2\n3\nfour\n5\n6\n7"}}"#).await;
    let history = page(&cluster, &config_map_named("a")).await.to_string();
    assert!(history.contains(r#""-7","+7","\\ No newline"#), "{history}");

    let keys: keelson_object::Map = (0..5000).map(|number| (format!("key-{number}"), "x")).collect();
    cluster.admin.create(CONFIG_MAPS, &value!({"metadata": {"name": "wide"}, "data": keys})).await;
    let large = cluster.admin.create(CONFIG_MAPS, &config_map("large", &"x".repeat(900_000))).await;
    let history = page(&cluster, "history?limit=2").await;
    let [long, wide] = items(&history, "items") else { panic!() };
    assert_eq!(
        (text(&items(long, "changes")[0], "after"), items(wide, "changes").len()),
        ("(900002 bytes)", 500)
    );
    assert_eq!([long.get("clipped"), wide.get("clipped")], [Some(&Value::Bool(true)); 2]);
    let version =
        page(&cluster, &format!("{}&revision={}", config_map_named("large"), text(long, "revision"))).await;
    assert!(version.get("data") == large.get("data"));
}

#[tokio::test]
async fn leases_and_events_are_left_out_and_the_servers_own_writes_are_not() {
    let cluster = Cluster::start(&[]).await;
    let named = parse("{metadata: {name: a}, involvedObject: {namespace: default}}");
    cluster.admin.create("/apis/coordination.k8s.io/v1/namespaces/default/leases", &named).await;
    cluster.admin.create("/api/v1/namespaces/default/events", &named).await;
    assert_eq!(story(&page(&cluster, "history?name=a").await), [""; 0]);

    let service = parse("{metadata: {name: a}, spec: {type: NodePort, ports: [{port: 80}]}}");
    cluster.admin.create("/api/v1/namespaces/default/services", &service).await;
    let history = page(&cluster, "history?limit=2").await;
    let authors = items(&history, "items").iter().map(|it| [text(it, "resource"), text(it, "user")]);
    assert_eq!(authors.collect::<Vec<_>>(), [["services", "admin"], ["ipaddresses", "system:apiserver"]]);
}

#[tokio::test]
async fn pages_and_filters_miss_nothing_and_repeat_nothing() {
    // So small that the changes take several files.
    let cluster = Cluster::start(&["--history-size=2Mi"]).await;
    create_namespaces(&cluster, &["shop"]).await;
    for number in 0..25 {
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(30_000).collect();
        cluster
            .admin
            .create("/api/v1/namespaces/shop/configmaps", &config_map(&format!("c{number}"), &noise))
            .await;
        cluster.admin.create(CONFIG_MAPS, &config_map(&format!("c{number}"), "")).await;
    }
    let (mut seen, mut before) = (Vec::new(), String::new());
    for _ in 0..4 {
        let page =
            page(&cluster, &format!("history?namespace=shop&resource=configmaps&limit=7&before={before}"))
                .await;
        seen.splice(..0, story(&page));
        before = text(&page, "continue").into();
    }
    assert_eq!(seen, (0..25).map(|number| format!("created c{number}")).collect::<Vec<_>>());
    assert_eq!(before, "");
    for (filter, count) in
        [("name=c3", 2), ("name=c3&group=core", 2), ("name=c3&group=apps", 0), ("name=c3&user=x", 0)]
    {
        assert_eq!(story(&page(&cluster, &format!("history?{filter}")).await).len(), count, "{filter}");
    }
    for question in [
        "history?limit=0",
        "history?limit=1001",
        "history?before=-1",
        "history?watch=1&after=x",
        "history?revision=1",
        "history/object?resource=pods",
        "history/object?resource=events&name=a",
        "history?group=coordination.k8s.io&resource=leases",
    ] {
        ask(&cluster, "", question).await.expect(400);
    }
    for before in [0, 1] {
        assert_eq!(story(&page(&cluster, &format!("history?before={before}")).await), [""; 0]);
    }
}

#[tokio::test]
async fn a_stream_takes_up_where_a_page_ends() {
    let cluster = Cluster::start(&[]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "0")).await;
    let latest = text(&page(&cluster, "history").await, "latest").to_owned();
    set_text(&cluster.admin, "a", "1").await;
    let follow = async |after: &str| {
        cluster
            .admin
            .get(&format!("/keelson/history?resource=configmaps&watch=1&after={after}"))
            .lines()
            .await
    };
    let (mut resumed, mut fresh) = (follow(&latest).await, follow("").await);
    create_namespaces(&cluster, &["other"]).await;
    set_text(&cluster.admin, "a", "2").await;

    let first = resumed.next().await.unwrap();
    assert_eq!(tell(&first), "updated a data.text 0>1");
    for stream in [&mut resumed, &mut fresh, &mut follow(text(&first, "id")).await] {
        assert_eq!(tell(&stream.next().await.unwrap()), "updated a data.text 1>2");
    }
    let (_, end) = tokio::join!(cluster.local.shutdown(), fresh.next());
    assert_eq!(end, None);
}

#[tokio::test]
async fn a_bookmark_follows_all_that_came_before_it_and_leads_to_the_rest() {
    let cluster = Cluster::start(&[]).await;
    let follow = async |after: &str| {
        let path = format!("/keelson/history?name=a&watch=1&bookmarks=1&after={after}");
        cluster.admin.get(&path).lines().await
    };
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "0")).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("b", "0")).await;
    let unwanted = text(&items(&page(&cluster, "history?name=b").await, "items")[0], "id").to_owned();
    let mut stream = follow("0").await;
    assert_eq!(tell(&stream.next().await.unwrap()), "created a");
    let bookmark = stream.next().await.unwrap();
    assert!(tell(&bookmark) == "bookmark" && *text(&bookmark, "id") > *unwanted, "{bookmark}");
    set_text(&cluster.admin, "a", "1").await;
    assert_eq!(tell(&follow(text(&bookmark, "id")).await.next().await.unwrap()), "updated a data.text 0>1");
}

#[tokio::test]
async fn one_user_cannot_take_all_the_streams() {
    let (cluster, mut streams) = (Cluster::start(&[]).await, Vec::new());
    let follow = |user| cluster.admin.get("/keelson/history?watch=1").header("impersonate-user", user);
    for user in ["ann"; 32].into_iter().chain(["bob"]) {
        streams.push(follow(user).lines().await);
    }
    follow("ann").send().await.expect(429);
}

#[tokio::test]
async fn a_binding_and_an_eviction_are_named() {
    let cluster = Cluster::start(&["--disable-admission-plugins=ServiceAccount"]).await;
    let pods = "/api/v1/namespaces/default/pods";
    cluster
        .admin
        .create(pods, &parse("{metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}"))
        .await;
    cluster
        .admin
        .create(&format!("{pods}/a/binding"), &parse("{metadata: {name: a}, target: {name: node}}"))
        .await;
    cluster.admin.create(&format!("{pods}/a/eviction"), &parse("{metadata: {name: a}}")).await;
    let page = page(&cluster, "history?resource=pods").await;
    let mut ways: Vec<_> = items(&page, "items").iter().map(|item| text(item, "subresource")).collect();
    ways.dedup();
    assert_eq!(ways, ["eviction", "binding", ""]);
}
