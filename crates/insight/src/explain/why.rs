//! `/keelson/why`: the decision on one request, with the grants behind it or the nearest misses.

use keelson_auth::{Access, Authorizer, Decision, Grant, Judge, MASTERS, Mode, with_implied_groups};
use keelson_object::{Qualified, Status, Str, Value, value};
use keelson_registry::{Objects, UserInfo};
use keelson_server::Question;

use super::sight::{Namespaces, Shown, Sight};
use super::who_can::beside_rbac;
use super::{MAX_GRANTS, asked, suggestion};

const MAX_MISSES: usize = 10;

pub(crate) async fn why(
    authorizer: &Authorizer,
    objects: &Objects,
    question: Question<'_>,
) -> Result<Value, Status> {
    let (caller, query) = (&**question.user, question.query);
    let groups = query.all("userGroup").into_iter().map(Str::from).collect();
    let named = UserInfo { name: query.text("user").into(), groups, ..UserInfo::default() };
    let other = (named != UserInfo::default()).then(|| with_implied_groups(named.clone()));
    let access = asked::read(query, other.as_ref().unwrap_or(caller))?;

    let mut sight = Sight::new(authorizer, objects, caller);
    let is_complete = sight.sees_all(Namespaces::One(access.namespace())).await;
    let may_ask_chain = other.is_none()
        || sight.may_review(access.namespace()).await
        || (!named.name.is_empty() && authorizer.authorize_impersonation(caller, &named).await.is_ok());
    if !may_ask_chain && !is_complete {
        let why = format!(
            "User {:?} cannot ask about another user: that needs the right to create subjectaccessreviews, \
             to impersonate the user, or to list all roles and bindings",
            caller.name
        );
        return Err(Status::forbidden(Qualified::default(), "", why));
    }

    let grants = if authorizer.has_rbac() { authorizer.grants(&access) } else { Vec::new() };
    let (decision, verdicts) = if may_ask_chain {
        authorizer.verdicts(&access).await
    } else {
        of_rbac(authorizer, &access, &grants)
    };
    let decided_by = match verdicts.last() {
        _ if access.user.in_group(MASTERS) => Some(MASTERS),
        last => last.filter(|_| decision.allowed || decision.denied).map(|(judge, _)| judge.name.as_str()),
    };
    let rbac_was_asked = verdicts.iter().any(|(judge, _)| judge.mode == Mode::Rbac);
    let (mut granted, mut missed, mut suggestion) = (Shown::default(), Shown::default(), Vec::new());
    if decision.allowed {
        granted = sight.show(&grants, &access, MAX_GRANTS).await;
    } else if rbac_was_asked {
        missed = sight.show(&authorizer.near_misses(&access), &access, MAX_MISSES).await;
        suggestion = suggestion::for_access(&access);
    }
    let unasked = if may_ask_chain { Vec::new() } else { beside_rbac(authorizer, &access) };
    Ok(value!({
        "request": asked::to_value(&access),
        "user": {"name": &access.user.name, "groups": access.user.groups.clone()},
        "allowed": decision.allowed,
        "decidedBy": decided_by,
        "authorizers": verdicts.iter().map(describe).collect::<Value>(),
        "unasked": unasked,
        "grants": granted.grants,
        "misses": missed.grants,
        "suggestion": suggestion,
        "complete": is_complete,
        "truncated": granted.has_more,
    }))
}

/// As much as a reader of all roles and bindings could work out. What another authorizer says is not theirs
/// to know: the Node authorizer's answer tells which Pods a node runs.
fn of_rbac(
    authorizer: &Authorizer,
    access: &Access<'_>,
    grants: &[Grant],
) -> (Decision, Vec<(Judge, Decision)>) {
    let is_superuser = access.user.in_group(MASTERS);
    let decision = Decision { allowed: is_superuser || !grants.is_empty(), ..Decision::default() };
    let rbac = authorizer.judges().into_iter().filter(|judge| judge.mode == Mode::Rbac && !is_superuser);
    let verdicts = rbac.map(|judge| (judge, decision.clone())).collect();
    (decision, verdicts)
}

fn describe((judge, decision): &(Judge, Decision)) -> Value {
    let (verdict, reason) = match decision {
        Decision { allowed: true, reason, .. } => ("allow", reason),
        Decision { error, .. } if !error.is_empty() => ("error", error),
        Decision { denied: true, reason, .. } => ("deny", reason),
        Decision { reason, .. } => ("none", reason),
    };
    // RBAC's own words name objects that the caller may have no right to see.
    let reason = if judge.mode == Mode::Rbac { "" } else { reason };
    value!({"name": &judge.name, "verdict": verdict, "reason": reason})
}
