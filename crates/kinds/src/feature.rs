//! Fields behind a feature gate. While it is off they are dropped, unless the stored object has them.

use keelson_types::view::Editor;

use crate::{Context, Gate};

pub(crate) struct Feature<T: Editor> {
    pub(crate) gate: Gate,
    pub(crate) is_used: for<'a> fn(T::View<'a>) -> bool,
    pub(crate) drop: fn(&mut T),
}

/// `old` is unset in a create.
pub(crate) fn drop_disabled<T: Editor>(
    features: &[Feature<T>],
    object: &mut T,
    old: T::View<'_>,
    context: &Context<'_>,
) {
    for feature in features {
        if !context.is_on(feature.gate) && (feature.is_used)(object.view()) && !(feature.is_used)(old) {
            (feature.drop)(object);
        }
    }
}
