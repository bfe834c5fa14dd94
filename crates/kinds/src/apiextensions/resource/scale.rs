//! Where a custom resource keeps what its `scale` subresource shows.

use keelson_object::{Str, Value};
use keelson_types::apiextensions::v1::CustomResourceSubresourceScale;

use crate::validation::{Errors, at, in_range};

/// Each is a dot and a name, repeated.
pub(super) struct ScalePaths {
    wanted: Str,
    running: Str,
    selector: Option<Str>,
}

/// The path leads through or to a value of another type.
struct Misfit;

impl ScalePaths {
    pub(super) fn new(scale: CustomResourceSubresourceScale<'_>) -> Self {
        Self {
            wanted: scale.spec_replicas_path().get().into(),
            running: scale.status_replicas_path().get().into(),
            selector: scale.label_selector_path().non_empty().map(Str::new),
        }
    }

    pub(super) fn wanted(&self) -> impl Iterator<Item = &str> {
        names(&self.wanted)
    }

    pub(super) fn read(&self, object: &Value) -> Option<(i64, i64, String)> {
        let count = |path| find(object, path, Value::as_int).ok();
        Some((count(&self.wanted)?, count(&self.running)?, self.selector(object).ok()?.to_owned()))
    }

    pub(super) fn validate(&self, object: &Value, only_status: bool, errors: &mut Errors) {
        for path in [&self.wanted, &self.running].into_iter().skip(only_status.into()) {
            let count = find(object, path, Value::as_int).map_err(|Misfit| "must be an integer".to_owned());
            if let Err(rule) = count.and_then(in_range(0..=i32::MAX.into())) {
                errors.invalid(at(path), rule);
            }
        }
        if let (Some(path), Err(Misfit)) = (&self.selector, self.selector(object)) {
            errors.invalid(at(path), "must be a string");
        }
    }

    fn selector<'v>(&self, object: &'v Value) -> Result<&'v str, Misfit> {
        self.selector.as_ref().map_or(Ok(""), |path| find(object, path, Value::as_str))
    }
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').skip(1)
}

/// What is absent reads as zero.
fn find<'v, T: Default>(
    object: &'v Value,
    path: &str,
    read: fn(&'v Value) -> Option<T>,
) -> Result<T, Misfit> {
    let mut value = object;
    for name in names(path) {
        let member = if value.is_null() { None } else { value.as_map().ok_or(Misfit)?.get(name) };
        let Some(member) = member else { return Ok(T::default()) };
        value = member;
    }
    read(value).ok_or(Misfit)
}
