//! Creates that pass through a webhook or a policy.

use anyhow::Result;
use keelson_object::{Value, value};

use super::writes::CONFIG_MAPS;
use crate::bench::check::{check, check_contains};
use crate::bench::contender::Contender;
use crate::bench::load::{Load, until};
use crate::bench::mock::webhook;
use crate::bench::objects::{self, CORE};
use crate::bench::run::Run;
use crate::cluster::Call;

const REGISTRATION: &str = "/apis/admissionregistration.k8s.io/v1";
const RULES: [&str; 6] = [
    "variables.containers.all(c, c.image.startsWith('registry.example/'))",
    "variables.containers.all(c, c.image.matches(':[0-9]+([.][0-9]+)*$'))",
    "variables.containers.all(c, quantity(c.resources.limits.memory).isLessThan(quantity('2Gi')))",
    "variables.containers.all(c, c.securityContext.capabilities.drop.exists(d, d == 'ALL'))",
    "!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath))",
    "object.metadata.labels.tier in ['frontend', 'backend']",
];

pub(super) async fn measure(contender: &Contender<'_>) -> Result<()> {
    let run = contender.start().await?;
    through_webhook(&run).await?;
    under_policy(&run).await
}

async fn through_webhook(run: &Run<'_>) -> Result<()> {
    let (_webhook, configuration) = webhook::start()?;
    run.admin
        .expect(Call::post(format!("{REGISTRATION}/mutatingwebhookconfigurations"), &configuration))
        .await?;
    let was_mutated = |object: Value| check(&object, "metadata.labels.app", webhook::LABEL);
    let trial = Call::post(
        format!("{CONFIG_MAPS}?dryRun=All"),
        &objects::config_map("trial", &mut run.options.random(0)),
    );
    until(async || was_mutated(run.client.object(trial.clone()).await?)).await?;
    run.cpu("admission/webhook", Load::timed(3000), async |index| {
        was_mutated(run.create_config_map("hooked", index).await?)
    })
    .await
    .map(drop)
}

async fn under_policy(run: &Run<'_>) -> Result<()> {
    let policy = value!({
        "metadata": {"name": "pods"},
        "spec": {
            "matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]},
            "variables": [{"name": "containers", "expression": "object.spec.containers"}],
            "validations": RULES.into_iter().map(|rule| value!({"expression": rule})).collect::<Value>(),
        },
    });
    let binding =
        value!({"metadata": {"name": "pods"}, "spec": {"policyName": "pods", "validationActions": ["Deny"]}});
    run.admin.expect(Call::post(format!("{REGISTRATION}/validatingadmissionpolicies"), &policy)).await?;
    run.admin
        .expect(Call::post(format!("{REGISTRATION}/validatingadmissionpolicybindings"), &binding))
        .await?;

    let mut offender = objects::pod(0, 0, &mut run.options.random(0));
    offender.ensure_map().entry("metadata").ensure_map().insert("labels", value!({"tier": "other"}));
    let trial = Call::post(format!("{CORE}/pods?dryRun=All"), &offender);
    until(async || check_contains(&run.client.send(trial.clone()).await?.body, RULES[5])).await?;
    run.cpu("admission/policy", Load::timed(1500), async |index| run.create_pod(index).await).await.map(drop)
}
