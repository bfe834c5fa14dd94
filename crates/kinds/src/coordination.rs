//! Leases, and the candidates for them.

use keelson_cel::SemanticVersion;
use keelson_types::coordination::v1::{Lease, LeaseMut};
use keelson_types::coordination::v1beta1::{LeaseCandidate, LeaseCandidateMut};
use keelson_types::view::Text;

use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::{Errors, NameRule, Place, config_key, must, non_negative, positive, qualified_name};
use crate::{Context, Gate};

const STRATEGIES: &[&str] = &["OldestEmulationVersion"];

pub(crate) struct Leases;

impl Kind for Leases {
    type Object = LeaseMut;

    const QUALIFIED_FINALIZERS: bool = false;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Holder", "Who holds it.", |lease| lease.spec().holder_identity().to_string()),
        AGE,
    ];

    fn prepare(lease: &mut LeaseMut, old: Option<Lease<'_>>, context: &Context<'_>) {
        let spec = lease.spec().ensure();
        if context
            .drops(Gate::CoordinatedLeaderElection, old.is_some_and(|old| old.spec().strategy().is_set()))
        {
            spec.strategy().clear();
        }
        if context.drops(
            Gate::CoordinatedLeaderElection,
            old.is_some_and(|old| old.spec().preferred_holder().is_set()),
        ) {
            spec.preferred_holder().clear();
        }
    }

    fn validate(lease: Lease<'_>, _: Option<Lease<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let spec = lease.spec();
        errors.check_if_set(spec.lease_duration_seconds(), positive);
        errors.check(spec.lease_transitions(), non_negative);

        validate_strategy(spec.strategy(), errors);
        if spec.strategy().is_empty() && !spec.preferred_holder().is_empty() {
            errors.forbidden(spec.preferred_holder(), "may only be specified if `strategy` is defined");
        }
    }
}

pub(crate) struct Candidates;

impl Kind for Candidates {
    type Object = LeaseCandidateMut;

    const NAME: NameRule = NameRule(config_key);
    const QUALIFIED_FINALIZERS: bool = false;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("LeaseName", "The Lease that it stands for.", |it| it.spec().lease_name().to_string()),
        text("BinaryVersion", "The version of its program.", |it| it.spec().binary_version().to_string()),
        text("EmulationVersion", "The version that it emulates.", |it| it
            .spec()
            .emulation_version()
            .to_string()),
        AGE,
    ];

    fn validate(
        candidate: LeaseCandidate<'_>,
        old: Option<LeaseCandidate<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = candidate.spec();
        errors.present(spec.lease_name());
        if let Some(old) = old {
            errors.immutable(spec.lease_name(), old.spec().lease_name());
        }
        errors.present(spec.binary_version());
        let [binary, emulated] = [spec.binary_version(), spec.emulation_version()].map(|field| {
            let version = SemanticVersion::parse(field.non_empty()?);
            errors.report(field, must(version.is_some(), "must be a semantic version"));
            version
        });
        if binary.zip(emulated).is_some_and(|(binary, emulated)| binary < emulated) {
            errors.invalid(spec.binary_version(), "must be greater than or equal to `emulationVersion`");
        }
        errors.present(spec.strategy());
        if STRATEGIES.contains(&spec.strategy().get()) {
            errors.present(spec.emulation_version());
        } else if !spec.strategy().is_empty() {
            validate_strategy(spec.strategy(), errors);
        }
    }
}

fn validate_strategy(field: Text<'_>, errors: &mut Errors) {
    let Some(strategy) = field.option().filter(|strategy| !STRATEGIES.contains(strategy)) else { return };
    let field = field.with_child("strategy").showing(strategy);
    if strategy.contains('/') {
        errors.report(field, qualified_name(strategy));
    } else {
        errors.unsupported(field, STRATEGIES);
    }
}
