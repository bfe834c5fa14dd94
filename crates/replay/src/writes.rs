//! The objects that the cases write, worked out without a server, as seeds for fuzzing.

use anyhow::Result;
use http::Method;
use keelson_object::{Str, Value};

use crate::case::{self, Action, Step};
use crate::variables::Variables;
use crate::{case_files, change};

pub struct Write {
    /// The resource, as the case names it.
    pub target: Str,
    /// An object to create, and perhaps an update of it.
    pub objects: Vec<Value>,
    /// What the update goes through, or `update`.
    pub subresource: Str,
}

/// Steps that need a saved answer or a default are left out.
pub fn writes() -> Result<Vec<Write>> {
    let variables = Variables { namespace: "ns".into(), saved: Value::Null };
    let cases = case_files("")?.iter().map(|file| case::read(file)).collect::<Result<Vec<_>>>()?;
    let steps = cases.iter().flatten().flat_map(|case| &case.steps);
    let (mut writes, mut base) = (Vec::new(), (Str::default(), Value::Null));
    for step in steps.filter_map(|step| Step::parse(&variables.expand(step).ok()?).ok()) {
        let mut add = |target: &Str, objects, subresource: &str| {
            writes.push(Write { target: target.clone(), objects, subresource: subresource.into() });
        };
        match step.action {
            Action::Send { method: Method::POST, target, body: Some(body), .. } => {
                add(&target, vec![body], "")
            }
            Action::Base { target, body } => {
                add(&target, vec![body.clone()], "");
                base = (target, body);
            }
            Action::Try { write, under, changes } => {
                for changed in changes.iter().flat_map(|change| change::apply(&base.1, &under, change)) {
                    let stored = (write != "create").then(|| base.1.clone());
                    add(&base.0, stored.into_iter().chain([changed]).collect(), &write);
                }
            }
            _ => {}
        }
    }
    Ok(writes)
}
