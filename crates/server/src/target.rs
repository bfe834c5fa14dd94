//! What a method and URL ask for, before anything is known about which resources exist.

use http::Method;
use keelson_kinds::Verb;
use keelson_object::Str;
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_registry::Query as _;
use smallvec::SmallVec;

use crate::query::Query;

/// The subresources whose answers have no time limit.
pub(crate) const STREAMS: [&str; 5] = ["attach", "exec", "log", "portforward", "proxy"];

/// A request under `/api/VERSION/` or `/apis/GROUP/VERSION/`. Parts that are not given are empty.
pub(crate) struct Target<'a> {
    /// `None` for a method that has no meaning in the API.
    pub(crate) verb: Option<Verb>,
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) resource: &'a str,
    pub(crate) name: &'a str,
    pub(crate) subresource: &'a str,
    /// The resource follows `/namespaces/NAME/`.
    pub(crate) is_in_namespace: bool,
    /// The path goes on after the subresource, as a proxied one does.
    pub(crate) has_tail: bool,
    /// The path has the legacy `/watch/` segment.
    pub(crate) is_watch_path: bool,
}

impl<'a> Target<'a> {
    /// `None` for any other path. `path` is percent-decoded already, so no part holds a slash.
    pub(crate) fn parse(method: &Method, path: &'a str, query: &Query<'_>) -> Option<Self> {
        // `//api` is another path, or it would get past a proxy that filters by prefix.
        let path = path.strip_prefix('/')?.trim_end_matches('/');
        let segments: SmallVec<[&str; 10]> = path.split('/').take(10).collect();
        let (group, version, rest) = match *segments {
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] if !group.is_empty() => (group, version, rest),
            _ => return None,
        };
        let (is_watch_path, rest) = match rest {
            ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
            _ => (false, rest),
        };
        // A Namespace counts as being inside itself, so that a Role can grant access to it.
        let (namespace, is_in_namespace, rest) = match *rest {
            ["namespaces", name] | ["namespaces", name, "status" | "finalize", ..] => (name, false, rest),
            ["namespaces", namespace, ref inside @ ..] => (namespace, true, inside),
            _ => ("", false, rest),
        };
        let part = |index: usize| rest.get(index).copied().unwrap_or_default();
        let (resource, name, subresource) = (*rest.first()?, part(1), part(2));

        let verb = match *method {
            _ if is_watch_path => Some(Verb::Watch),
            Method::GET | Method::HEAD if !name.is_empty() => Some(Verb::Get),
            Method::GET | Method::HEAD if query.flag("watch") == Some(true) => Some(Verb::Watch),
            Method::GET | Method::HEAD => Some(Verb::List),
            Method::POST => Some(Verb::Create),
            Method::PUT => Some(Verb::Update),
            Method::PATCH => Some(Verb::Patch),
            Method::DELETE if name.is_empty() => Some(Verb::DeleteCollection),
            Method::DELETE => Some(Verb::Delete),
            _ => None,
        };
        let has_tail = rest.len() > 3;
        Some(Self {
            verb,
            group,
            version,
            namespace,
            resource,
            name,
            subresource,
            is_in_namespace,
            has_tail,
            is_watch_path,
        })
    }

    /// The one object that is concerned, if any: a list or a watch can select it by its name.
    pub(crate) fn only_name(&self, query: &Query<'_>) -> Str {
        let selects = matches!(self.verb, Some(Verb::List | Verb::Watch)) && !self.is_watch_path;
        let text = if selects { query.text("fieldSelector") } else { "" };
        let selector = (!text.is_empty()).then(|| FieldSelector::parse(text).ok()).flatten();
        match selector.as_ref().and_then(|selector| selector.required_value("metadata.name")) {
            Some(only) if is_safe_name(only) && has_readable_options(query) => only.into(),
            Some(_) => Str::default(),
            None => self.name.into(),
        }
    }
}

/// Stock, and so an aggregated server, takes no name from a query of which it cannot read all.
fn has_readable_options(query: &Query<'_>) -> bool {
    ["limit", "timeoutSeconds"].into_iter().all(|key| query.integer(key).is_ok())
        && LabelSelector::parse(query.text("labelSelector")).is_ok()
}

/// Whether a name can be one segment of a path.
pub(crate) fn is_safe_name(name: &str) -> bool {
    !matches!(name, "." | "..") && !name.contains(['/', '%'])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expects `verb group version namespace resource name subresource`, with `-` for an empty part.
    #[track_caller]
    fn check(request: &str, expected: &str) {
        let (method, url) = request.split_once(' ').unwrap();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let shown = Target::parse(&method.parse().unwrap(), path, &Query::parse(query)).map(|t| {
            let verb = t.verb.map_or("", Verb::as_str);
            [verb, t.group, t.version, t.namespace, t.resource, t.name, t.subresource]
                .map(|part| if part.is_empty() { "-" } else { part })
                .join(" ")
        });
        assert_eq!(shown.as_deref().unwrap_or("not a resource"), expected);
    }

    #[test]
    fn paths() {
        check("GET /api/v1/pods", "list - v1 - pods - -");
        check("GET /apis/apps/v1/namespaces/n/deployments/d/scale/", "get apps v1 n deployments d scale");
        check("GET /api/v1/nodes/a/proxy/b/c/d/e/f/g/h/i", "get - v1 - nodes a proxy");
        check("GET /api/v1/watch/namespaces/n/pods/p", "watch - v1 n pods p -");
        for path in ["/", "/api", "/api/v1/", "/apis/apps/v1", "/apis//v1/pods", "/healthz/a/b/c"] {
            check(&format!("GET {path}"), "not a resource");
        }
    }

    #[test]
    fn a_namespace_is_inside_itself() {
        check("GET /api/v1/namespaces", "list - v1 - namespaces - -");
        check("GET /api/v1/namespaces/n", "get - v1 n namespaces n -");
        check("PUT /api/v1/namespaces/n/finalize", "update - v1 n namespaces n finalize");
    }

    #[test]
    fn a_selector_names_an_object_only_in_a_readable_query() {
        for (rest, name) in
            [("limit=1", "a"), ("limit=many", ""), ("timeoutSeconds=", ""), ("labelSelector==", "")]
        {
            let query = format!("fieldSelector=metadata.name=a&{rest}");
            let query = Query::parse(&query);
            assert_eq!(Target::parse(&Method::GET, "/api/v1/pods", &query).unwrap().only_name(&query), name);
        }
    }

    #[test]
    fn verbs() {
        check("GET /api/v1/pods?watch", "watch - v1 - pods - -");
        check("GET /api/v1/pods?watch=False&watch=1", "list - v1 - pods - -");
        check("GET /api/v1/nodes/a?watch=1", "get - v1 - nodes a -");
        check("DELETE /api/v1/nodes", "deletecollection - v1 - nodes - -");
        check("OPTIONS /api/v1/nodes", "- - v1 - nodes - -");
    }
}
