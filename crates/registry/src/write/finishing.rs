//! The three steps that turn an admitted object into the one to store.

use jiff::Timestamp;
use keelson_kinds::{Context, equivalent};
use keelson_object::{Status, Value, ownership};
use keelson_store::Write;

use super::identity;
use crate::{Lookup, Registry, Request, kinds, metadata, version};

pub(super) struct Finishing<'a> {
    pub(super) registry: &'a Registry,
    pub(super) request: &'a Request,
    pub(super) live: Option<&'a Value>,
    pub(super) now: Timestamp,
}

impl Finishing<'_> {
    /// Gives the writes that make the object's claims good, which are committed with it.
    pub(super) fn prepare(&self, object: &mut Value, dry_run: bool) -> Result<Vec<Write>, Status> {
        let Self { registry, request, live, now } = *self;
        let resource = request.resource.stored();
        match live {
            Some(live) => identity::succeed(request, live, object)?,
            None => {
                let taken = |name: &str| registry.objects().get(resource, &request.namespace, name).is_some();
                identity::christen(object, now, taken);
            }
        }
        let claims = kinds::claim(registry, request, object, live, dry_run)?;
        self.in_context(|context| resource.rules.prepare(object, live, context));
        *object = version::normalized(std::mem::take(object), &resource.schema)?;
        Ok(claims)
    }

    pub(super) fn validate(&self, object: &Value) -> Result<(), Status> {
        let resource = self.request.resource.stored();
        self.in_context(|context| {
            let errors = resource.rules.validate(object, self.live, context);
            if !errors.is_empty() {
                return Err(Status::invalid(
                    resource.qualified_kind(),
                    metadata(object).name().get(),
                    &errors,
                ));
            }
            resource.rules.warnings(object, self.live, context).into_iter().for_each(context.warn);
            Ok(())
        })
    }

    /// What `prepare` set can call for defaults of its own, and an object is held as it is served.
    /// It tells whether those changed a new object's status, which makes the entry stale.
    pub(super) fn complete(&self, object: &mut Value) -> bool {
        let resource = self.request.resource.stored();
        let status = object.get("status").filter(|_| self.live.is_none()).cloned();
        resource.rules.default(object);
        if let Some(live) = self.live {
            ownership::restore_times(live, object, |a, b| equivalent(&resource.schema, Some(a), Some(b)));
        }
        status.is_some_and(|status| object.get("status") != Some(&status))
    }

    fn in_context<T>(&self, work: impl FnOnce(&Context<'_>) -> T) -> T {
        let Self { registry, request, now, .. } = *self;
        work(&Context {
            // A Scale has been folded into its parent, which is then written as a whole.
            subresource: if request.carries_own_kind() { request.subresource } else { "" },
            api_version: &request.resource.api_version,
            now,
            policy: &registry.config().policy,
            requester: &|| request.user.to_value(),
            namespace: &|| Lookup::new(registry.objects(), "", "namespaces").value("", &request.namespace),
            sent_empty: request.sent_empty.get().map_or(&[], Vec::as_slice),
            warn: &|warning| request.warnings.add(warning),
        })
    }
}
