//! Leases.

use keelson_types::coordination::v1::{Lease, LeaseMut};

use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::{Errors, Place, non_negative, positive, qualified_name};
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

        if let Some(strategy) = spec.strategy().option().filter(|strategy| !STRATEGIES.contains(strategy)) {
            let field = spec.strategy().with_child("strategy").showing(strategy);
            if strategy.contains('/') {
                errors.report(field, qualified_name(strategy));
            } else {
                errors.unsupported(field, STRATEGIES);
            }
        }
        if spec.strategy().is_empty() && !spec.preferred_holder().is_empty() {
            errors.forbidden(spec.preferred_holder(), "may only be specified if `strategy` is defined");
        }
    }
}
