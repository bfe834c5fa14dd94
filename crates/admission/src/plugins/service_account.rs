//! Gives a Pod its service account, with that account's token and pull secrets.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use keelson_auth::INJECTED_TOKEN_LIFETIME;
use keelson_kinds::references::{self, Reference};
use keelson_object::{Str, Value, value};
use keelson_registry::{Attempt, Lookup, Operation, Stored, generate_name};
use keelson_types::core::v1::{Container, ContainerMut, Pod, PodMut, PodSpec, PodSpecMut, ServiceAccount};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::{Editor, Text, View};

use crate::plugin::{Phase, Plugin, Refusal, Setup, Verdict, creates, fail, forbid, require, target};

const DEFAULT_ACCOUNT: &str = "default";
const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const ENFORCE_ANNOTATION: &str = "kubernetes.io/enforce-mountable-secrets";

/// A new namespace gets its default account from a controller, for which a first Pod waits a little.
const WAIT_STEP: Duration = Duration::from_millis(20);
const WAIT_STEPS: usize = 75;

struct ServiceAccounts {
    accounts: Lookup,
    /// Built once, and shared by every Pod.
    token_projection: Value,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    let namespace =
        value!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    let token_projection = value!({
        "defaultMode": 0o644,
        "sources": [
            {"serviceAccountToken": {"path": "token", "expirationSeconds": INJECTED_TOKEN_LIFETIME}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [namespace]}},
        ],
    });
    Box::new(ServiceAccounts { accounts: setup.lookup("", "serviceaccounts"), token_projection })
}

#[async_trait]
impl Plugin for ServiceAccounts {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        creates(attempt, "", "pods")
            || phase == Phase::Validating && target(attempt) == ("", "pods", "ephemeralcontainers")
    }

    async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value) -> Verdict {
        let pod = Pod::new(object);
        if references::is_mirror(pod) {
            return check_mirror(pod);
        }
        let name = pod.spec().service_account_name().non_empty().unwrap_or(DEFAULT_ACCOUNT);
        let account = self.account(attempt, name).await?.to_value();
        let account = ServiceAccount::new(&account);
        let automount = pod.spec().automount_service_account_token().option();
        let automount = automount.or(account.automount_service_account_token().option());

        let spec = PodMut::new(object).spec().ensure();
        spec.service_account_name().or_if_zero(DEFAULT_ACCOUNT);
        spec.service_account().or_if_zero(DEFAULT_ACCOUNT);
        if automount != Some(false) {
            self.mount_token(spec);
        }
        if spec.view().image_pull_secrets().is_empty() {
            spec.image_pull_secrets().copy_from(account.image_pull_secrets());
        }
        if limits_secrets(account.metadata()) {
            check_secrets(Pod::new(object).spec(), account)
        } else {
            Ok(())
        }
    }

    /// A later plugin may have changed the account, or added a Secret.
    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        let (pod, created) = (Pod::new(object), attempt.operation == Operation::Create);
        if created && references::is_mirror(pod) {
            return check_mirror(pod);
        }
        let name = pod.spec().service_account_name().get();
        require!(
            !name.is_empty(),
            "no service account specified for pod {}/{}",
            attempt.request.namespace,
            attempt.name
        );
        let account = self.account(attempt, name).await?;
        if !limits_secrets(ObjectMeta::new(&account.metadata())) {
            return Ok(());
        }
        let account = account.to_value();
        if created {
            return check_secrets(pod.spec(), ServiceAccount::new(&account));
        }
        let containers = pod.spec().ephemeral_containers().iter().map(View::cast);
        check_mountable(containers.flat_map(references::environment_secrets), ServiceAccount::new(&account))
            .map_err(|refusal| fail(refusal.into_status(attempt, object)))
    }
}

impl ServiceAccounts {
    async fn account(&self, attempt: &Attempt<'_>, name: &str) -> Result<Stored, Refusal> {
        let namespace = &attempt.request.namespace;
        for _ in 0..if name == DEFAULT_ACCOUNT { WAIT_STEPS } else { 0 } {
            if let Some(account) = self.accounts.get(namespace, name) {
                return Ok(account);
            }
            tokio::time::sleep(WAIT_STEP).await;
        }
        self.accounts.get(namespace, name).ok_or_else(|| {
            forbid(format!(
                "error looking up service account {namespace}/{name}: serviceaccount {name:?} not found"
            ))
        })
    }

    /// A container that has something else at the token's path is left alone.
    fn mount_token(&self, spec: &mut PodSpecMut) {
        let mut names = spec.view().volumes().iter().map(|volume| volume.name().get());
        // The name has not been validated yet, and every container is about to repeat it.
        let is_token = |name: &&str| {
            name.starts_with(VOLUME_PREFIX) && keelson_object::names::dns1123_label(name).is_ok()
        };
        let existing = names.find(is_token).map(Into::into);
        drop(names);
        let needs_volume = existing.is_none();
        let name = existing.unwrap_or_else(|| generate_name(VOLUME_PREFIX));
        let mount = value!({"name": &name, "mountPath": Str::new_static(MOUNT_PATH), "readOnly": true});

        let mut mounted = false;
        let mut add_mount = |container: &mut ContainerMut| {
            if !has_mount(container.view()) {
                container.volume_mounts().push(&mount);
                mounted = true;
            }
        };
        spec.init_containers().each().for_each(&mut add_mount);
        spec.containers().each().for_each(&mut add_mount);
        if mounted && needs_volume {
            spec.volumes().push(value!({"name": name, "projected": &self.token_projection}));
        }
    }
}

fn has_mount(container: Container<'_>) -> bool {
    container.volume_mounts().iter().any(|mount| mount.mount_path() == MOUNT_PATH)
}

/// A mirror Pod must equal the kubelet's own copy, so it is never changed, and can be given nothing.
fn check_mirror(pod: Pod<'_>) -> Verdict {
    let mut credentials = false;
    references::of_pod(pod, |kind, _| {
        credentials |= matches!(kind, Reference::Secret | Reference::ServiceAccount)
    });
    require!(!credentials, "a mirror pod can be given no service account and no secret");
    let mut sources = pod.spec().volumes().iter().flat_map(|volume| volume.projected().sources().iter());
    let projects_token = sources.any(|source| source.service_account_token().is_set());
    require!(!projects_token, "a mirror pod can be given no projected token");
    Ok(())
}

fn limits_secrets(account: ObjectMeta<'_>) -> bool {
    matches!(account.annotations().get(ENFORCE_ANNOTATION), Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
}

fn check_secrets(spec: PodSpec<'_>, account: ServiceAccount<'_>) -> Verdict {
    let volumes = spec.volumes().iter().filter_map(|volume| volume.secret().if_set());
    let environment = references::containers(spec).flat_map(references::environment_secrets);
    check_mountable(volumes.map(|secret| secret.secret_name()).chain(environment), account)?;
    let listed = account.image_pull_secrets().iter().map(|secret| secret.name());
    check_listed(spec.image_pull_secrets().iter().map(|secret| secret.name()), listed, account)
}

fn check_mountable<'a>(used: impl Iterator<Item = Text<'a>>, account: ServiceAccount<'_>) -> Verdict {
    check_listed(used, account.secrets().iter().map(|secret| secret.name()), account)
}

fn check_listed<'a, 'b>(
    used: impl Iterator<Item = Text<'a>>,
    listed: impl Iterator<Item = Text<'b>>,
    account: ServiceAccount<'_>,
) -> Verdict {
    let (listed, account) = (listed.map(Text::get).collect::<HashSet<_>>(), account.metadata().name());
    for secret in used {
        let name = secret.get();
        require!(
            listed.contains(name),
            "{}: service account {account} does not list the secret {name:?}",
            secret.path()
        );
    }
    Ok(())
}
