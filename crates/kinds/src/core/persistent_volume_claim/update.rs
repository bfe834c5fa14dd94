//! How a claim may change: it gets a volume and a class once, and when bound it can be resized.

use keelson_object::Value;
use keelson_types::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpecMut};
use keelson_types::view::Editor;

use crate::core::compute_resources::STORAGE;
use crate::core::persistent_volume::CLASS_ANNOTATION;
use crate::equivalence::same;
use crate::validation::{Errors, Place, at};
use crate::{Context, Gate};

pub(super) fn validate(
    claim: PersistentVolumeClaim<'_>,
    old: PersistentVolumeClaim<'_>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let (spec, before) = (claim.spec(), old.spec());
    let annotations = claim.metadata().annotations();
    let (annotated, was_annotated) =
        (annotations.get(CLASS_ANNOTATION), old.metadata().annotations().get(CLASS_ANNOTATION));
    let gains_class = !before.storage_class_name().is_set()
        && spec
            .storage_class_name()
            .option()
            .is_some_and(|class| was_annotated.is_none_or(|was| was == class));
    let moved_to_field = gains_class && annotated.is_none();
    if !moved_to_field && annotated.unwrap_or_default() != was_annotated.unwrap_or_default() {
        errors.changed(annotations.with_child(CLASS_ANNOTATION).showing(annotated));
    }

    // Undo the changes that are allowed. Nothing else may differ.
    let (size, old_size) =
        (spec.resources().requests().at(STORAGE), before.resources().requests().at(STORAGE));
    let mut undone = Value::from(spec.value());
    let undone = PersistentVolumeClaimSpecMut::new(&mut undone);
    if !before.volume_name().is_set() {
        undone.volume_name().clear();
    }
    if gains_class {
        undone.storage_class_name().clear();
    }
    if claim.status().phase() == "Bound" {
        undone.volume_attributes_class_name().copy_from(before.volume_attributes_class_name());
        if spec.resources().requests().is_set() {
            undone.resources().ensure().requests().insert(STORAGE, old_size.value());
        }
    }
    if !same::<PersistentVolumeClaimSpecMut>(undone.view(), before) {
        let exceptions = "except resources.requests and volumeAttributesClassName for bound claims";
        errors.forbidden(spec, format!("spec is immutable after creation {exceptions}"));
    }

    // A failed expansion may be tried again with a smaller size.
    if size.get() < old_size.get() {
        let field = spec.resources().requests().with_child(STORAGE);
        if context.drops(Gate::RecoverVolumeExpansionFailure, old.status().allocated_resources().is_set()) {
            errors.forbidden(field, "field can not be less than previous value");
        } else if size.get() <= old.status().capacity().at(STORAGE).get() {
            errors.forbidden(field, "field can not be less than status.capacity");
        }
    }
    if !spec.volume_mode().same_as(&before.volume_mode()) {
        errors.changed(at("volumeMode").showing(spec.volume_mode().get()));
    }
    let class = spec.volume_attributes_class_name();
    let applied = old.status().current_volume_attributes_class_name().is_set();
    if applied && class.is_empty() && !class.same_as(&before.volume_attributes_class_name()) {
        errors.forbidden(class, "may not be cleared once status.currentVolumeAttributesClassName is set");
    }
}
