//! Tells from the bootstrap objects which release last served the data, be it stock or keelson.
//!
//! No release records its version. Each does leave the APIServices of its own API versions, and adds its
//! rules to the default roles.

use keelson_object::Value;
use keelson_registry::{AUTOMANAGED, Filter, Lookup, Objects};
use keelson_types::rbac::v1::ClusterRole;
use keelson_types::view::View;

use super::policy::is_kept_up_to_date;

const RBAC: &str = "rbac.authorization.k8s.io";

/// A minor release, and a role that has had a rule for this resource since then, whatever its gates.
const ADDITIONS: [(u8, &str, &str); 3] = [
    (30, "system:controller:validatingadmissionpolicy-status-controller", "validatingadmissionpolicies"),
    (31, "system:kube-scheduler", "leasecandidates"),
    (32, "system:kube-scheduler", "volumeattachments"),
];

/// The latest minor release that can have been the last to serve the data, if the data sets any limit.
/// Without RBAC the roles are not kept up to date, and so say nothing.
pub fn last_release_at_most(objects: &Objects, has_rbac: bool) -> Option<u8> {
    let roles = Lookup::new(objects, RBAC, "clusterroles");
    let by_roles = has_rbac.then(|| by_roles(&roles)).flatten();
    [by_api_versions(objects), by_roles, by_service_ranges(objects, &roles)].into_iter().flatten().min()
}

fn by_api_versions(objects: &Objects) -> Option<u8> {
    let services = Lookup::new(objects, "apiregistration.k8s.io", "apiservices");
    let served = ["v1", "v1beta3", "v1beta2"].map(|version| {
        let service = services.get("", &format!("{version}.flowcontrol.apiserver.k8s.io"));
        service.is_some_and(|service| service.label(AUTOMANAGED) == Some("onstart"))
    });
    match served {
        [false, false, true] => Some(25),
        [false, true, _] => Some(28),
        [true, true, _] => Some(31),
        [_, false, _] => None,
    }
}

fn by_roles(roles: &Lookup) -> Option<u8> {
    roles.value("", "system:kube-scheduler").filter(is_kept_up_to_date)?;
    let lacks = |(_, name, resource): &&(u8, &str, &str)| {
        !roles.value("", name).is_some_and(|role| names_resource(&role, resource))
    };
    ADDITIONS.iter().rev().take_while(lacks).last().map(|(minor, ..)| minor - 1)
}

/// 1.33 brought only what a gate can turn off, so any one of these things counts for it.
fn by_service_ranges(objects: &Objects, roles: &Lookup) -> Option<u8> {
    Lookup::new(objects, "", "services").get("default", "kubernetes")?;
    let ranges = objects.catalog().resource("networking.k8s.io", "servicecidrs")?;
    let is_later = objects.list(ranges, Filter::default()).next().is_some()
        || roles.get("", "system:controller:selinux-warning-controller").is_some()
        || roles
            .value("", "system:kubelet-api-admin")
            .is_some_and(|role| names_resource(&role, "nodes/configz"));
    (!is_later).then_some(32)
}

fn names_resource(role: &Value, resource: &str) -> bool {
    ClusterRole::new(role).rules().iter().any(|rule| rule.resources().contains(resource))
}
