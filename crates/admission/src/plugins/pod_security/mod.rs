//! Holds Pods to the Pod Security Standard of their namespace, and warns of workloads that miss it.

mod namespace;
mod offenders;
mod policy;
mod standards;

use std::collections::HashSet;

use async_trait::async_trait;
use keelson_config::Setting;
use keelson_kinds::Release;
use keelson_kinds::references::containers;
use keelson_object::{Str, Value, names};
use keelson_registry::{Attempt, Lookup, Operation};
use keelson_types::batch::v1::CronJob;
use keelson_types::core::v1::{Pod, PodTemplate, PodTemplateSpec, ReplicationController};
use keelson_types::view::View;

use self::offenders::listed;
use self::policy::{LABELS, Level, PREFIX, Policy, Standard, Version};
use crate::plugin::{Phase, Plugin, Setup, Verdict, forbid, target};

const TYPES: [(&str, &str); 3] = [
    ("pod-security.admission.config.k8s.io/v1", "PodSecurityConfiguration"),
    ("pod-security.admission.config.k8s.io/v1beta1", "PodSecurityConfiguration"),
    ("pod-security.admission.config.k8s.io/v1alpha1", "PodSecurityConfiguration"),
];

struct PodSecurity {
    defaults: Policy,
    exempt_users: HashSet<Str>,
    exempt_namespaces: HashSet<Str>,
    exempt_runtime_classes: HashSet<Str>,
    namespaces: Lookup,
    pods: Lookup,
    release: Release,
}

pub(super) fn build(setup: &Setup<'_>, settings: Setting<'_>) -> Result<Box<dyn Plugin>, String> {
    let [defaults, exemptions] = settings.document(&TYPES, ["defaults", "exemptions"])?;
    let [users, namespaces, classes] = exemptions.members(["usernames", "namespaces", "runtimeClasses"])?;
    Ok(Box::new(PodSecurity {
        defaults: read_defaults(&defaults)?,
        exempt_users: read_names(
            &users,
            |name| if name.is_empty() { Err("must not be empty") } else { Ok(()) },
        )?,
        exempt_namespaces: read_names(&namespaces, names::dns1123_label)?,
        exempt_runtime_classes: read_names(&classes, names::dns1123_subdomain)?,
        namespaces: setup.lookup("", "namespaces"),
        pods: setup.lookup("", "pods"),
        release: setup.objects.gates().release(),
    }))
}

fn read_defaults(defaults: &Setting<'_>) -> Result<Policy, String> {
    let [[a, b], [c, d], [e, f]] = LABELS.map(|pair| pair.map(|label| label.trim_start_matches(PREFIX)));
    let settings = defaults.members([a, b, c, d, e, f])?;
    let mut policy = Policy::default();
    for (standard, [level, version]) in policy.modes().into_iter().zip(settings.as_chunks().0) {
        if !level.text()?.is_empty() {
            standard.level = Level::parse(level.text()?).map_err(|rule| level.error(rule))?;
        }
        if !version.text()?.is_empty() {
            standard.version = Version::parse(version.text()?).map_err(|rule| version.error(rule))?;
        }
    }
    Ok(policy)
}

fn read_names(
    list: &Setting<'_>,
    check: fn(&str) -> Result<(), &'static str>,
) -> Result<HashSet<Str>, String> {
    let mut names = HashSet::new();
    for item in list.items()? {
        check(item.text()?).map_err(|rule| item.error(format_args!("is not valid: {rule}")))?;
        if !names.insert(item.text()?.into()) {
            return Err(item.error("is a duplicate"));
        }
    }
    Ok(names)
}

#[async_trait]
impl Plugin for PodSecurity {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating
            && matches!(attempt.operation, Operation::Create | Operation::Update)
            && (target(attempt) == ("", "namespaces", "") || template(attempt, &Value::Null).is_some())
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        match template(attempt, object) {
            Some(pod) => self.check_pod(attempt, pod),
            None => self.check_namespace(attempt, object).await,
        }
    }
}

/// The Pod, or the template of Pods, in an object that has one.
fn template<'a>(attempt: &Attempt<'_>, object: &'a Value) -> Option<PodTemplateSpec<'a>> {
    Some(match target(attempt) {
        ("", "pods", "" | "ephemeralcontainers" | "resize") => PodTemplateSpec::new(object),
        ("", "podtemplates", "") => PodTemplate::new(object).template(),
        ("batch", "cronjobs", "") => CronJob::new(object).spec().job_template().spec().template(),
        ("", "replicationcontrollers", "")
        | ("apps", "daemonsets" | "deployments" | "replicasets" | "statefulsets", "")
        | ("batch", "jobs", "") => ReplicationController::new(object).spec().template(),
        _ => return None,
    })
}

impl PodSecurity {
    fn check_pod(&self, attempt: &Attempt<'_>, pod: PodTemplateSpec<'_>) -> Verdict {
        let request = attempt.request;
        let annotate = |key: &str, value: &dyn std::fmt::Display| {
            request.audit.add(format_args!("{PREFIX}{key}"), value)
        };
        let exemptions = [
            ("namespace", self.exempt_namespaces.contains(&request.namespace)),
            ("user", self.exempt_users.contains(&request.user.name)),
            ("runtimeClass", self.has_exempt_runtime(pod)),
        ];
        if let Some((reason, _)) = exemptions.into_iter().find(|(_, applies)| *applies) {
            annotate("exempt", &reason);
            return Ok(());
        }
        let namespace = self.namespaces.get("", &request.namespace);
        let (policy, errors) = self.defaults.with_labels(|key| namespace.as_ref()?.label(key));
        if !errors.is_empty() {
            annotate("error", &format_args!("Failed to parse policy: {}", listed(errors)));
        }

        let is_pod = request.resource.plural == "pods";
        let mut verdict = Ok(());
        if is_pod {
            // A Pod that is older than its namespace's policy can still be labelled, resized and finalized.
            if policy.in_effect() != Policy::default()
                && attempt.old.is_some_and(|old| runs_the_same(pod, Pod::new(old)))
            {
                return Ok(());
            }
            annotate("enforce-policy", &policy.enforce);
            if let Some(findings) = findings(pod, policy.enforce, self.release) {
                verdict = Err(forbid(format!("violates {findings}")));
            }
        }
        if let Some(findings) =
            request.audit.are_kept().then(|| findings(pod, policy.audit, self.release)).flatten()
        {
            annotate("audit-violations", &format_args!("would violate {findings}"));
        }
        verdict?;
        if let Some(findings) = (!is_pod || policy.warn != policy.enforce)
            .then(|| findings(pod, policy.warn, self.release))
            .flatten()
        {
            request.warnings.add(format!("would violate {findings}"));
        }
        Ok(())
    }

    fn has_exempt_runtime(&self, pod: PodTemplateSpec<'_>) -> bool {
        self.exempt_runtime_classes.contains(pod.spec().runtime_class_name().get())
    }
}

fn runs_the_same(pod: PodTemplateSpec<'_>, old: Pod<'_>) -> bool {
    let [new, old] = [pod.spec(), old.spec()]
        .map(|spec| containers(spec).map(|container| (container.name().get(), container.image().get())));
    new.eq(old)
}

fn findings(pod: PodTemplateSpec<'_>, standard: Standard, release: Release) -> Option<String> {
    let violations = standards::violations(pod, standard, release);
    violations.first()?;
    let violations = listed(violations.iter().map(|found| format!("{} ({})", found.rule, found.detail)));
    Some(format!("PodSecurity \"{standard}\": {violations}"))
}
