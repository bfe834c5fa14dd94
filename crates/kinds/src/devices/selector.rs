//! The CEL expressions that select devices. The scheduler evaluates them; here they are checked and priced.

use keelson_cel::{Environment, Type};
use keelson_types::resource::v1::DeviceSelector;
use keelson_types::view::{ListOf, Text};

use super::parts::{MAX_DOMAIN_BYTES, MAX_IDENTIFIER_BYTES, MAX_ITEMS};
use crate::validation::Errors;
use crate::{Context, Gate};

const MAX_BYTES: usize = 10 * 1024;
const MAX_COST: u64 = 1_000_000;

pub(super) fn validate_selectors<'a>(
    selectors: ListOf<'a, DeviceSelector<'a>>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    errors.max_items(selectors, MAX_ITEMS);
    for cel in selectors.iter().map(|selector| selector.cel()) {
        if errors.set(cel) && errors.max_bytes(cel.expression(), MAX_BYTES) {
            validate_expression(cel.expression(), context, errors);
        }
    }
}

fn validate_expression(expression: Text<'_>, context: &Context<'_>, errors: &mut Errors) {
    match Environment::new().variable("device", device(context)).bind_macro().compile(expression.get()) {
        Err(error) => errors.invalid(expression, format!("compilation failed: {error}")),
        Ok(program) if !program.result_type().is_bool() && !program.result_type().is_any() => {
            errors.invalid(expression, format!("must evaluate to bool, not {}", program.result_type()));
        }
        Ok(program) if program.max_cost() > MAX_COST => {
            errors.forbidden(expression, format!("too complex, exceeds cost limit of {MAX_COST}"));
        }
        Ok(_) => {}
    }
}

fn device(context: &Context<'_>) -> Type {
    const MAX_ENTRIES: Option<u64> = Some(32);
    const MAX_VALUE_BYTES: u64 = 64;
    let [domain, identifier] =
        [MAX_DOMAIN_BYTES, MAX_IDENTIFIER_BYTES].map(|bytes| Type::STRING.with_max_size(bytes as u64));
    let by_name = |value| {
        Type::keyed_map(domain.clone(), Type::keyed_map(identifier.clone(), value, MAX_ENTRIES), MAX_ENTRIES)
    };
    let fields = [
        ("driver", domain.clone(), true),
        ("attributes", by_name(Type::ANY.with_max_size(MAX_VALUE_BYTES)), true),
        ("capacity", by_name(Type::QUANTITY), true),
    ];
    let gated = ("allowMultipleAllocations", Type::BOOL.with_max_size(1), true);
    Type::object(fields.into_iter().chain(context.is_on(Gate::DRAConsumableCapacity).then_some(gated)))
}
