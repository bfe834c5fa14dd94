//! The metadata that says which object a write is about, and that only the server may set.

use std::collections::HashSet;

use jiff::Timestamp;
use keelson_kinds::Resource;
use keelson_object::{FieldError, FieldPath, Status, Str, Value, time};

use crate::{Request, Warnings, metadata, metadata_mut};

/// No vowels and no look-alike digits, so that a generated name spells no word.
const NAME_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const NAME_SUFFIX_LENGTH: usize = 5;
const MAX_NAME_PREFIX_BYTES: usize = 63 - NAME_SUFFIX_LENGTH;
const NAME_TRIES: usize = 8;

/// Refuses an object that is not the one in the request's path.
pub(super) fn check_against_request(request: &Request, object: &Value) -> Result<(), Status> {
    check_namespace(request, object)?;
    let name = metadata(object).name();
    if !request.name.is_empty() && name != request.name.as_str() {
        let wanted = &request.name;
        return Err(Status::bad_request(format_args!(
            "the name of the object ({name}) does not match the name on the URL ({wanted})"
        )));
    }
    Ok(())
}

/// Fills in the request's namespace. A cluster-scoped object loses any that it was given.
pub(super) fn place_in_namespace(request: &Request, object: &mut Value) -> Result<(), Status> {
    check_namespace(request, object)?;
    match request.namespace.as_str() {
        namespace if metadata(object).namespace() == namespace => {}
        "" => metadata_mut(object).namespace().clear(),
        _ => metadata_mut(object).namespace().set(&request.namespace),
    }
    Ok(())
}

fn check_namespace(request: &Request, object: &Value) -> Result<(), Status> {
    let given = metadata(object).namespace().non_empty();
    if request.resource.namespaced && given.is_some_and(|given| given != request.namespace) {
        return Err(Status::bad_request(
            "the namespace of the provided object does not match the namespace sent on the request",
        ));
    }
    Ok(())
}

/// Removes what a client has no say in when it creates an object.
pub(super) fn clear_server_fields(object: &mut Value) {
    let metadata = metadata_mut(object);
    metadata.uid().clear();
    metadata.creation_timestamp().clear();
    metadata.deletion_timestamp().clear();
    metadata.deletion_grace_period_seconds().clear();
    metadata.self_link().clear();
}

/// Gives a new object its UID, its creation time and, if it asks for one, a name that is not `taken`.
pub(super) fn christen(object: &mut Value, now: Timestamp, taken: impl Fn(&str) -> bool) {
    let given = metadata(object);
    let prefix = given.generate_name().non_empty().filter(|_| given.name().is_empty());
    let name = prefix.map(|prefix| {
        let mut names = std::iter::repeat_with(|| generate_name(prefix)).take(NAME_TRIES);
        names.find(|name| !taken(name)).unwrap_or_else(|| generate_name(prefix))
    });
    let metadata = metadata_mut(object);
    if let Some(name) = name {
        metadata.name().set(name);
    }
    let uid = uuid::Uuid::new_v4();
    metadata.uid().set(&*uid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()));
    metadata.creation_timestamp().set(time::format(now));
}

/// The prefix, shortened if need be, and five random characters.
pub fn generate_name(prefix: &str) -> Str {
    let prefix = &prefix[..prefix.floor_char_boundary(MAX_NAME_PREFIX_BYTES)];
    let suffix = std::iter::repeat_with(|| char::from(NAME_ALPHABET[fastrand::usize(..NAME_ALPHABET.len())]));
    prefix.chars().chain(suffix.take(NAME_SUFFIX_LENGTH)).collect()
}

/// Refuses an update of any version but the live one, and carries over what it may not change.
pub(super) fn succeed(request: &Request, live: &Value, object: &mut Value) -> Result<(), Status> {
    let (resource, live) = (&request.resource, metadata(live));
    let given = metadata(object).resource_version().get();
    let Ok(revision) = (if given.is_empty() { Ok(0) } else { given.parse::<u64>() }) else {
        return Err(Status::bad_request(format_args!(
            "metadata.resourceVersion must be a number, not {given:?}"
        )));
    };
    if revision == 0 && resource.stored().rules.behaviour().needs_resource_version {
        let path = FieldPath::new("metadata.resourceVersion");
        let error = FieldError::invalid(path, 0, "must be specified for an update");
        return Err(Status::invalid(resource.qualified(), &request.name, &[error]));
    }
    if revision != 0 && live.resource_version().get().parse() != Ok(revision) {
        return Err(modified_meanwhile(resource, &request.name));
    }

    let metadata = metadata_mut(object);
    metadata.resource_version().copy_from(live.resource_version());
    metadata.generation().copy_from(live.generation());
    metadata.creation_timestamp().copy_from(live.creation_timestamp());
    metadata.uid().or_default(live.uid().get());
    if live.deletion_timestamp().is_set() {
        metadata.deletion_timestamp().copy_from(live.deletion_timestamp());
    }
    if let Some(seconds) = live.deletion_grace_period_seconds().option() {
        metadata.deletion_grace_period_seconds().or_default(seconds);
    }
    Ok(())
}

pub(super) fn drop_repeated_owners(object: &mut Value, warnings: &Warnings) {
    if metadata(object).owner_references().len() < 2 {
        return;
    }
    let (mut seen, mut repeated) = (HashSet::new(), Vec::new());
    metadata_mut(object).owner_references().retain_values(|owner| {
        let first = seen.insert(owner.to_string());
        if !first {
            repeated.push(owner.get("uid").and_then(Value::as_str).unwrap_or_default().to_owned());
        }
        first
    });
    if !repeated.is_empty() {
        warnings.add(format!(
            ".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, \
             and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: {}",
            repeated.join(", ")
        ));
    }
}

/// The answer to a write that is based on an old version.
pub fn modified_meanwhile(resource: &Resource, name: &str) -> Status {
    let why = "the object has been modified; please apply your changes to the latest version and try again";
    Status::conflict(resource.qualified(), name, why)
}
