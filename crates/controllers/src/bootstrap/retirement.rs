//! Deletes the bootstrap objects that another release had, and this one has not. Roles stay, as on stock.

use keelson_object::{Reason, Status};
use keelson_registry::{AUTOMANAGED, DeleteOptions, Lookup, Preconditions, Registry, metadata};

use super::{Wanted, flow_control};
use crate::target::Target;

pub(super) async fn run(registry: &Registry, wanted: &[(Target, Wanted)]) -> Result<(), Status> {
    let objects = registry.objects();
    let services = Lookup::new(objects, "apiregistration.k8s.io", "apiservices");
    let local = services.all().filter(|service| service.label(AUTOMANAGED) == Some("onstart"));
    let mut defaults: Vec<_> = local.map(|service| service.to_value()).collect();
    for plural in ["flowschemas", "prioritylevelconfigurations"] {
        let all = Lookup::new(objects, "flowcontrol.apiserver.k8s.io", plural);
        defaults.extend(all.all().map(|stored| stored.to_value()).filter(flow_control::is_default));
    }

    for object in defaults {
        let target = Target::of(objects, &object).filter(|it| wanted.iter().all(|(kept, _)| kept != it));
        let Some(target) = target else { continue };
        let options =
            DeleteOptions { preconditions: Preconditions::of(metadata(&object)), ..DeleteOptions::default() };
        match target.delete(registry, &options).await {
            // Somebody else has just changed it.
            Err(status) if !matches!(status.reason, Reason::Conflict | Reason::NotFound) => {
                return Err(status);
            }
            _ => {}
        }
    }
    Ok(())
}
