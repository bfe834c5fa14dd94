//! The flags that work.

use std::time::Duration;

use super::Flag;
use super::values::{
    add_modes, address, address_types, directory, duration, list, number, path, port, port_range,
    service_ranges, switch, time_limit, tls_version,
};
use crate::config::Storage;

pub(super) fn flags() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}

/// Each entry is `"name" "VALUE" = "default", "about", |options, text| effect;`.
macro_rules! flags {
    ($($name:literal $value:literal $(= $default:literal)?, $about:literal, |$options:ident, $text:ident| $set:expr;)*) => {
        &[$(Flag {
            name: $name,
            value: $value,
            default: concat!($($default)?),
            about: $about,
            set: |$options, $text| {
                $set;
                Ok(())
            },
        }),*]
    };
}

pub(super) const SECTIONS: &[(&str, &[Flag])] = &[
    ("Storage", STORAGE),
    ("Serving", SERVING),
    ("Authentication", AUTHENTICATION),
    ("Authorization and admission", POLICY),
    ("Kubelets", KUBELETS),
    ("Cluster", CLUSTER),
    ("Program", PROGRAM),
];

const STORAGE: &[Flag] = flags! {
    "data-dir" "DIR", "Where the embedded store keeps the objects. Required, except with `up`.",
        |o, text| o.config.storage = directory(text)?.map(Storage::Directory);
    "dir" "DIR", "Where `up` keeps its data, keys and kubeconfig: .keelson unless this says otherwise.",
        |o, text| o.dir = Some(directory(text)?.ok_or("give a directory")?);
    "event-ttl" "DURATION" = "1h", "How long an Event is kept after its last change.",
        |o, text| o.config.event_ttl = duration(text)?;
};

const SERVING: &[Flag] = flags! {
    "bind-address" "IP",
        "The address to listen on. If unset, 0.0.0.0 or ::, every IPv4 and IPv6 address. With `up`, 127.0.0.1 if unset.",
        |o, text| o.config.bind_address = address(text)?;
    "secure-port" "PORT" = "6443", "The port to serve HTTPS on. 0 picks a free one.",
        |o, text| o.config.secure_port = port(text)?;
    "tls-cert-file" "FILE", "The serving certificate, followed by any intermediate ones.",
        |o, text| o.config.serving.certificate = path(text);
    "tls-private-key-file" "FILE", "The key of --tls-cert-file.",
        |o, text| o.config.serving.key = path(text);
    "cert-dir" "DIR" = "/var/run/kubernetes",
        "Without --tls-cert-file, where a self-signed apiserver.crt and apiserver.key are made and kept.",
        |o, text| o.config.cert_dir = directory(text)?.ok_or("give a directory")?;
    "tls-min-version" "VERSION" = "VersionTLS12", "VersionTLS12 or VersionTLS13.",
        |o, text| o.config.tls_min_version = tls_version(text)?;
    "disable-http2-serving" "", "Offer only HTTP/1.",
        |o, text| o.config.disable_http2 = switch(text)?;
    "http2-max-streams-per-connection" "N" = "0", "How many requests one HTTP/2 connection may have open. 0 means 1000.",
        |o, text| o.config.limits.streams_per_connection = std::num::NonZero::new(number(text)?);
    "request-timeout" "DURATION" = "1m", "The longest that a request may take, unless it is a watch or is proxied.",
        |o, text| o.config.limits.request_timeout = time_limit(text)?;
    "min-request-timeout" "SECONDS" = "1800",
        "A watch without a timeout of its own ends after one to two times this long. 0 means never.",
        |o, text| o.config.limits.min_watch_timeout = Duration::from_secs(number::<u32>(text)?.into());
    "shutdown-delay-duration" "DURATION" = "0s",
        "How long to go on serving after SIGTERM, with /readyz failing, so that load balancers turn away first.",
        |o, text| o.config.shutdown_delay = duration(text)?;
    "proxy-client-cert-file" "FILE",
        "The certificate to show to aggregated API servers, for which they believe the identity in a request's headers.",
        |o, text| o.config.proxy_client.certificate = path(text);
    "proxy-client-key-file" "FILE", "The key of --proxy-client-cert-file.",
        |o, text| o.config.proxy_client.key = path(text);
    "aggregator-reject-forwarding-redirect" "" = "true", "Answer 502 in place of an aggregated server's redirect.",
        |o, text| o.config.connections.forwards_redirects = !switch(text)?;
};

const AUTHENTICATION: &[Flag] = flags! {
    "anonymous-auth" "" = "true", "Take a request without credentials as the user system:anonymous. AlwaysAllow turns it off.",
        |o, text| o.config.authentication.anonymous = switch(text)?;
    "client-ca-file" "FILE", "The CAs whose client certificates name a user (CN) and groups (O).",
        |o, text| o.config.authentication.client_ca_file = path(text);
    "token-auth-file" "FILE", "Bearer tokens, as CSV lines of token,user,uid,\"group,group\".",
        |o, text| o.config.authentication.token_file = path(text);
    "enable-bootstrap-token-auth" "", "Accept the tokens that bootstrap-token-* Secrets in kube-system describe.",
        |o, text| o.config.authentication.bootstrap_tokens = switch(text)?;
    "api-audiences" "LIST", "The audiences for which a token must be meant. If unset, the issuers.",
        |o, text| o.config.authentication.audiences.extend(list(text)?);
    "service-account-issuer" "URL", "The issuer of service account tokens. Repeat it to accept others too.",
        |o, text| o.config.authentication.service_accounts.issuers.push(text.into());
    "service-account-key-file" "FILE", "Keys that verify service account tokens. It may be repeated.",
        |o, text| o.config.authentication.service_accounts.key_files.extend(path(text));
    "service-account-signing-key-file" "FILE", "The key that signs service account tokens.",
        |o, text| o.config.authentication.service_accounts.signing_key_file = path(text);
    "service-account-jwks-uri" "URL", "Where issuer discovery says that the keys are. If unset, this server's /openid/v1/jwks.",
        |o, text| o.config.authentication.service_accounts.jwks_uri = (!text.is_empty()).then(|| text.into());
    "service-account-lookup" "" = "true", "Refuse a legacy token whose Secret or ServiceAccount is gone.",
        |o, text| o.config.authentication.service_accounts.lookup = switch(text)?;
    "service-account-max-token-expiration" "DURATION" = "0s", "The longest life of a requested token. 0s means no limit.",
        |o, text| o.config.authentication.service_accounts.max_expiration =
            Some(duration(text)?).filter(|limit| !limit.is_zero());
    "service-account-extend-token-expiration" "" = "true",
        "Let the tokens that are mounted into Pods last a year, for programs that do not reload them.",
        |o, text| o.config.authentication.service_accounts.extend_expiration = switch(text)?;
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
};

const POLICY: &[Flag] = flags! {
    "authorization-mode" "LIST", "The authorizers to ask, among Node, RBAC, AlwaysAllow and AlwaysDeny. If unset, Node,RBAC.",
        |o, text| add_modes(text, &mut o.config.authorization_modes)?;
    "enable-admission-plugins" "LIST", "Admission plugins to run besides the default ones.",
        |o, text| o.config.admission.enable.extend(list(text)?);
    "disable-admission-plugins" "LIST", "Default admission plugins not to run.",
        |o, text| o.config.admission.disable.extend(list(text)?);
    "admission-control-config-file" "FILE", "An AdmissionConfiguration, with the settings of admission plugins.",
        |o, text| o.config.admission.file = path(text);
    "default-not-ready-toleration-seconds" "SECONDS" = "300", "How long a Pod tolerates a node that is not ready, unless it says.",
        |o, text| o.config.admission.not_ready_toleration_seconds = number::<u32>(text)?.into();
    "default-unreachable-toleration-seconds" "SECONDS" = "300", "How long a Pod tolerates an unreachable node, unless it says.",
        |o, text| o.config.admission.unreachable_toleration_seconds = number::<u32>(text)?.into();
    "allow-privileged" "", "Allow privileged containers. If unset, true with `up`, and otherwise false.",
        |o, text| o.config.allow_privileged = Some(switch(text)?);
};

const KUBELETS: &[Flag] = flags! {
    "kubelet-client-certificate" "FILE", "The certificate to show to kubelets.",
        |o, text| o.config.kubelet_client.certificate = path(text);
    "kubelet-client-key" "FILE", "The key of --kubelet-client-certificate.",
        |o, text| o.config.kubelet_client.key = path(text);
    "kubelet-certificate-authority" "FILE", "The CAs of kubelets' serving certificates. If unset, those are not verified.",
        |o, text| o.config.kubelet_ca_file = path(text);
    "kubelet-preferred-address-types" "LIST" = "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP",
        "Which of a node's addresses to dial: the first of these types that it has.",
        |o, text| o.config.connections.node_address_types = address_types(text)?;
    "enable-aggregator-routing" "", "Call webhooks and aggregated servers at their endpoints, not their cluster IPs.",
        |o, text| o.config.connections.routes_to_endpoints = switch(text)?;
    "kubelet-timeout" "DURATION" = "5s", "How long it may take to connect to a kubelet.",
        |o, text| o.config.kubelet_timeout = time_limit(text)?;
};

const CLUSTER: &[Flag] = flags! {
    "advertise-address" "IP",
        "The endpoint of the `kubernetes` Service. If unset, --bind-address, or else the default route's address.",
        |o, text| o.config.advertise_address = address(text)?;
    "service-cluster-ip-range" "CIDR[,CIDR]" = "10.0.0.0/24", "Where Services get their addresses: one range, or one of each family.",
        |o, text| o.config.service_ranges = service_ranges(text)?;
    "service-node-port-range" "RANGE" = "30000-32767", "Where Services get their node ports.",
        |o, text| o.config.node_ports = port_range(text)?;
    "kubernetes-service-node-port" "PORT" = "0", "A node port for the `kubernetes` Service. 0 means none.",
        |o, text| o.config.kubernetes_node_port = Some(port(text)?).filter(|port| *port != 0);
    "root-ca-file" "FILE",
        "The CAs that the housekeeping publishes in kube-root-ca.crt. If unset, --client-ca-file, or else the serving certificate.",
        |o, text| o.config.root_ca_file = path(text);
    "controllers" "LIST",
        "The housekeeping to run: NAME, -NAME to leave one out, * for all. If unset, all with `up`, and otherwise none.",
        |o, text| o.config.controllers.get_or_insert_default().extend(list(text)?);
};

const PROGRAM: &[Flag] = flags! {
    "v" "LEVEL" = "0", "How much to log, also as -v. From 3, a line for each request.",
        |o, text| o.verbosity = number(text)?;
    "version" "", "Print the version.",
        |o, text| o.version = switch(text)?;
    "help" "", "Print this help, also as -h.",
        |o, text| o.help = switch(text)?;
};
