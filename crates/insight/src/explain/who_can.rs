//! `/keelson/who-can`: the subjects that RBAC allows one request.

use keelson_auth::{Access, Authorizer, Mode, Target};
use keelson_object::{Qualified, Status, Value, value};
use keelson_registry::Objects;
use keelson_server::Question;

use super::sight::{Namespaces, Sight};
use super::{MAX_GRANTS, asked};

pub(crate) async fn who_can(
    authorizer: &Authorizer,
    objects: &Objects,
    question: Question<'_>,
) -> Result<Value, Status> {
    let access = asked::read(question.query, question.user)?;
    let in_any_namespace = question.query.flag("anyNamespace") == Some(true);
    if in_any_namespace && (!access.namespace().is_empty() || matches!(access.target, Target::Path(_))) {
        return Err(Status::bad_request("anyNamespace goes with neither a namespace nor a path"));
    }
    let namespaces = if in_any_namespace { Namespaces::All } else { Namespaces::One(access.namespace()) };
    let mut sight = Sight::new(authorizer, objects, question.user);
    if !sight.sees_some_bindings(namespaces).await {
        let why = format!(
            "User {:?} cannot ask who can: that needs the right to list clusterrolebindings, or the \
             rolebindings of the namespace",
            question.user.name
        );
        return Err(Status::forbidden(Qualified::default(), "", why));
    }
    let grants = if authorizer.has_rbac() {
        authorizer.grants_to_anyone(&access, in_any_namespace)
    } else {
        Vec::new()
    };
    let shown = sight.show(&grants, &access, MAX_GRANTS).await;
    Ok(value!({
        "request": asked::to_value(&access),
        "grants": shown.grants,
        "unasked": beside_rbac(authorizer, &access),
        "complete": sight.sees_all(namespaces).await,
        "truncated": shown.has_more,
    }))
}

/// The names of the other authorizers that may have a say in such a request.
pub(super) fn beside_rbac(authorizer: &Authorizer, access: &Access<'_>) -> Vec<String> {
    let has_a_say = |mode| match mode {
        Mode::Rbac | Mode::AlwaysDeny => false,
        Mode::Node => matches!(access.target, Target::Resource(_)),
        Mode::Abac | Mode::Webhook | Mode::AlwaysAllow => true,
    };
    authorizer.judges().into_iter().filter(|judge| has_a_say(judge.mode)).map(|judge| judge.name).collect()
}
