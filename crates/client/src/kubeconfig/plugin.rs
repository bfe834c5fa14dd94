//! Runs a user's credential plugin. Only a [`super::Session`] does: a server never runs what a file names.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use keelson_object::{Value, json, time, value, yaml};

use super::Section;
use super::selection::Entry;

const VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];

/// Gives `user` the credentials that its plugin prints, and says when they expire. No error quotes them.
pub(super) fn complete(user: &mut Entry, cluster: Section<'_>) -> Result<Option<Timestamp>, String> {
    let given = ["token", "tokenFile", "username", "client-certificate", "client-certificate-data"];
    let owner = user.section();
    let Some(fields) = owner.get("exec").filter(|_| !owner.has_any(&given)) else { return Ok(None) };
    let exec = Section { fields, ..owner };
    let status = run(exec, cluster)
        .map_err(|why| format!("the credential plugin {:?} {why}", exec.text("command")))?;

    let text = |field| status.get(field).and_then(Value::as_str).unwrap_or_default();
    user.replace("token", text("token"), &[]);
    user.replace("client-certificate-data", &BASE64_STANDARD.encode(text("clientCertificateData")), &[]);
    user.replace("client-key-data", &BASE64_STANDARD.encode(text("clientKeyData")), &[]);
    Ok(time::parse(text("expirationTimestamp")))
}

/// The status of the ExecCredential that it prints.
fn run(exec: Section<'_>, cluster: Section<'_>) -> Result<Value, String> {
    let (version, program) = (exec.text("apiVersion"), exec.text("command"));
    if !VERSIONS.contains(&version) {
        return Err(format!("must have the apiVersion {}", VERSIONS.join(" or ")));
    }
    let is_interactive = match (exec.text("interactiveMode"), io::stdin().is_terminal()) {
        ("Never", _) => false,
        ("Always", false) => return Err("needs a terminal".into()),
        ("" | "IfAvailable" | "Always", has_terminal) => has_terminal,
        _ => return Err("must have the interactiveMode Never, IfAvailable or Always".into()),
    };
    let mut spec = value!({"interactive": is_interactive});
    if exec.is_true("provideClusterInfo") {
        spec.ensure_map().insert("cluster", describe(cluster)?);
    }
    let request = value!({"apiVersion": version, "kind": "ExecCredential", "spec": spec});

    let mut command =
        Command::new(if program.contains('/') { exec.folder.join(program) } else { program.into() });
    let arguments = exec.list("args").iter().map(Value::as_str).collect::<Option<Vec<_>>>();
    command.args(arguments.ok_or("must have only strings in args")?);
    for fields in exec.list("env") {
        let variable = Section { fields, ..exec };
        if variable.get("value").is_some_and(|value| value.as_str().is_none()) {
            return Err("must have only strings in env".into());
        }
        command.env(variable.text("name"), variable.text("value"));
    }
    command.env("KUBERNETES_EXEC_INFO", json::to_string(&request));
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    let ran = command.output().map_err(|error| match exec.text("installHint") {
        "" => format!("cannot be run: {error}"),
        hint => format!("cannot be run: {error}; {}", Vec::from_iter(hint.split_whitespace()).join(" ")),
    })?;
    if !ran.status.success() {
        return Err(format!("failed with {}", ran.status));
    }

    let answer = yaml::parse(&ran.stdout).unwrap_or_default();
    let answer = Section { fields: &answer, ..exec };
    if [answer.text("apiVersion"), answer.text("kind")] != [version, "ExecCredential"] {
        return Err(format!("printed no ExecCredential of {version}"));
    }
    let status = Section { fields: answer.get("status").unwrap_or(&Value::Null), ..exec };
    if !status.has_any(&["token", "clientCertificateData"]) {
        return Err("printed neither a token nor a certificate".into());
    }
    Ok(status.fields.clone())
}

fn describe(cluster: Section<'_>) -> Result<Value, String> {
    let mut description = value!({});
    let fields = description.ensure_map();
    for field in ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression"]
    {
        fields.assign(field, cluster.get(field).cloned());
    }
    let authority = cluster.content("certificate-authority")?;
    fields.assign("certificate-authority-data", authority.map(|pem| BASE64_STANDARD.encode(pem).into()));
    let extension = cluster.named("extension", "client.authentication.k8s.io/exec");
    fields.assign("config", extension.ok().map(|extension| extension.fields.clone()));
    Ok(description)
}
