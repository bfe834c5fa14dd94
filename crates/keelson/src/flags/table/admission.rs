//! The flags for admission.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{list, number, path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "enable-admission-plugins" "LIST", "Admission plugins to run besides the default ones.",
        |o, text| o.config.admission.enable.extend(list(text)?);
    "disable-admission-plugins" "LIST", "Default admission plugins not to run.",
        |o, text| o.config.admission.disable.extend(list(text)?);
    "admission-control-config-file" "FILE", "An AdmissionConfiguration, with the settings of admission plugins.",
        |o, text| o.config.admission.file = path(text);
    "default-not-ready-toleration-seconds" "SECONDS" = "300", "How long a Pod tolerates a node that is not ready, unless it says.",
        |o, text| o.config.admission.not_ready_toleration_seconds = number::<u32>(text)?.into();
    "default-unreachable-toleration-seconds" "SECONDS" = "300", "How long a Pod tolerates an unreachable node, unless it says.",
        |o, text| o.config.admission.unreachable_toleration_seconds = number::<u32>(text)?.into();
    "allow-privileged" "", "Allow privileged containers. If unset, true with `up`, and otherwise false.",
        |o, text| o.config.allow_privileged = Some(switch(text)?);
    "admission-control" "LIST", "The admission plugins to run, in place of the default ones.",
        |o, text| o.config.admission.only.get_or_insert_default().extend(list(text)?);
};
