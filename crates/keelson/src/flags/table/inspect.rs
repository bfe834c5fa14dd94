//! The flags by which `keelson history` and its kin find the cluster. They are kubectl's.

use std::path::PathBuf;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{path, switch};

/// A command's own flag takes the place of the one here that has its name.
pub(super) const FLAGS: &[Flag] = flags! {
    "kubeconfig" "FILE", "The file to use. If unset, those that KUBECONFIG lists, or ~/.kube/config, or else the \
        service account of the Pod that this runs in.",
        |o, text| o.inspect.cluster.kubeconfig = path(text);
    "context" "NAME", "The context to use, in place of the current one.",
        |o, text| o.inspect.cluster.context = text.into();
    "cluster" "NAME", "The cluster to use, in place of the context's.",
        |o, text| o.inspect.cluster.cluster = text.into();
    "user" "NAME", "The kubeconfig's user whose credentials to show, in place of the context's.",
        |o, text| o.inspect.cluster.user = text.into();
    "server" "URL", "Where the server is. It may be the http:// address of `kubectl proxy`.",
        |o, text| o.inspect.cluster.server = text.into();
    "certificate-authority" "FILE", "The authorities that may have issued the server's certificate.",
        |o, text| o.inspect.cluster.certificate_authority = absolute(text)?;
    "tls-server-name" "NAME", "The name that the server's certificate must have, in place of its host's.",
        |o, text| o.inspect.cluster.tls_server_name = text.into();
    "insecure-skip-tls-verify" "", "Believe whoever answers, and show them the credentials.",
        |o, text| o.inspect.cluster.skips_verification = Some(switch(text)?);
    "client-certificate" "FILE", "A client certificate to show.",
        |o, text| o.inspect.cluster.client_certificate = absolute(text)?;
    "client-key" "FILE", "The key of that certificate.",
        |o, text| o.inspect.cluster.client_key = absolute(text)?;
    "token" "TOKEN", "A bearer token to show. Other users of this machine can see arguments: prefer a kubeconfig.",
        |o, text| o.inspect.cluster.token = text.into();
    "as" "USER", "Ask as this user, by impersonation.",
        |o, text| o.inspect.cluster.as_user = text.into();
    "as-group" "NAME", "A group that that user is in. It may be repeated.",
        |o, text| o.inspect.cluster.as_groups.push(text.into());
    "as-uid" "UID", "The UID of that user.",
        |o, text| o.inspect.cluster.as_uid = text.into();
};

/// A kubeconfig's paths start at its folder, and these at the current one.
fn absolute(text: &str) -> Result<String, String> {
    let path: Option<PathBuf> =
        path(text).map(std::path::absolute).transpose().map_err(|why| why.to_string())?;
    Ok(path.unwrap_or_default().to_string_lossy().into())
}
