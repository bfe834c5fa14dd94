//! The options of a connection, read from its query.

use keelson_object::{FieldError, FieldErrorKind, FieldPath, Qualified, Status, Value, time, value};

use crate::Query;

/// The options object that admission sees, not yet normalized.
pub(super) fn decode(subresource: &str, query: &dyn Query, tail: &str) -> Result<Value, Status> {
    let flag = |key| query.flag(key).unwrap_or_default();
    let streams = || {
        value!({
            "stdin": flag("stdin"), "stdout": flag("stdout"), "stderr": flag("stderr"), "tty": flag("tty"),
            "container": query.text("container"),
        })
    };
    Ok(match subresource {
        "attach" => streams(),
        "exec" => {
            let mut options = streams();
            options.ensure_map().insert("command", query.all("command"));
            options
        }
        "portforward" => value!({"ports": ports(query)?}),
        _ => value!({"path": tail}),
    })
}

fn ports(query: &dyn Query) -> Result<Vec<i64>, Status> {
    let parse = |text: &str| {
        let refuse = |_| Status::bad_request(format_args!("ports must be numbers up to 65535, not {text:?}"));
        text.parse::<u16>().map(i64::from).map_err(refuse)
    };
    query.all("ports").into_iter().flat_map(|list| list.split(',')).map(parse).collect()
}

pub(super) struct LogOptions<'a> {
    pub(super) container: &'a str,
    pub(super) skips_verification: bool,
    /// What the kubelet is asked.
    pub(super) parameters: Vec<(&'static str, String)>,
}

pub(super) fn log<'a>(pod: &str, query: &'a dyn Query) -> Result<LogOptions<'a>, Status> {
    let switches =
        ["follow", "previous", "timestamps"].into_iter().filter(|key| query.flag(key) == Some(true));
    let mut parameters: Vec<_> = switches.map(|key| (key, "true".to_owned())).collect();
    let since_time = query.get("sinceTime").filter(|text| !matches!(*text, "" | "null"));
    if let Some(text) = since_time {
        let refuse = || Status::bad_request(format_args!("sinceTime must be an RFC 3339 time, not {text:?}"));
        parameters.push(("sinceTime", time::format(time::parse(text).ok_or_else(refuse)?).to_string()));
    }

    let mut errors = Vec::new();
    let forbidden = |field, why| FieldError::new(FieldErrorKind::Forbidden, FieldPath::new(field), why);
    for (key, least, rule) in [
        ("tailLines", 0, "must be greater than or equal to 0"),
        ("limitBytes", 1, "must be greater than 0"),
        ("sinceSeconds", 1, "must be greater than 0"),
    ] {
        match query.integer(key)? {
            None => {}
            Some(_) if key == "sinceSeconds" && since_time.is_some() => {
                errors.push(forbidden("[]", "`sinceTime` and `sinceSeconds` exclude each other"));
            }
            Some(number) if number < least => {
                errors.push(FieldError::invalid(FieldPath::new(key), number, rule))
            }
            Some(number) => parameters.push((key, number.to_string())),
        }
    }
    if query.get("stream").is_some() {
        errors.push(forbidden("stream", "may not be specified"));
    }
    if !errors.is_empty() {
        return Err(Status::invalid(Qualified::new("", "PodLogOptions"), pod, &errors));
    }
    let skips_verification = query.flag("insecureSkipTLSVerifyBackend") == Some(true);
    Ok(LogOptions { container: query.text("container"), skips_verification, parameters })
}
