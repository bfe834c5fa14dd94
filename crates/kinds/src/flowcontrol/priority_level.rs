//! PriorityLevelConfigurations: each one's share of the server, and how its requests queue.

use keelson_object::Value;
use keelson_types::flowcontrol::v1::{
    LimitedPriorityLevelConfiguration, PriorityLevelConfiguration, PriorityLevelConfigurationMut,
    QueuingConfiguration,
};
use keelson_types::view::Int;

use super::beta::ZERO_SHARES;
use super::{CATCH_ALL, EXEMPT, default_priority_levels, validate_condition_types, validate_fixed_spec};
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, columns};
use crate::validation::{Errors, in_range, non_negative, positive};
use crate::{Context, Gate};

/// A flow's hand of queues is dealt from one hash.
const HASH_BITS: f64 = 60.0;

type Level<'a> = PriorityLevelConfiguration<'a>;

pub(crate) struct PriorityLevels;

impl Kind for PriorityLevels {
    type Object = PriorityLevelConfigurationMut;

    const COUNTS_GENERATIONS: bool = true;
    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Type", "Whether its requests are limited.", |level| level.spec().r#type().to_string()),
        typed("NominalConcurrencyShares", "string", "Its share of the server.", |level| {
            cell(level.spec().limited().nominal_concurrency_shares())
        }),
        typed("Queues", "string", "How many queues it has.", |level| cell(queuing(level).queues())),
        typed("HandSize", "string", "How many of them a flow may use.", |level| cell(
            queuing(level).hand_size()
        )),
        typed("QueueLengthLimit", "string", "How many requests wait in one.", |level| {
            cell(queuing(level).queue_length_limit())
        }),
        AGE,
    ];

    fn default(level: &mut PriorityLevelConfigurationMut) {
        let spec = level.spec().ensure();
        if let Some(exempt) = spec.exempt().get() {
            exempt.nominal_concurrency_shares().or_default(0);
            exempt.lendable_percent().or_default(0);
        }
        let Some(limited) = spec.limited().get() else { return };
        limited.nominal_concurrency_shares().or_default(30);
        limited.lendable_percent().or_default(0);
        if let Some(queuing) = limited.limit_response().ensure().queuing().get() {
            queuing.hand_size().or_if_zero(8);
            queuing.queues().or_if_zero(64);
            queuing.queue_length_limit().or_if_zero(50);
        }
    }

    fn validate(level: Level<'_>, old: Option<Level<'_>>, context: &Context<'_>, errors: &mut Errors) {
        let (name, spec) = (level.metadata().name().get(), level.spec());
        if level.metadata().annotations().contains_key(ZERO_SHARES) {
            errors.forbidden(level.metadata().annotations(), format!("may not hold {ZERO_SHARES}"));
        }
        if (name == EXEMPT) != (spec.r#type() == "Exempt") {
            errors.invalid(spec.r#type(), "must be Exempt if and only if the name is \"exempt\"");
        }
        match spec.r#type().get() {
            "Exempt" => {
                errors.unset(spec.limited(), "may be set only when type is Limited");
                errors.check(spec.exempt().nominal_concurrency_shares(), non_negative);
                errors.check(spec.exempt().lendable_percent(), in_range(0..=100));
            }
            "Limited" => {
                errors.unset(spec.exempt(), "may be set only when type is Exempt");
                if errors.set(spec.limited()) {
                    validate_limits(spec.limited(), errors);
                }
                let has_none = |level: Level<'_>| {
                    level.spec().limited().nominal_concurrency_shares().option() == Some(0)
                };
                if has_none(level)
                    && context.drops(Gate::ZeroLimitedNominalConcurrencyShares, old.is_some_and(has_none))
                {
                    errors.check(spec.limited().nominal_concurrency_shares(), positive);
                }
            }
            _ => errors.unsupported(spec.r#type(), &["Exempt", "Limited"]),
        }
        // Operators may tune `spec.exempt`.
        if name == CATCH_ALL || (name == EXEMPT && (spec.r#type() != "Exempt" || spec.limited().is_set())) {
            validate_fixed_spec(name, spec, default_priority_levels(), errors);
        }
    }

    fn validate_status(level: Level<'_>, _: Level<'_>, _: &Context<'_>, errors: &mut Errors) {
        validate_condition_types(
            level.status().conditions().iter().map(|condition| condition.r#type()),
            errors,
        );
    }
}

fn validate_limits(limits: LimitedPriorityLevelConfiguration<'_>, errors: &mut Errors) {
    errors.check(limits.nominal_concurrency_shares(), non_negative);
    errors.check(limits.lendable_percent(), in_range(0..=100));
    errors.check(limits.borrowing_limit_percent(), non_negative);
    let response = limits.limit_response();
    match response.r#type().get() {
        "Reject" => _ = errors.unset(response.queuing(), "may be set only when type is Queue"),
        "Queue" if errors.set(response.queuing()) => validate_queuing(response.queuing(), errors),
        _ => _ = errors.one_of(response.r#type(), &["Queue", "Reject"]),
    }
}

fn validate_queuing(queuing: QueuingConfiguration<'_>, errors: &mut Errors) {
    let (queues, hand) = (queuing.queues(), queuing.hand_size());
    errors.check(queuing.queue_length_limit(), positive);
    errors.check(queues, in_range(1..=10_000_000));
    if errors.check(hand, in_range(1..=queues.get()))
        && (queues.get() as f64).log2() * hand.get() as f64 > HASH_BITS
    {
        errors.invalid(hand, format!("is too large to deal from {} queues", queues.get()));
    }
}

fn queuing(level: Level<'_>) -> QueuingConfiguration<'_> {
    level.spec().limited().limit_response().queuing()
}

fn cell(number: Int<'_>) -> Value {
    number.option().map_or_else(|| "<none>".into(), Value::from)
}
