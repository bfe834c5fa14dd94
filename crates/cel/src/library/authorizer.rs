//! Putting a question to the authorizer: `authorizer.group('apps').resource('deployments').check('get')`.

use keelson_object::Str;
use keelson_object::names::{dns1123_label, dns1123_subdomain};

use super::names::{AUTHORIZER, GROUP_CHECK, PATH_CHECK, RESOURCE_CHECK};
use super::{Args, Extension, Got, Row};
use crate::cost::Price::{Authorization, Selector, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};
use crate::{AccessCheck, Decision};

pub(super) const ROWS: &[Row] = &[
    (".serviceAccount(Authorizer, string, string) Authorizer", Unit, service_account),
    (".path(Authorizer, string) PathCheck", Unit, path),
    (".group(Authorizer, string) GroupCheck", Unit, |a| refine(a, GROUP_CHECK, |it| &mut it.group)),
    (".resource(GroupCheck, string) ResourceCheck", Unit, resource),
    (".subresource(ResourceCheck, string) ResourceCheck", Unit, |a| narrow(a, |it| &mut it.subresource)),
    (".namespace(ResourceCheck, string) ResourceCheck", Unit, |a| narrow(a, |it| &mut it.namespace)),
    (".name(ResourceCheck, string) ResourceCheck", Unit, |a| narrow(a, |it| &mut it.name)),
    (".fieldSelector(ResourceCheck, string) ResourceCheck", Selector, |a| {
        narrow(a, |it| &mut it.field_selector)
    }),
    (".labelSelector(ResourceCheck, string) ResourceCheck", Selector, |a| {
        narrow(a, |it| &mut it.label_selector)
    }),
    (".check(T, string) Decision for PathCheck ResourceCheck", Authorization, check),
    (".allowed(Decision) bool", Unit, |a| Ok(decision(a)?.allowed.into())),
    (".reason(Decision) string", Unit, |a| Ok(Val::Str(decision(a)?.reason.clone()))),
    (".errored(Decision) bool", Unit, |a| Ok(decision(a)?.error.is_some().into())),
    (".error(Decision) string", Unit, |a| Ok(Val::Str(decision(a)?.error.clone().unwrap_or_default()))),
];

type Part = fn(&mut AccessCheck) -> &mut Str;

fn question(args: Args<'_>) -> Got<AccessCheck> {
    args.extension(0, |it| if let Extension::Check(_, question) = it { Some(question.clone()) } else { None })
}

fn decision(args: Args<'_>) -> Got<&Decision> {
    args.extension(0, |it| if let Extension::Decision(decision) = it { Some(decision) } else { None })
}

/// The question with one part set to the second argument, as a value of the type `stage`.
fn refine(args: Args<'_>, stage: &'static str, part: Part) -> Outcome {
    let mut question = question(args)?;
    *part(&mut question) = args.str(1)?.clone();
    Ok(Extension::Check(stage, question).into())
}

fn narrow(args: Args<'_>, part: Part) -> Outcome {
    refine(args, RESOURCE_CHECK, part)
}

fn require_text(args: Args<'_>, what: &str) -> Got<()> {
    if args.str(1)?.trim().is_empty() { Err(failure!("{what} must not be empty")) } else { Ok(()) }
}

fn path(args: Args<'_>) -> Outcome {
    require_text(args, "path").and_then(|()| refine(args, PATH_CHECK, |it| it.path.get_or_insert_default()))
}

fn resource(args: Args<'_>) -> Outcome {
    require_text(args, "resource").and_then(|()| narrow(args, |it| &mut it.resource))
}

fn service_account(args: Args<'_>) -> Outcome {
    let (namespace, name) = (args.str(1)?, args.str(2)?);
    dns1123_subdomain(name).map_err(|rule| failure!("invalid service account name: {rule}"))?;
    dns1123_label(namespace).map_err(|rule| failure!("invalid service account namespace: {rule}"))?;
    let service_account = Some((namespace.clone(), name.clone()));
    Ok(Extension::Check(AUTHORIZER, AccessCheck { service_account, ..question(args)? }).into())
}

fn check(args: Args<'_>) -> Outcome {
    let question = AccessCheck { verb: args.str(1)?.clone(), ..question(args)? };
    let authorizer = args.authorizer.ok_or_else(|| failure!("there is no authorizer"))?;
    Ok(Extension::Decision(authorizer.check(&question)).into())
}
