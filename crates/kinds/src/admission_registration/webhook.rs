//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration. The first adds one field to the second.

use keelson_object::value;
use keelson_types::admissionregistration::v1::{
    FailurePolicyType, MatchPolicyType, MutatingWebhookConfiguration, MutatingWebhookConfigurationMut,
    ReinvocationPolicyType, SideEffectClass, ValidatingWebhook, ValidatingWebhookConfiguration,
    ValidatingWebhookConfigurationMut,
};
use keelson_types::meta::v1::LabelSelector;
use keelson_types::view::{Editor, ListOf, Text, View};

use super::{AdmissionCompiler, matching};
use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::url::validate_client;
use crate::validation::{Errors, Seen, Verdict, dns_subdomain, dns1035_label, in_range, labels, must};

const REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];
const SAFE_FOR_DRY_RUNS: &[&str] = &["None", "NoneOnDryRun"];

type Webhooks<'a> = ListOf<'a, ValidatingWebhook<'a>>;

pub(crate) struct ValidatingWebhooks;

impl Kind for ValidatingWebhooks {
    type Object = ValidatingWebhookConfigurationMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;
    const COLUMNS: &[Printed<Self>] =
        columns![NAME, integer("Webhooks", "How many webhooks it has.", |it| count(it.webhooks())), AGE];

    fn default(configuration: &mut ValidatingWebhookConfigurationMut) {
        for hook in configuration.webhooks().each() {
            hook.failure_policy().or_default("Fail");
            hook.match_policy().or_default("Equivalent");
            hook.namespace_selector().or_default(value!({}));
            hook.object_selector().or_default(value!({}));
            hook.timeout_seconds().or_default(10);
            hook.rules().each().for_each(|rule| rule.scope().or_default("*"));
            if let Some(service) = hook.client_config().ensure().service().get() {
                service.port().or_default(443);
            }
        }
    }

    fn validate(
        configuration: ValidatingWebhookConfiguration<'_>,
        old: Option<ValidatingWebhookConfiguration<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let hooks = configuration.webhooks();
        let tolerated = Tolerated::by(old.map_or_else(View::unset, |old| old.webhooks()), hooks);
        let compiler = AdmissionCompiler::for_write(false, context, old.and_then(|old| old.value()));
        hooks.iter().for_each(|hook| validate_webhook(hook, &tolerated, &compiler, errors));
        if !tolerated.repeated_names {
            errors.distinct(hooks.iter().map(|hook| hook.name()).filter(|name| !name.is_empty()));
        }
    }
}

pub(crate) struct MutatingWebhooks;

impl Kind for MutatingWebhooks {
    type Object = MutatingWebhookConfigurationMut;

    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;
    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        integer("Webhooks", "How many webhooks it has.", |it| count(it.webhooks().cast())),
        AGE
    ];

    fn default(configuration: &mut MutatingWebhookConfigurationMut) {
        ValidatingWebhooks::default(Editor::new(configuration.as_mut()));
        configuration.webhooks().each().for_each(|hook| hook.reinvocation_policy().or_default("Never"));
    }

    fn validate(
        configuration: MutatingWebhookConfiguration<'_>,
        old: Option<MutatingWebhookConfiguration<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        ValidatingWebhooks::validate(configuration.cast(), old.map(View::cast), context, errors);
        for hook in configuration.webhooks().iter() {
            errors.one_of_if_set(hook.reinvocation_policy(), ReinvocationPolicyType::VALUES);
        }
    }
}

/// What an earlier version of the API let in. Each is true if the stored webhooks already have it.
struct Tolerated {
    side_effects: bool,
    unknown_review_versions: bool,
    repeated_names: bool,
    bad_selector_values: bool,
    conditions: bool,
}

impl Tolerated {
    fn by(old: Webhooks<'_>, new: Webhooks<'_>) -> Self {
        let mut names = Seen::default();
        let is_bad = |selector: LabelSelector<'_>| {
            !Errors::of(|errors| labels::validate_selector(selector, errors)).is_empty()
        };
        Self {
            side_effects: old.iter().any(|hook| !SAFE_FOR_DRY_RUNS.contains(&hook.side_effects().get())),
            unknown_review_versions: old
                .iter()
                .any(|hook| has_only_unknown(hook.admission_review_versions())),
            repeated_names: old.iter().any(|hook| !names.insert(hook.name().get())),
            bad_selector_values: old
                .iter()
                .any(|hook| is_bad(hook.namespace_selector()) || is_bad(hook.object_selector())),
            conditions: old.len() == new.len()
                && old
                    .iter()
                    .zip(new.iter())
                    .all(|(old, new)| old.match_conditions().same_as(&new.match_conditions())),
        }
    }
}

fn validate_webhook(
    hook: ValidatingWebhook<'_>,
    tolerated: &Tolerated,
    compiler: &AdmissionCompiler,
    errors: &mut Errors,
) {
    errors.require(hook.name(), webhook_name);
    hook.rules().iter().for_each(|rule| matching::validate_rule(rule, errors));
    errors.one_of_if_set(hook.failure_policy(), FailurePolicyType::VALUES);
    errors.one_of_if_set(hook.match_policy(), MatchPolicyType::VALUES);
    if errors.set(hook.side_effects()) {
        let allowed = if tolerated.side_effects { SideEffectClass::VALUES } else { SAFE_FOR_DRY_RUNS };
        errors.one_of(hook.side_effects(), allowed);
    }
    errors.check_if_set(hook.timeout_seconds(), in_range(1..=30));
    for selector in [hook.namespace_selector(), hook.object_selector()] {
        labels::validate_selector_tolerating(selector, tolerated.bad_selector_values, errors);
    }
    validate_client(hook.client_config(), errors);
    if !tolerated.conditions {
        matching::validate_conditions(hook.match_conditions(), compiler, errors);
    }

    let (versions, mut seen) = (hook.admission_review_versions(), Seen::default());
    errors.present(versions);
    for version in versions.iter() {
        errors.check(version, |version| {
            must(seen.insert(version), "duplicate version").and(dns1035_label(version))
        });
    }
    if has_only_unknown(versions) && !tolerated.unknown_review_versions {
        errors.invalid(versions, "must include at least one of v1, v1beta1");
    }
}

fn webhook_name(name: &str) -> Verdict {
    dns_subdomain(name)?;
    must(name.split('.').count() >= 3, "should be a domain with at least three segments separated by dots")
}

fn has_only_unknown<'a>(versions: ListOf<'a, Text<'a>>) -> bool {
    !versions.is_empty() && !versions.strings().any(|version| REVIEW_VERSIONS.contains(&version))
}

fn count(hooks: Webhooks<'_>) -> i64 {
    hooks.len().try_into().unwrap_or(i64::MAX)
}
