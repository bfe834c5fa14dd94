//! The choice of plugins, and the file that configures them.

use keelson_admission::AdmissionConfig;

use crate::cluster::Cluster;

const HEAD: &str = "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n";

/// `expected` is a part of the error, or empty if there must be none.
#[track_caller]
fn check(cluster: &Cluster, config: &AdmissionConfig, expected: &str) {
    let error = cluster.chain(config).err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.contains(expected) && error.is_empty() == expected.is_empty(), "{expected}: {error}");
    assert!(!error.contains('\n'), "{error}");
}

#[tokio::test]
async fn choosing_plugins() {
    let cluster = Cluster::start().await;
    for (enable, disable, expected) in [
        ("Priority", "ResourceQuota", ""),
        ("EventRateLimit", "Priority", "EventRateLimit has no configuration"),
        ("ImagePolicyWebhook", "Priority", "ImagePolicyWebhook has no configuration"),
        ("Priority", "Priority", "Priority is disabled too"),
        ("Priority", "priority", r#"--disable-admission-plugins: "priority" is not a plugin"#),
    ] {
        let (enable, disable) = (vec![enable.into()], vec![disable.into()]);
        check(&cluster, &AdmissionConfig { enable, disable, ..Default::default() }, expected);
    }
}

/// Serving them takes a ClusterTrustBundleAttest that checks who writes them.
#[tokio::test]
async fn there_are_no_trust_bundles_to_attest() {
    let cluster = Cluster::start().await;
    assert!(
        cluster.registry.objects().catalog().resource("certificates.k8s.io", "clustertrustbundles").is_none()
    );
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_cause() {
    let (cluster, folder) = (Cluster::start().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("admission.yaml");
    let check = |plugin: &str, text: &str, expected| {
        std::fs::write(&file, text).unwrap();
        let config =
            AdmissionConfig { enable: vec![plugin.into()], file: Some(file.clone()), ..Default::default() };
        check(&cluster, &config, expected);
    };
    for (text, expected) in [
        ("", "it is empty"),
        ("plugins: [", "admission.yaml"),
        ("[]", "the configuration must have apiVersion apiserver.config.k8s.io/v1"),
        (
            "\u{feff}# mine\r\n\r\napiVersion: apiserver.k8s.io/v1alpha1\r\nkind: AdmissionConfiguration\r\n",
            "",
        ),
        (&format!("{HEAD}plugin: []"), "plugin is an unknown field"),
        (&format!("{HEAD}plugins: {{}}"), "plugins must be a list"),
        (&format!("{HEAD}plugins: [{{name: PodNodeSelector, path: absent}}]"), "cannot read"),
        (&format!("{HEAD}plugins: [{{name: EventRateLimit, path: absent}}]"), ""),
        ("podNodeSelectorPluginConfig: {a: b=c}", ""),
        ("podNodeSelectorPluginConfig: {a: b}", "podNodeSelectorPluginConfig.a must be labels"),
    ] {
        check("PodNodeSelector", text, expected);
    }

    let security = (
        "PodSecurity",
        "apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration,",
    );
    let quota =
        ("ResourceQuota", "apiVersion: apiserver.config.k8s.io/v1, kind: ResourceQuotaConfiguration,");
    let events =
        ("EventRateLimit", "apiVersion: eventratelimit.admission.k8s.io/v1alpha1, kind: Configuration,");
    let tolerations = (
        "PodTolerationRestriction",
        "apiVersion: podtolerationrestriction.admission.k8s.io/v1alpha1, kind: Configuration,",
    );
    let images = ("ImagePolicyWebhook", "");
    for ((plugin, head), body, expected) in [
        (("PodSecurity", ""), "defaults: {}", "plugins[0].configuration must have apiVersion"),
        (security, "defaults: {warn: strict}", "plugins[0].configuration.defaults.warn must be one of"),
        (security, "defaults: {audit-version: 1.30}", "audit-version must be a string"),
        (security, "defaults: {enforced: baseline}", "defaults.enforced is an unknown field"),
        (security, "exemptions: {namespaces: [A]}", "namespaces[0] is not valid"),
        (security, "exemptions: {usernames: [a, a]}", "usernames[1] is a duplicate"),
        (quota, "limitedResources: [{matchContains: [cpu]}]", "limitedResources[0].resource is required"),
        (quota, "limitedResources: [{resource: pods, matchScopes: [{values: a}]}]", "values must be a list"),
        (events, "limits: []", "limits must not be empty"),
        (events, "limits: [{type: Pod, qps: 1, burst: 1}]", "limits[0].type must be Server"),
        (events, "limits: [{type: User, qps: 0, burst: 1}]", "limits[0].qps must be a positive"),
        (events, "limits: [{type: User, qps: 1, burst: 1, unknown: 1}]", ""),
        (tolerations, "default: [{key: a, effect: Never}]", "default is not valid"),
        (tolerations, "whitelist: [1]", "whitelist must be a list of tolerations"),
        (images, "imagePolicy: {}", "kubeConfigFile is required"),
        (images, "imagePolicy: {allowTTL: 1801}", "allowTTL must be at most 1800"),
        (images, &format!("imagePolicy: {{kubeConfigFile: {file:?}}}"), "there is no cluster named"),
    ] {
        check(
            plugin,
            &format!("{HEAD}plugins: [{{name: {plugin}, configuration: {{{head} {body}}}}}]"),
            expected,
        );
    }
}
