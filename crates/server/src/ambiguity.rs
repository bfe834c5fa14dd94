//! Refuses a path that a proxy in front, or an aggregated server behind, would read as another request.

use keelson_object::Status;

use crate::target::Target;

pub(crate) fn refuse(encoded_path: &str, target: Option<&Target<'_>>) -> Result<(), Status> {
    let is_escape =
        |rest: &str| rest.as_bytes().get(..2).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    if !encoded_path.split('%').skip(1).all(is_escape) {
        return Err(Status::bad_request("in a path, two hexadecimal digits must follow each '%'"));
    }
    // Straight after the version, others read these words as verbs.
    match target
        .filter(|target| !target.is_in_namespace && !target.is_watch_path)
        .map(|target| target.resource)
    {
        Some("proxy") => {
            Err(Status::bad_request("the prefix /proxy/ is not served: use the subresource proxy"))
        }
        Some("watch") => Err(Status::bad_request("a resource must follow /watch/")),
        _ => Ok(()),
    }
}
