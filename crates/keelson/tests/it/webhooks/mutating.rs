//! Patches, and the second round that they cause.

use super::*;

const PODS: &str = "rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]";

#[tokio::test]
async fn a_change_is_put_to_the_plugins_and_to_the_webhooks_that_missed_it() {
    let (site, mut mock) = Site::start(&[]).await;
    site.send("POST", "/api/v1/namespaces/default/serviceaccounts", "{metadata: {name: default}}")
        .await
        .expect(201);
    let again = format!("{PODS}, reinvocationPolicy: IfNeeded");
    site.configure(MUTATING, &[("once", PODS), ("before", &again), ("injector", &again)]).await;

    let sidecar = patching("[{op: add, path: /spec/containers/-, value: {name: side, image: s}}]");
    let label = patching("[{op: add, path: /metadata/labels, value: {a: b}}]");
    let unknown = patching("[{op: add, path: /unknown, value: 1}]");
    for (script, mounts) in [
        (&[("once", ""), ("before", ""), ("injector", &*unknown)][..], 1),
        // No plugin changes anything for a label, and a webhook is not told of its own change.
        (&[("once", ""), ("before", ""), ("injector", &label), ("before", "")], 1),
        // ServiceAccount mounts the token in the new container. No third round follows the label.
        (&[("once", ""), ("before", ""), ("injector", &sidecar), ("before", ""), ("injector", &label)], 2),
    ] {
        let pod = "{metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}";
        let (answer, ()) =
            tokio::join!(site.send("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod), async {
                for (name, response) in script {
                    let review = Review::next(&mut mock).await;
                    assert_eq!(review.call.request.uri().path(), format!("/{name}"));
                    review.respond(response);
                }
            });
        let pod = answer.expect(201).json();
        let containers = pod.at(["spec", "containers"]).and_then(Value::as_list).unwrap();
        assert_eq!(containers.iter().filter(|it| it.get("volumeMounts").is_some()).count(), mounts);
        assert!(containers.iter().all(|it| text(it, "imagePullPolicy") == "Always") && mock.is_undisturbed());
    }
}

#[tokio::test]
async fn admission_sees_the_old_object_as_it_is_stored() {
    let (site, mut mock) = Site::start(&[]).await;
    let stored = site.cluster.admin.create(CONFIG_MAPS, &config_map("a", "old")).await;
    site.configure(MUTATING, &[("first", ""), ("second", "")]).await;
    site.configure(VALIDATING, &[("last", "")]).await;
    let (path, change) = (format!("{CONFIG_MAPS}/a"), patching("[{op: add, path: /data/text, value: new}]"));
    let (answer, ()) = tokio::join!(site.send("PATCH", &path, "{metadata: {labels: {a: b}}}"), async {
        for response in [&change, "", ""] {
            assert_eq!(Review::next(&mut mock).await.respond(response).get("oldObject"), Some(&stored));
        }
    });
    assert_eq!(text(&answer.expect(200).json(), "data.text"), "new");
}

#[tokio::test]
async fn a_patch_that_does_not_fit_fails_its_request_under_any_policy() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(MUTATING, &[("main", "failurePolicy: Ignore")]).await;
    for operations in [
        "[{op: remove, path: /nothing}]",
        "[{op: frob, path: /data}]",
        "[{op: add}]",
        "[{op: add, path: /data, value: 1}]",
        "[{op: replace, path: /kind, value: Secret}]",
        "[{op: replace, path: '', value: []}]",
    ] {
        let (answer, _) = reviewed(site.try_write(), &mut mock, &patching(operations)).await;
        assert_refused(answer, 500, &["main.example.com"]);
    }
    let (path, fitting) = (format!("{CONFIG_MAPS}/a"), patching("[{op: add, path: /data, value: {k: v}}]"));
    let (answer, _) =
        reviewed(site.send("POST", CONFIG_MAPS, "{metadata: {name: a}}"), &mut mock, &fitting).await;
    assert_eq!(text(&answer.expect(201).json(), "data.k"), "v");
    assert_refused(
        reviewed(site.send("DELETE", &path, "{}"), &mut mock, &fitting).await.0,
        500,
        &["deletion"],
    );
}

#[tokio::test]
async fn a_patch_cannot_move_a_write_to_another_object() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(MUTATING, &[("main", "")]).await;
    for field in ["name", "namespace"] {
        let apply = site.cluster.admin.request("PATCH", &format!("{CONFIG_MAPS}/a?fieldManager=me"));
        let apply = apply
            .header("content-type", "application/apply-patch+yaml")
            .body("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}");
        let patch = patching(&format!("[{{op: add, path: /metadata/{field}, value: kube-system}}]"));
        assert_refused(reviewed(apply.send(), &mut mock, &patch).await.0, 400, &["does not match"]);
    }
}
