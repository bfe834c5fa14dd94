//! The flags for finding out who is asking.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{list, path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "anonymous-auth" "" = "true", "Take a request without credentials as the user system:anonymous. AlwaysAllow turns it off.",
        |o, text| o.config.authentication.anonymous = switch(text)?;
    "client-ca-file" "FILE", "The CAs whose client certificates name a user (CN) and groups (O).",
        |o, text| o.config.authentication.client_ca_file = path(text);
    "token-auth-file" "FILE", "Bearer tokens, as CSV lines of token,user,uid,\"group,group\".",
        |o, text| o.config.authentication.token_file = path(text);
    "enable-bootstrap-token-auth" "", "Accept the tokens that bootstrap-token-* Secrets in kube-system describe.",
        |o, text| o.config.authentication.bootstrap_tokens = switch(text)?;
    "requestheader-client-ca-file" "FILE", "The CAs of front proxies, which may name the user in headers.",
        |o, text| o.config.authentication.front_proxy.client_ca_file = path(text);
    "requestheader-allowed-names" "LIST", "The common names of front proxies. If unset, any.",
        |o, text| o.config.authentication.front_proxy.allowed_names.extend(list(text)?);
    "requestheader-username-headers" "LIST", "The headers in which a front proxy names the user.",
        |o, text| o.config.authentication.front_proxy.username_headers.extend(list(text)?);
    "requestheader-uid-headers" "LIST", "The headers in which a front proxy gives the user's UID.",
        |o, text| o.config.authentication.front_proxy.uid_headers.extend(list(text)?);
    "requestheader-group-headers" "LIST", "The headers in which a front proxy names groups.",
        |o, text| o.config.authentication.front_proxy.group_headers.extend(list(text)?);
    "requestheader-extra-headers-prefix" "LIST", "The prefixes of the headers in which a front proxy gives extra attributes.",
        |o, text| o.config.authentication.front_proxy.extra_header_prefixes.extend(list(text)?);
    "authentication-config" "FILE", "It is not supported yet.", refused;
    "authentication-token-webhook-cache-ttl" "DURATION", "It is not supported yet.", refused;
    "authentication-token-webhook-config-file" "FILE", "It is not supported yet.", refused;
    "authentication-token-webhook-version" "TEXT", "It is not supported yet.", refused;
    "oidc-ca-file" "FILE", "It is not supported yet.", refused;
    "oidc-client-id" "TEXT", "It is not supported yet.", refused;
    "oidc-groups-claim" "TEXT", "It is not supported yet.", refused;
    "oidc-groups-prefix" "TEXT", "It is not supported yet.", refused;
    "oidc-issuer-url" "TEXT", "It is not supported yet.", refused;
    "oidc-required-claim" "LIST", "It is not supported yet.", refused;
    "oidc-signing-algs" "LIST", "It is not supported yet.", refused;
    "oidc-username-claim" "TEXT", "It is not supported yet.", refused;
    "oidc-username-prefix" "TEXT", "It is not supported yet.", refused;
};
