//! The parameters of operations. Those in a query are the fields of an options type.

use keelson_object::Schema;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Parameter {
    pub(super) name: &'static str,
    pub(super) place: Place,
    pub(super) json_type: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Path,
    Query,
}

impl Place {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
        }
    }
}

pub(super) const PRETTY: Parameter = Parameter { name: "pretty", place: Place::Query, json_type: "string" };

/// The parameters that a path such as `/api/v1/nodes/{name}` has a place for.
pub(super) fn in_path(path: &str) -> impl Iterator<Item = Parameter> {
    let names =
        ["name", "namespace", "path"].into_iter().filter(|name| path.contains(&format!("{{{name}}}")));
    names.map(|name| Parameter { name, place: Place::Path, json_type: "string" })
}

/// The fields of `options` that a query can hold.
pub(super) fn in_query(options: &'static Schema) -> impl Iterator<Item = Parameter> {
    let fields = options.as_struct().into_iter().flat_map(|options| options.fields.iter());
    fields.filter(|field| !matches!(field.name.as_str(), "apiVersion" | "kind")).filter_map(|field| {
        Some(Parameter { name: &field.name, place: Place::Query, json_type: json_type(&field.schema)? })
    })
}

fn json_type(schema: &Schema) -> Option<&'static str> {
    match schema {
        Schema::Bool => Some("boolean"),
        Schema::Int32 | Schema::Int64 => Some("integer"),
        Schema::String => Some("string"),
        Schema::List(repeated) => json_type(&repeated.items),
        _ => None,
    }
}

impl Parameter {
    pub(super) fn description(self) -> &'static str {
        DESCRIPTIONS.iter().find(|(name, _)| *name == self.name).map_or("", |(_, text)| text)
    }
}

const DESCRIPTIONS: &[(&str, &str)] = &[
    ("allowWatchBookmarks", "Lets a watch send BOOKMARK events, which carry only a resourceVersion."),
    ("command", "The command to run. Repeat it for each argument."),
    ("container", "The container. It may be left out if the Pod has only one."),
    ("continue", "The token that the previous page of the list gave."),
    ("dryRun", "With All, runs every check and stores nothing."),
    ("fieldManager", "The name under which managedFields records this write. An apply must give one."),
    ("fieldSelector", "Only objects whose fields match."),
    ("fieldValidation", "What an unknown or duplicate field causes: Ignore, Warn (the default) or Strict."),
    ("follow", "Keeps sending the log as it grows."),
    ("force", "Lets an apply take over fields that other managers own."),
    ("gracePeriodSeconds", "How long the object may take to shut down. 0 deletes it at once."),
    (
        "ignoreStoreReadErrorWithClusterBreakingPotential",
        "Asks to delete an unreadable object, skipping every check.",
    ),
    ("insecureSkipTLSVerifyBackend", "Does not verify the kubelet's certificate."),
    ("labelSelector", "Only objects whose labels match."),
    ("limit", "The most objects on one page."),
    ("limitBytes", "The most bytes of log to send."),
    ("name", "The object's name."),
    ("namespace", "The namespace."),
    ("orphanDependents", "Leaves the object's dependents in place. Deprecated: use propagationPolicy."),
    ("path", "The path to request from the target."),
    ("ports", "The ports to forward. A WebSocket must give them."),
    ("pretty", "With true, indents the answer."),
    ("previous", "Sends the log of the container's previous run."),
    ("propagationPolicy", "What happens to dependents: Orphan, Background or Foreground."),
    ("resourceVersion", "The revision to read at, or to watch from."),
    ("resourceVersionMatch", "How a list treats resourceVersion: Exact or NotOlderThan."),
    ("sendInitialEvents", "Starts a watch with an ADDED event for each object, and then a bookmark."),
    ("sinceSeconds", "Only the log of this many past seconds."),
    ("stderr", "Connects standard error."),
    ("stdin", "Connects standard input."),
    ("stdout", "Connects standard output."),
    ("stream", "Which output to send: All, Stdout or Stderr."),
    ("tailLines", "Only this many lines from the end of the log."),
    ("timeoutSeconds", "Ends the request after this long."),
    ("timestamps", "Starts each line with its time."),
    ("tty", "Uses a terminal."),
    ("watch", "Streams changes in place of a list."),
];
