//! Where a container sees volumes: as directories, or as block devices.

use keelson_types::core::v1::{Container, MountPropagationMode, VolumeMount};
use keelson_types::view::View;

use super::volumes::{Volumes, descending_path};
use crate::validation::{Errors, Seen, no_backsteps};

pub(super) fn validate<'a>(container: Container<'a>, volumes: &Volumes<'a>, errors: &mut Errors) {
    let (mounts, devices) = (container.volume_mounts(), container.volume_devices());
    let device_names: Seen<_> = devices.iter().map(|device| device.name().get()).collect();
    let device_paths: Seen<_> = devices.iter().map(|device| device.device_path().get()).collect();

    let mut mount_paths = Seen::default();
    for mount in mounts.iter() {
        let (name, path) = (mount.name(), mount.mount_path());
        errors.present(name);
        if !volumes.valid.contains(&name.get()) {
            errors.not_found(name);
        }
        if device_names.contains(&name.get()) {
            errors.invalid(name, "must not also be in volumeDevices");
        }
        errors.present(path);
        if !mount_paths.insert(path.get()) || device_paths.contains(&path.get()) {
            errors.invalid(path, "must be unique among the container's mounts and devices");
        }
        if mount.sub_path().is_set() && mount.sub_path_expr().is_set() {
            errors.invalid(mount.sub_path_expr(), "may not be specified with `subPath`");
        }
        errors.relocating(mount, mounts, |errors| validate_options(mount, container, errors));
    }
    if devices.is_empty() {
        return;
    }

    let mount_names: Seen<_> = mounts.iter().map(|mount| mount.name().get()).collect();
    let (mut names, mut paths) = (Seen::default(), Seen::default());
    for device in devices.iter() {
        let (name, path) = (device.name(), device.device_path());
        if (errors.present(name) && !names.insert(name.get())) || mount_names.contains(&name.get()) {
            errors.invalid(name, "must be unique among the container's mounts and devices");
        }
        if !volumes.valid.contains(&name.get()) {
            errors.not_found(name);
        } else if !volumes.claimed.contains(&name.get()) {
            errors.invalid(
                name,
                "must be a persistentVolumeClaim or ephemeral volume to be used as a block device",
            );
        }
        errors.require(path, no_backsteps);
        if !paths.insert(path.get()) || mount_paths.contains(&path.get()) {
            errors.invalid(path, "must be unique among the container's mounts and devices");
        }
    }
}

fn validate_options(mount: VolumeMount<'_>, container: Container<'_>, errors: &mut Errors) {
    errors.check_unless_blank(mount.sub_path(), descending_path);
    errors.check_unless_blank(mount.sub_path_expr(), descending_path);

    let propagation = mount.mount_propagation();
    errors.one_of_if_set(propagation, MountPropagationMode::VALUES);
    if propagation == "Bidirectional" && !container.security_context().privileged().get() {
        errors.forbidden(propagation, "may be 'Bidirectional' only in a privileged container");
    }

    let Some(recursive) = mount.recursive_read_only().if_set() else { return };
    if errors.one_of(recursive, &["Disabled", "Enabled", "IfPossible"]) && recursive != "Disabled" {
        if !mount.read_only().get() {
            errors.forbidden(recursive, "may only be specified when `readOnly` is true");
        }
        if propagation.is_set() && propagation != "None" {
            errors.forbidden(recursive, "may only be specified when `mountPropagation` is 'None' or unset");
        }
    }
}
