//! ResourceClaim, and ResourceClaimTemplate, from which one is made for each Pod.

use keelson_types::resource::v1::{
    ResourceClaim, ResourceClaimMut, ResourceClaimSpecMut, ResourceClaimTemplate, ResourceClaimTemplateMut,
    ResourceClaimTemplateSpecMut,
};
use keelson_types::view::View;

use super::{claim_spec, claim_status};
use crate::Context;
use crate::equivalence::same;
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, columns, join};
use crate::validation::Errors;
use crate::validation::metadata::validate_claim_metadata;

pub(crate) struct Claims;

impl Kind for Claims {
    type Object = ResourceClaimMut;

    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;
    const COLUMNS: &[Printed<Self>] =
        columns![NAME, text("State", "How far its allocation has come.", state), AGE];

    fn default(claim: &mut ResourceClaimMut) {
        claim_spec::default(claim.spec().ensure());
        claim_status::default(claim.status().ensure());
    }

    fn prepare(claim: &mut ResourceClaimMut, old: Option<ResourceClaim<'_>>, context: &Context<'_>) {
        claim_spec::prepare(claim.spec().ensure(), old.unwrap_or_else(View::unset).spec(), context);
    }

    fn prepare_status(claim: &mut ResourceClaimMut, old: ResourceClaim<'_>, context: &Context<'_>) {
        claim_status::prepare(claim.status().ensure(), old.status(), context);
    }

    fn validate(
        claim: ResourceClaim<'_>,
        old: Option<ResourceClaim<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        match old {
            None => claim_spec::validate_admin_access(claim.spec(), context, errors),
            Some(old) if !same::<ResourceClaimSpecMut>(claim.spec(), old.spec()) => {
                errors.changed(claim.spec())
            }
            Some(_) => {}
        }
        claim_spec::validate(claim.spec(), context, errors);
    }

    fn validate_status(
        claim: ResourceClaim<'_>,
        old: ResourceClaim<'_>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        claim_status::validate(claim, old.status(), context, errors);
    }

    /// A write to the status is recorded as owning the metadata that it was not allowed to change.
    fn unowned_fields(subresource: &str) -> Option<Paths> {
        (subresource == "status").then_some(&[&["spec"]])
    }
}

pub(crate) struct ClaimTemplates;

impl Kind for ClaimTemplates {
    type Object = ResourceClaimTemplateMut;

    const COLUMNS: &[Printed<Self>] = columns![NAME, AGE];

    fn default(template: &mut ResourceClaimTemplateMut) {
        claim_spec::default(template.spec().ensure().spec().ensure());
    }

    fn prepare(
        template: &mut ResourceClaimTemplateMut,
        old: Option<ResourceClaimTemplate<'_>>,
        context: &Context<'_>,
    ) {
        let old = old.unwrap_or_else(View::unset).spec().spec();
        claim_spec::prepare(template.spec().ensure().spec().ensure(), old, context);
    }

    fn validate(
        template: ResourceClaimTemplate<'_>,
        old: Option<ResourceClaimTemplate<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = template.spec();
        match old {
            None => claim_spec::validate_admin_access(spec.spec(), context, errors),
            Some(old) if !same::<ResourceClaimTemplateSpecMut>(spec, old.spec()) => errors.changed(spec),
            Some(_) => {}
        }
        validate_claim_metadata(spec.metadata(), errors);
        claim_spec::validate(spec.spec(), context, errors);
    }
}

fn state(claim: ResourceClaim<'_>) -> String {
    let is_deleted = claim.metadata().deletion_timestamp().is_set();
    let is_allocated = claim.status().allocation().is_set();
    let states = [
        ("deleted", is_deleted),
        ("pending", !is_allocated && !is_deleted),
        ("allocated", is_allocated),
        ("reserved", is_allocated && !claim.status().reserved_for().is_empty()),
    ];
    join(states.iter().filter(|(_, holds)| *holds).map(|(name, _)| name), ",")
}
