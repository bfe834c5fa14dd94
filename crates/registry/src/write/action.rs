//! POSTs that store nothing under their own name: reviews, tokens, bindings and evictions.

use jiff::Timestamp;
use keelson_object::ownership::SingleVersion;
use keelson_object::{Status, Str, Value};

use super::identity;
use crate::{Attempt, AttemptOptions, Operation, Registry, Request, Served, WriteOptions, kinds, metadata};

impl Registry {
    /// Gives the body of a create or an update its type and its defaults, as an audit event shows it.
    pub fn complete_body(&self, request: &Request, body: &mut Value) {
        request.body_type().label(body);
        match self.action_for(request) {
            Some(route) => route.action.default(body),
            None if request.carries_own_kind() => request.resource.rules.default(body),
            None => {}
        }
    }

    fn action_for(&self, request: &Request) -> Option<&crate::ActionRoute> {
        let resource = &request.resource;
        self.wiring().actions.iter().find(|route| {
            resource.group == route.group
                && resource.plural == route.resource
                && request.subresource == route.subresource
        })
    }

    pub(super) async fn perform(
        &self,
        request: &Request,
        mut body: Value,
        options: &WriteOptions,
    ) -> Result<Served, Status> {
        let (resource, body_type) = (&request.resource, request.body_type());
        body_type.label(&mut body);
        identity::place_in_namespace(request, &mut body)?;
        // The UID of either is a precondition on its Pod or ServiceAccount.
        if !matches!(body_type.kind.as_str(), "Binding" | "TokenRequest") {
            identity::clear_server_fields(&mut body);
        }
        let route = self.action_for(request);
        if let Some(route) = route {
            route.action.default(&mut body);
            let ownership = request.ownership(&options.manager, Timestamp::now(), &SingleVersion);
            ownership.update(None, &mut body).await;
        }

        let name = if request.name.is_empty() {
            Str::from(metadata(&body).name().get())
        } else {
            request.name.clone()
        };
        let attempt = Attempt {
            request,
            operation: Operation::Create,
            name: &name,
            old: None,
            dry_run: options.dry_run,
            options: AttemptOptions::Write(options),
            marks: None,
        };
        self.mutate(&attempt, &mut body).await?;
        self.wiring().admission.validate(&attempt, Some(&body)).await?;

        match route {
            Some(route) => {
                let schema =
                    request.subresource().map_or(&resource.schema, |subresource| &subresource.schema);
                Served::from_tree(route.action.perform(request, body, options).await?, schema)
            }
            None => {
                kinds::perform(self, request, &name, &body, options.dry_run).await?;
                Served::success(Some(201), None)
            }
        }
    }
}
