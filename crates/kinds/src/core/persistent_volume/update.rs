//! How a PersistentVolume may change. Its data stays where it is.

use keelson_object::Value;
use keelson_types::core::v1::{PersistentVolumeSpec, PersistentVolumeSpecMut, VolumeNodeAffinityMut};
use keelson_types::view::{Editor, View};

use super::sources::SOURCES;
use crate::equivalence::same;
use crate::validation::{Errors, Place, at};

/// Each beta label of nodes, and the one that replaced it.
const GRADUATED_LABELS: [(&str, &str); 5] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
];

pub(super) fn validate(spec: PersistentVolumeSpec<'_>, old: PersistentVolumeSpec<'_>, errors: &mut Errors) {
    let (mut source, old_source) = (source_of(spec), source_of(old));
    // A driver that learns to expand volumes may need a Secret for it.
    if let Some(csi) = PersistentVolumeSpecMut::new(&mut source).csi().get()
        && !old.csi().controller_expand_secret_ref().is_set()
    {
        csi.controller_expand_secret_ref().clear();
    }
    if !same::<PersistentVolumeSpecMut>(View::new(&source), View::new(&old_source)) {
        errors.forbidden(
            spec.with_child("persistentvolumesource"),
            "spec.persistentvolumesource is immutable after creation",
        );
    }
    if !spec.volume_mode().same_as(&old.volume_mode()) {
        errors.changed(at("volumeMode").showing(spec.volume_mode().get()));
    }
    if old.node_affinity().is_set() && !keeps_affinity(spec, old) {
        errors.invalid(
            at("nodeAffinity"),
            "field is immutable, but a beta label may give way to its successor",
        );
    }
    if old.volume_attributes_class_name().is_set() && !spec.volume_attributes_class_name().is_set() {
        errors.forbidden(spec.volume_attributes_class_name(), "may not be removed once set");
    }
}

fn source_of(spec: PersistentVolumeSpec<'_>) -> Value {
    let sources = spec.members().filter(|(member, _)| SOURCES.iter().any(|(source, _)| source == member));
    Value::Map(sources.map(|(member, source)| (member, source.value())).collect())
}

fn keeps_affinity(spec: PersistentVolumeSpec<'_>, old: PersistentVolumeSpec<'_>) -> bool {
    let mut before = Value::from(old.node_affinity().value());
    let before = VolumeNodeAffinityMut::new(&mut before);
    let terms = before.required().get().into_iter().flat_map(|nodes| nodes.node_selector_terms().each());
    for (term, now) in terms.zip(spec.node_affinity().required().node_selector_terms().iter()) {
        for (expression, now) in term.match_expressions().each().zip(now.match_expressions().iter()) {
            // A label with no successor may become empty here: that is reported as a bad key.
            let successor = GRADUATED_LABELS.iter().find(|(beta, _)| expression.view().key() == beta);
            if now.key() == successor.map_or("", |(_, label)| label) {
                expression.key().copy_from(now.key());
            }
        }
    }
    same::<VolumeNodeAffinityMut>(before.view(), spec.node_affinity())
}
