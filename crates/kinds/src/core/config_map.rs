//! ConfigMaps.

use keelson_types::core::v1::{ConfigMap, ConfigMapMut};
use keelson_types::view::{Flag, Node};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns, count};
use crate::validation::{Errors, Place, at, config_key};

/// The most that the values of a ConfigMap or a Secret may hold together.
pub(super) const DATA_BYTES: usize = 1024 * 1024;

pub(crate) struct ConfigMaps;

impl Kind for ConfigMaps {
    type Object = ConfigMapMut;

    const PRINTED: &[&str] = &["binaryData.keys", "data.keys"];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        typed("Data", "string", "The number of keys.", |map| count(
            map.data().len() + map.binary_data().len()
        )),
        AGE,
    ];

    fn validate(map: ConfigMap<'_>, old: Option<ConfigMap<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let mut bytes = 0;
        for (key, text) in map.data().iter() {
            errors.check_within(text, key, config_key);
            if map.binary_data().contains_key(key) {
                errors.invalid(text.showing(key), "duplicate of key present in binaryData");
            }
            bytes += text.get().len();
        }
        for (key, binary) in map.binary_data().iter() {
            errors.check_within(binary, key, config_key);
            bytes += binary.len();
        }
        if bytes > DATA_BYTES {
            errors.too_long(at("[]"), DATA_BYTES);
        }
        if let Some(old) = old {
            let contents = [(*map.data(), *old.data()), (*map.binary_data(), *old.binary_data())];
            validate_frozen(map.immutable(), old.immutable(), &contents, errors);
        }
    }
}

/// Once `immutable` is true, neither it nor the contents may change.
pub(super) fn validate_frozen(
    flag: Flag<'_>,
    old: Flag<'_>,
    contents: &[(Node<'_>, Node<'_>)],
    errors: &mut Errors,
) {
    if old.get() {
        for (field, _) in [(*flag, *old)].iter().chain(contents).filter(|(field, old)| !field.same_as(old)) {
            errors.forbidden(field, "field is immutable when `immutable` is set");
        }
    }
}
