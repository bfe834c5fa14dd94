//! StorageClasses.

use std::collections::{BTreeMap, BTreeSet};

use keelson_types::meta::v1::ObjectMeta;
use keelson_types::storage::v1::{StorageClass, StorageClassMut, VolumeBindingMode};
use keelson_types::view::{MapOf, Text};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::{Errors, Seen, Warnings, qualified_name};

const MAX_PARAMETERS: usize = 512;
const MAX_PARAMETER_BYTES: usize = 256 * 1024;
const DEFAULT_MARKS: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

/// Whether the class is marked as the one for claims that name none.
pub fn is_default_storage_class(metadata: ObjectMeta<'_>) -> bool {
    DEFAULT_MARKS.iter().any(|mark| metadata.annotations().get(mark) == Some("true"))
}

pub(crate) struct StorageClasses;

impl Kind for StorageClasses {
    type Object = StorageClassMut;

    const COLUMNS: &[Printed<Self>] = columns![
        text("Name", "The name of the class, and whether it is a default.", marked_name).naming(),
        text("Provisioner", "What creates its volumes.", |class| class.provisioner().to_string()),
        text("ReclaimPolicy", "What becomes of a released volume.", |class| class
            .reclaim_policy()
            .to_string()),
        text("VolumeBindingMode", "When a claim is bound.", |class| class.volume_binding_mode().to_string()),
        typed("AllowVolumeExpansion", "string", "Whether its volumes can grow.", |class| {
            class.allow_volume_expansion().get().into()
        }),
        AGE,
    ];

    fn default(class: &mut StorageClassMut) {
        class.reclaim_policy().or_default("Delete");
        class.volume_binding_mode().or_default("Immediate");
    }

    fn validate(
        class: StorageClass<'_>,
        old: Option<StorageClass<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        validate_provisioning(class.provisioner(), class.parameters(), errors);
        if !class.reclaim_policy().is_empty() {
            errors.one_of(class.reclaim_policy(), &["Delete", "Retain"]);
        }
        errors.one_of(class.volume_binding_mode(), VolumeBindingMode::VALUES);
        validate_topologies(class, errors);

        let Some(old) = old else { return };
        errors.frozen(class.parameters(), old.parameters());
        errors.frozen(class.provisioner(), old.provisioner());
        errors.frozen(class.reclaim_policy(), old.reclaim_policy());
        errors.immutable(class.volume_binding_mode(), old.volume_binding_mode());
    }

    fn warn(class: StorageClass<'_>, _: Option<StorageClass<'_>>, warnings: &mut Warnings) {
        let requirements =
            class.allowed_topologies().iter().flat_map(|term| term.match_label_expressions().iter());
        requirements.for_each(|requirement| warnings.node_label(requirement.key()));
    }
}

fn marked_name(class: StorageClass<'_>) -> String {
    let mark = if is_default_storage_class(class.metadata()) { " (default)" } else { "" };
    format!("{}{mark}", class.metadata().name())
}

/// The driver that a class names, and what it passes to that driver.
pub(super) fn validate_provisioning<'a>(
    driver: Text<'a>,
    parameters: MapOf<'a, Text<'a>>,
    errors: &mut Errors,
) {
    errors.require(driver, |name| qualified_name(&name.to_lowercase()));
    if parameters.len() > MAX_PARAMETERS {
        return errors.too_long(parameters, MAX_PARAMETERS);
    }
    if parameters.contains_key("") {
        errors.invalid(parameters, "a key may not be empty");
    }
    errors.max_total_bytes(parameters, MAX_PARAMETER_BYTES);
}

/// Terms are compared as sets. Stock reports an empty one as a duplicate.
fn validate_topologies(class: StorageClass<'_>, errors: &mut Errors) {
    let mut seen = Seen::from_iter([BTreeMap::new()]);
    for term in class.allowed_topologies().iter() {
        let requirements = term.match_label_expressions();
        errors.distinct(requirements.iter().map(|requirement| requirement.key()));
        for requirement in requirements.iter() {
            errors.check(requirement.key(), qualified_name);
            errors.present(requirement.values());
            errors.distinct(requirement.values().iter());
        }
        let meaning =
            requirements.iter().map(|one| (one.key().get(), BTreeSet::from_iter(one.values().strings())));
        errors.unique(&mut seen, meaning.collect(), requirements);
    }
}
