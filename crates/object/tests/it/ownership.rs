//! managedFields through updates and server-side apply.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;
use jiff::Timestamp;
use keelson_object::ownership::{Converter, Ownership, Replicas, Version, is_well_formed, restore_times};
use keelson_object::{RawJson, Status, Value, patch, value};
use proptest::prelude::*;

use crate::widget::{WIDGET, data, seeded, specs};

/// `v2` calls `spec.source.url` what `v1` calls `spec.source.disk`, and the reverse.
struct TwoVersions;

#[async_trait]
impl Converter for TwoVersions {
    fn version(&self, api_version: &str) -> Option<Version<'_>> {
        matches!(api_version, "v1" | "v2").then(|| Version { schema: &WIDGET, unowned: &[] })
    }

    async fn convert(&self, object: &Value, api_version: &str) -> Result<Value, Status> {
        let mut object = object.clone();
        if object.get("apiVersion") != Some(&api_version.into())
            && let Some(source) = object.at(["spec", "source"]).filter(|source| !source.is_null())
        {
            let swapped =
                value!({"spec": {"source": {"url": source.get("disk"), "disk": source.get("url")}}});
            patch::merge(&mut object, &swapped)?;
        }
        object.ensure_map().insert("apiVersion", api_version);
        Ok(object)
    }
}

fn ready<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("nothing here waits"),
    }
}

/// One stored widget, written to once a second. A writer is `MANAGER[/SUBRESOURCE][@VERSION]`.
#[derive(Default)]
struct Server {
    live: Option<Value>,
    seconds: i64,
}

impl Server {
    /// `update` takes a merge patch, and `apply` and `force` a configuration.
    fn write(&mut self, verb: &str, writer: &str, body: &Value) -> Result<(), Status> {
        let (writer, api_version) = writer.split_once('@').unwrap_or((writer, "v1"));
        let (manager, subresource) = writer.split_once('/').unwrap_or((writer, ""));
        self.seconds += 1;
        let ownership = Ownership {
            schema: &WIDGET,
            api_version,
            kind: "Widget",
            subresource,
            manager,
            now: Timestamp::from_second(self.seconds).unwrap(),
            unowned: if subresource.is_empty() { &[&["status"]] } else { &[&["spec"]] },
            converter: &TwoVersions,
        };
        let live = self.live.as_ref().map(|live| ready(TwoVersions.convert(live, api_version)).unwrap());
        let mut new = value!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "w"}});
        if verb == "update" {
            new = live.clone().unwrap_or(new);
            patch::merge(&mut new, body)?;
            ready(ownership.update(live.as_ref(), &mut new));
        } else {
            let config = new.ensure_map().clone().into_iter().chain(body.as_map().unwrap().clone()).collect();
            new = ready(ownership.apply(live.as_ref(), &Value::Map(config), verb == "force"))?;
        }
        // Merging into nothing drops the nulls that pruning leaves, as normalizing would.
        let stored = self.live.insert(value!({}));
        patch::merge(stored, &ready(TwoVersions.convert(&new, "v1"))?)
    }

    fn object(&self) -> &Value {
        self.live.as_ref().unwrap()
    }
}

fn entries(object: &Value) -> &[Value] {
    object.at(["metadata", "managedFields"]).and_then(Value::as_list).unwrap_or_default()
}

/// `MANAGER:SECOND FIELDS` for each entry, with FieldsV1's punctuation left out.
fn owners(object: &Value) -> String {
    let describe = |entry: &Value| {
        let text = |name| entry.get(name).and_then(Value::as_str).unwrap_or_default();
        let mut fields = entry.get("fieldsV1").unwrap().to_string();
        for (mark, short) in
            [("\"f:", ""), ("\"k:", ""), ("\"v:", "="), ("\\", ""), ("\"", ""), (":{}", ""), (":{", "{")]
        {
            fields = fields.replace(mark, short);
        }
        format!(
            "{}:{} {fields}",
            text("manager"),
            text("time").get(17..19).unwrap_or("-").trim_start_matches('0')
        )
    };
    entries(object).iter().map(describe).collect::<Vec<_>>().join(" ")
}

/// Runs lines of `VERB WRITER BODY [! PART OF THE ERROR]`, `spec VALUE` and `owners OWNERS`. A body is a spec,
/// unless it starts with `/`. A blank line starts over.
fn check(script: &str) -> Server {
    let mut server = Server::default();
    for line in script.lines().map(str::trim) {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("", _) => server = Server::default(),
            ("spec", expected) => assert_eq!(server.object().get("spec"), Some(&data(expected)), "{line}"),
            ("owners", expected) => assert_eq!(owners(server.object()), expected),
            (verb, rest) => {
                let (writer, rest) = rest.split_once(' ').unwrap();
                let (body, error) =
                    rest.split_once(" ! ").map_or((rest, None), |(body, error)| (body, Some(error)));
                let body = body.strip_prefix('/').map_or_else(|| value!({"spec": data(body)}), data);
                match (server.write(verb, writer, &body), error) {
                    (Ok(()), None) => {}
                    (Err(status), Some(error)) if status.message.replace('\n', " ").contains(error) => {}
                    (outcome, _) => panic!("{line}: {outcome:?}"),
                }
            }
        }
    }
    server
}

#[test]
fn an_update_owns_what_it_changes() {
    check(
        "update a {labels: {p: x, q: x}, args: [x], ports: [{port: 443}, {port: 80}], set: [s]}
         owners a:1 {spec{args,labels{.,p,q},ports{.,{port:80,protocol:TCP}{.,port},{port:443,protocol:TCP}{.,port}},set{.,=s}}}
         update b {labels: {p: z, q: x}, ports: null, set: null}
         owners a:1 {spec{args,labels{.,q}}} b:2 {spec{labels{p}}}
         update b {labels: {p: z}}
         update a {args: null}
         owners a:1 {spec{labels{.,q}}} b:2 {spec{labels{p}}}
         update a {labels: {p: x}}
         owners a:5 {spec{labels{.,p,q}}}

         update a /{spec: {replicas: 1}, status: {phase: A}}
         update a/status /{spec: {replicas: 2}, status: {phase: B}}
         owners a:1 {spec{replicas}} a:2 {status{phase}}

         update a {free: {p: {q: 1}, r: [1]}}
         update b {free: {p: 1, r: {s: 1}}}
         owners a:1 {spec{free}} b:2 {spec{free{p,r{.,s}}}}

         update a {parts: [{name: p, size: 1}]}
         update b {parts: [{name: p, size: 1}, {name: p, size: 2}]}
         owners a:1 {spec{parts}} b:2 {spec{parts{{name:p}}}}
         update b {parts: [{size: 1}]}
         owners",
    );
}

#[test]
fn a_client_may_rewrite_or_reset_the_entries() {
    check(
        "update a {replicas: 1}
         update b /{metadata: {managedFields: null}}
         update b /{metadata: {managedFields: [{operation: Frob}]}}
         update b/status /{metadata: {managedFields: [{}]}}
         owners a:1 {spec{replicas}}
         update b /{metadata: {managedFields: [{manager: c, operation: Apply, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {'f:spec': {'f:selector': {'f:p': {}}, 'f:replicas': {}, 'z:new': {}}}}]}}
         owners c:- {spec{replicas,selector{p}}}
         update b {selector: {q: x}}
         owners c:- {spec{replicas}} b:6 {spec{selector}}
         update b /{metadata: {managedFields: [{}]}}
         update b {replicas: 2}
         owners
         apply d {replicas: 3} ! conflict with \"before-first-apply\" using v1: .spec.replicas",
    );
}

#[test]
fn the_oldest_updaters_are_folded() {
    let script: Vec<_> = (1..=12).map(|n| format!("update m{n} {{labels: {{l{n}: x}}}}")).collect();
    let server = check(&script.join("\n"));
    assert_eq!(entries(server.object()).len(), 10);
    assert!(owners(server.object()).starts_with("ancient-changes:3 {spec{labels{.,l1,l2,l3}}} m4:4 "));
}

#[test]
fn apply_merges_and_prunes() {
    check(
        "apply a {labels: {p: x, q: x}, ports: [{port: 53}], source: {}}
         apply a {labels: {p: x, q: x}, ports: [{port: 53}], source: {}}
         owners a:1 {spec{labels{p,q},ports{{port:53,protocol:TCP}{.,port}},source}}
         apply b {labels: {p: x}}
         apply a {replicas: 1}
         spec {labels: {p: x}, replicas: 1}
         owners b:- {spec{labels{p}}} a:4 {spec{replicas}}

         apply a {parts: [{name: p}, {name: q}], set: [s]}
         apply b {parts: [{name: r}, {name: p, size: 1}], set: [t]}
         spec {parts: [{name: r}, {name: p, size: 1}, {name: q}], set: [s, t]}
         apply a {parts: [{name: q}, {name: s}, {name: p}]}
         spec {parts: [{name: r}, {name: q}, {name: s}, {name: p, size: 1}], set: [t]}
         apply b {}
         spec {parts: [{name: q}, {name: s}, {name: p}]}

         update a {labels: {p: x}, parts: [{name: p, size: 1}, {name: p, size: 2}]}
         apply b {labels: null, parts: [{name: q}]}
         spec {labels: {p: x}, parts: [{name: p, size: 1}, {name: p, size: 2}, {name: q}]}
         apply b {parts: [{name: p}]} ! conflict with \"a\"
         force b {parts: [{name: p}]}
         spec {labels: {p: x}, parts: [{name: p}]}

         apply a {free: {p: {q: 1}}}
         apply b {free: {p: {r: [1]}}}
         owners a:1 {spec{free{p{.,q}}}} b:2 {spec{free{p{.,r}}}}
         apply a {}
         spec {free: {p: {r: [1]}}}",
    );
}

#[test]
fn apply_reports_conflicts() {
    check(
        r#"apply a {selector: {p: x}, parts: [{name: p, size: 1}], replicas: 1}
           update b {args: [x]}
           apply c/status /{status: {phase: A}}
           apply d {selector: {q: x}} ! Apply failed with 1 conflict: conflict with "a": .spec.selector
           apply d/status /{status: {phase: B}} ! conflict with "c" with subresource "status": .status.phase
           apply d {args: [z], parts: [{name: p, size: 2}], replicas: 2} ! 3 conflicts: conflicts with "a": - .spec.replicas - .spec.parts[name="p"].size conflicts with "b" using v1: - .spec.args
           force d {args: [z], selector: {q: x}, parts: [{name: p, size: 2}], replicas: 1}
           owners a:1 {spec{parts{{name:p}{.,name}},replicas}} c:3 {status{phase}} d:7 {spec{args,parts{{name:p}{.,name,size}},replicas,selector}}"#,
    );
}

#[test]
fn a_report_of_conflicts_is_bounded() {
    let config = |number: i64| {
        let members = (0..1000).map(|index| (format!("m{index}"), number)).collect();
        value!({"spec": {"free": {("k".repeat(100_000)): Value::Map(members)}}})
    };
    let mut server = Server::default();
    server.write("apply", "a", &config(1)).unwrap();
    let status = server.write("apply", "b", &config(2)).unwrap_err();
    assert_eq!(status.code, 409);
    assert!(status.message.len() < 2 << 20);
}

#[test]
fn apply_refuses_a_configuration_that_does_not_fit() {
    check(
        r#"apply a {nothing: 1} ! .spec.nothing: field not declared in schema
           apply a {parts: [{name: p, size: big}]} ! .spec.parts[0].size: expected a number, got string
           apply a {parts: [{size: 1}]} ! none of the key fields
           apply a {ports: [{port: 53}, {port: 53, protocol: TCP}]} ! duplicate entries for key [port=53,protocol="TCP"]
           apply a {set: [s, s]} ! duplicate entries for key [="s"]
           apply a /{kind: Gadget} ! kind must be "Widget"
           apply a /{metadata: {managedFields: []}} ! managedFields must be nil"#,
    );
}

#[test]
fn each_manager_is_compared_in_its_own_version() {
    check(
        r#"apply a@v2 {source: {url: x}, replicas: 1}
           apply b {source: {disk: z}} ! conflict with "a": .spec.source.url
           apply b {source: {url: z}}
           apply a {replicas: 1}
           spec {source: {url: z}, replicas: 1}

           update a@v0 {replicas: 1}
           update b {args: [x]}
           owners b:2 {spec{args}}"#,
    );
}

#[test]
fn kubectl_takes_over_from_its_client_side_apply() {
    let server = check(
        r#"update old /{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","spec":{"replicas":1,"args":["x"]}}'}}, spec: {replicas: 1, args: [z]}}
           apply other {replicas: 2} ! .spec.replicas
           apply kubectl {replicas: 2, args: [x]} ! 1 conflict: conflict with "old" using v1: .spec.args
           apply kubectl {replicas: 2}"#,
    );
    let annotation =
        server.object().at(["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"]);
    let expected = "{\"apiVersion\":\"v1\",\"kind\":\"Widget\",\"metadata\":{\"name\":\"w\"},\"spec\":{\"replicas\":2}}\n";
    assert_eq!(annotation, Some(&expected.into()));
}

#[test]
fn keys_are_escaped_as_on_stock() {
    let server = check(r#"update a {labels: {"<é\b": x}, parts: [{name: "<\"\t\u2028"}]}"#);
    let expected = r#"{"f:spec":{"f:labels":{".":{},"f:<é\u0008":{}},"f:parts":{".":{},"k:{\"name\":\"\\u003c\\\"\\t\\u2028\"}":{".":{},"f:name":{}}}}}"#;
    assert_eq!(entries(server.object())[0].get("fieldsV1"), Some(&RawJson::from_trusted(expected).into()));
}

#[test]
fn times_alone_are_no_change() {
    let mut server = check("apply a {replicas: 1, set: []}");
    let mut live = server.object().clone();
    patch::merge(&mut live, &data("{spec: {set: null}}")).unwrap();
    for (replicas, is_same) in [(1, true), (2, false)] {
        server.live = Some(live.clone());
        server.write("apply", "a", &value!({"spec": {"replicas": replicas, "set": []}})).unwrap();
        let mut new = server.object().clone();
        patch::merge(&mut new, &data("{spec: {set: null}}")).unwrap();
        assert_ne!(entries(&new), entries(&live));
        restore_times(&live, &mut new, Value::eq);
        assert_eq!(entries(&new) == entries(&live), is_same);
    }
}

#[test]
fn malformed_fields_are_noticed() {
    let cases = [
        (r#" { "f:a" : { "." : {} , "k:{\"b\":1}" : null , "x:later" : [ "}" ] } } "#, true),
        (r#"{"a":{}}"#, false),
        (r#"{"f:a":1}"#, false),
        (r#"{"k:1":{}}"#, false),
        (r#"{"i:one":{}}"#, false),
        ("[]", false),
    ];
    for (text, expected) in cases {
        let fields = RawJson::from_trusted(text);
        let entry =
            value!({"operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields});
        let object = value!({"metadata": {"managedFields": [entry]}});
        assert_eq!(is_well_formed(&object, &value!({})), expected, "{text}");
    }
}

#[test]
fn the_replica_count_is_owned_through_scale() {
    let replicas = Replicas { api_version: "v1", paths: &[("v1", &["spec", "replicas"])] };
    let mut parent = check("update a {replicas: 1, args: [x]}\nupdate b {set: [s]}").object().clone();
    let (before, mut scale) = (parent.clone(), value!({}));
    replicas.to_scale(&parent, &mut scale);
    assert_eq!(owners(&scale), "a:1 {spec{replicas}}");
    replicas.to_parent(&scale, &mut parent);
    assert_eq!(parent, before);

    replicas.to_parent(check("update c {replicas: 2}").object(), &mut parent);
    assert_eq!(owners(&parent), "c:- {spec{replicas}} a:1 {spec{args}} b:2 {spec{set{.,=s}}}");
}

fn with_spec(spec: &Value) -> Value {
    value!({"spec": spec})
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_lone_applier_gets_exactly_its_last_configuration(configs in proptest::collection::vec(specs(), 1..4)) {
        let mut server = Server::default();
        for config in &configs {
            server.write("apply", "a", &with_spec(config)).unwrap();
            prop_assert_eq!(server.object().get("spec"), Some(config));
        }
    }

    #[test]
    fn after_forcing_the_same_apply_changes_nothing(first in specs(), edit in specs(), config in specs()) {
        let mut server = Server::default();
        server.write("apply", "a", &with_spec(&first)).unwrap();
        server.write("update", "b", &with_spec(&edit)).unwrap();
        server.write("force", "c", &with_spec(&config)).unwrap();
        let forced = server.object().clone();
        server.write("apply", "c", &with_spec(&config)).unwrap();
        prop_assert_eq!(server.object(), &forced);
        prop_assert!(is_well_formed(&forced, &Value::Null));
    }

    #[test]
    fn one_updater_owns_the_same_by_any_route(first in specs(), edit in specs()) {
        let (mut stepwise, mut direct) = (Server::default(), Server::default());
        stepwise.write("update", "a", &with_spec(&first)).unwrap();
        stepwise.write("update", "a", &with_spec(&edit)).unwrap();
        direct.write("update", "a", &with_spec(stepwise.object().get("spec").unwrap())).unwrap();
        prop_assert_eq!(entries(stepwise.object())[0].get("fieldsV1"), entries(direct.object())[0].get("fieldsV1"));
    }
}
