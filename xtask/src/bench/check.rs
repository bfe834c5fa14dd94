//! Checks of answers.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use keelson_object::Value;
use memchr::memmem;

use super::format::Format;

pub(super) fn check(object: &Value, path: &str, expected: impl Into<Value>) -> Result<()> {
    let (found, expected) = (object.at(path.split('.')).unwrap_or(&Value::Null), expected.into());
    ensure!(*found == expected, "{path} is {found}, not {expected}");
    Ok(())
}

pub(super) fn text<'a>(object: &'a Value, path: &str) -> Result<&'a str> {
    object.at(path.split('.')).and_then(Value::as_str).with_context(|| format!("{path} is not in {object}"))
}

pub(super) fn check_contains(body: &[u8], expected: &str) -> Result<()> {
    ensure!(memmem::find(body, expected.as_bytes()).is_some(), "the answer lacks {expected}");
    Ok(())
}

/// The list has so many items, in the order of their names and with none twice, and each passes.
pub(super) fn check_list(
    list: &[u8],
    format: Format,
    expected: usize,
    passes: impl Fn(&Value) -> Result<()>,
) -> Result<()> {
    let (mut count, mut last) = (0, String::new());
    format.each_item(list, |item| {
        let name = text(item.get("object").unwrap_or(&item), "metadata.name")?;
        ensure!(*name > *last, "{name} follows {last}");
        (count, last) = (count + 1, name.to_owned());
        passes(&item)
    })?;
    ensure!(count == expected, "the list has {count} items, not {expected}");
    Ok(())
}

/// A Pod, its row of a table or its metadata shows that its status was patched.
pub(super) fn check_running(pod: &Value) -> Result<()> {
    let list = |path: &str| pod.at(path.split('.')).and_then(Value::as_list).unwrap_or_default();
    match (list("cells"), pod.get("status")) {
        ([], Some(_)) => check(pod, "status.phase", "Running"),
        ([], None) => {
            let has_status =
                list("metadata.managedFields").iter().any(|it| check(it, "subresource", "status").is_ok());
            has_status.then_some(()).with_context(|| format!("nobody wrote the status of {pod}"))
        }
        (cells, _) => {
            cells.contains(&"Running".into()).then_some(()).with_context(|| format!("{pod} is not running"))
        }
    }
}

/// Spares the client a dear check of an answer that equals the last one that passed.
#[derive(Default)]
pub(super) struct Repeated(Cell<Option<Bytes>>);

impl Repeated {
    pub(super) fn check(&self, body: Bytes, passes: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        if self.0.take().as_ref() != Some(&body) {
            passes(&body)?;
        }
        self.0.set(Some(body));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::{json, value};

    use super::*;

    #[test]
    fn a_wrong_list_does_not_pass() {
        let passes = |pods: &[(&str, &str)]| {
            let pod = |&(name, phase): &(&str, &str)| value!({"metadata": {"name": name}, "status": {"phase": phase}});
            let list = json::to_vec(&value!({"items": pods.iter().map(pod).collect::<Value>()}));
            check_list(&list, Format::Json, 2, check_running).is_ok()
        };
        assert!(passes(&[("a", "Running"), ("b", "Running")]));
        assert!(!passes(&[("a", "Running")]));
        assert!(!passes(&[("a", "Running"), ("a", "Running")]));
        assert!(!passes(&[("a", "Running"), ("b", "Pending")]));
    }
}
