//! VolumeAttributesClasses.

use keelson_types::storage::v1::{VolumeAttributesClass, VolumeAttributesClassMut};

use super::storage_class::validate_provisioning;
use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::Errors;

pub(crate) struct AttributesClasses;

impl Kind for AttributesClasses {
    type Object = VolumeAttributesClassMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("DriverName", "The driver that it is for.", |class| class.driver_name().to_string()),
        AGE
    ];

    fn validate(
        class: VolumeAttributesClass<'_>,
        old: Option<VolumeAttributesClass<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        validate_provisioning(class.driver_name(), class.parameters(), errors);
        errors.present(class.parameters());
        if let Some(old) = old {
            errors.frozen(class.driver_name(), old.driver_name());
            errors.frozen(class.parameters(), old.parameters());
        }
    }
}
