//! CSIDrivers.

use keelson_object::value;
use keelson_types::storage::v1::{CSIDriver, CSIDriverMut};
use keelson_types::view::Editor;

use crate::kind::Kind;
use crate::table::{Printed, UNSET, columns, join};
use crate::validation::{Below, Errors, Place, Seen, in_range, metadata};
use crate::{Context, Gate};

const MODES: &[&str] = &["Persistent", "Ephemeral"];

pub(crate) struct Drivers;

impl Kind for Drivers {
    type Object = CSIDriverMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        flag("AttachRequired", "Whether volumes are attached before they are mounted.", |driver| driver
            .spec()
            .attach_required()
            .get()),
        flag("PodInfoOnMount", "Whether it is told about the Pod.", |driver| driver
            .spec()
            .pod_info_on_mount()
            .get()),
        flag("StorageCapacity", "Whether it publishes its capacity.", |driver| driver
            .spec()
            .storage_capacity()
            .get()),
        text("TokenRequests", "The audiences of the tokens that it needs.", |driver| {
            let requests = driver.spec().token_requests();
            if requests.is_empty() {
                UNSET.to_owned()
            } else {
                join(requests.iter().map(|it| it.audience()), ",")
            }
        }),
        flag("RequiresRepublish", "Whether mounts are refreshed.", |driver| driver
            .spec()
            .requires_republish()
            .get()),
        text("Modes", "The kinds of volume that it has.", |driver| join(
            driver.spec().volume_lifecycle_modes().strings(),
            ","
        )),
        AGE,
    ];

    fn default(driver: &mut CSIDriverMut) {
        let spec = driver.spec().ensure();
        spec.attach_required().or_default(true);
        spec.fs_group_policy().or_default("ReadWriteOnceWithFSType");
        spec.pod_info_on_mount().or_default(false);
        spec.requires_republish().or_default(false);
        spec.se_linux_mount().or_default(false);
        spec.storage_capacity().or_default(false);
        spec.volume_lifecycle_modes().or_default(value!(["Persistent"]));
    }

    fn prepare(driver: &mut CSIDriverMut, old: Option<CSIDriver<'_>>, context: &Context<'_>) {
        let is_in_use = old.is_some_and(|old| old.spec().node_allocatable_update_period_seconds().is_set());
        if context.drops(Gate::MutableCSINodeAllocatableCount, is_in_use) {
            driver.spec().ensure().node_allocatable_update_period_seconds().clear();
        }
        // The generation counts changes, but starts at 0.
        if let Some(old) = old.filter(|old| !old.spec().same_as(&driver.view().spec())) {
            metadata::next_generation(driver.as_mut(), old.metadata());
        }
    }

    fn validate(driver: CSIDriver<'_>, old: Option<CSIDriver<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let (spec, modes) = (driver.spec(), driver.spec().volume_lifecycle_modes());
        errors.one_of(spec.fs_group_policy(), &["File", "None", "ReadWriteOnceWithFSType"]);
        errors.check_if_set(spec.node_allocatable_update_period_seconds(), in_range(10..=i64::MAX));
        for mode in modes.strings().filter(|mode| !MODES.contains(mode)) {
            errors.unsupported(modes.showing(mode), MODES);
        }
        let mut audiences = Seen::default();
        for request in spec.token_requests().iter() {
            if errors.unique(&mut audiences, request.audience().get(), request.audience()) {
                errors.check_if_set(request.expiration_seconds(), in_range(600..=1 << 32));
            }
        }
        if let Some(old) = old.map(|old| old.spec()) {
            errors.immutable(modes, old.volume_lifecycle_modes());
            if !spec.attach_required().same_as(&old.attach_required()) {
                errors.changed(Below(spec, "attachedRequired"));
            }
        }
    }
}
