//! Which release of Kubernetes a server is, and what that means for its other flags.

use keelson_kinds::{Gate, Gates, Release, RuntimeConfig};
use keelson_registry::{Catalog, Filter, Objects, keeps_address_bitmaps};

use crate::{Config, Error};

/// What the flags ask for. Their order is free, so they are judged only once all are read.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReleaseFlags {
    pub(crate) emulated: Release,
    pub(crate) gates: Vec<(String, bool)>,
    pub(crate) apis: RuntimeConfig,
    /// Those given that the newest release lacks, each with the last minor release that has it.
    pub(crate) removed_flags: Vec<(&'static str, u8)>,
}

/// Sets [`Config::gates`].
pub(crate) fn settle(config: &mut Config) -> Result<(), Error> {
    let ReleaseFlags { emulated, gates, apis, removed_flags } = &config.release;
    if let Some((flag, last)) = removed_flags.iter().find(|(_, last)| *last < emulated.minor()) {
        return Err(Error::new(format_args!("--{flag} was removed after 1.{last}"), "leave it out"));
    }
    if *emulated == Release::NEWEST && (apis.later_versions || apis.later_settings) {
        let cause = format_args!("no release is later than {emulated}, so nothing can be forward-compatible");
        return Err(Error::new(cause, "give an older --emulated-version, or remove that flag"));
    }
    let (gates, moot) =
        Gates::with(*emulated, gates).map_err(|why| Error::verbatim(why).of_flag("feature-gates"))?;
    if !moot.is_empty() {
        let names = moot.join(", ");
        config.notices.push(format!(
            "These feature gates have no effect, as keelson does that work in its own way: {names}."
        ));
    }
    // A larger bitmap would not fit in one value of etcd's.
    let is_too_large = |range: &&ipnet::IpNet| range.max_prefix_len() - range.prefix_len() > 20;
    if let Some(range) =
        config.service_ranges.iter().find(is_too_large).filter(|_| keeps_address_bitmaps(&gates))
    {
        let cause =
            format_args!("{range} is too large for {emulated}, which keeps a bitmap of the addresses");
        return Err(Error::new(cause, "give at most a /12, or a /108").of_flag("service-cluster-ip-range"));
    }
    if config.authentication.service_accounts.signing_endpoint.is_some() {
        require(&gates, Gate::ExternalServiceAccountTokenSigner, "--service-account-signing-endpoint")?;
    }
    if !config.authentication.front_proxy.uid_headers.is_empty() {
        require(&gates, Gate::RemoteRequestHeaderUID, "--requestheader-uid-headers")?;
    }
    config.limits.is_fair &= gates.is_on(Gate::APIPriorityAndFairness);
    config.gates = gates;
    Ok(())
}

pub(crate) fn require(gates: &Gates, gate: Gate, what: &str) -> Result<(), Error> {
    let cause =
        || format!("{what} needs the feature gate {gate:?}, which is off in this {}", gates.release());
    gates
        .is_on(gate)
        .then_some(())
        .ok_or_else(|| Error::new(cause(), "see --feature-gates and --emulated-version"))
}

pub(crate) fn catalog(config: &Config) -> Result<Catalog, Error> {
    Catalog::of(config.gates, &config.release.apis)
        .map_err(|why| Error::verbatim(why).of_flag("runtime-config"))
}

/// A notice of what is served and does nothing.
pub(crate) fn idle_api(catalog: &Catalog) -> Option<String> {
    catalog.find("admissionregistration.k8s.io", "v1beta1", "mutatingadmissionpolicies")?;
    Some("A MutatingAdmissionPolicy is stored but has no effect: keelson cannot turn its gate on.".into())
}

/// Refuses to skip a minor release. Call it before anything is written.
pub(crate) fn check_upgrade(objects: &Objects, has_rbac: bool) -> Result<(), Error> {
    let release = objects.gates().release();
    let services = objects.catalog().resource("apiregistration.k8s.io", "apiservices");
    if let Some(services) = services.filter(|it| objects.list(it, Filter::default()).next().is_none()) {
        // As when they are encrypted. The bootstrap would then write this release's marks over the evidence.
        objects.check_readable(services, "", "").map_err(|status| {
            let cause = format!("no APIService tells which release last served the data: {}", status.message);
            Error::new(cause, "start again once they can be read")
        })?;
    }
    let last = keelson_controllers::last_release_at_most(objects, has_rbac);
    let Some(last) = last.filter(|last| last + 1 < release.minor()) else { return Ok(()) };
    let cause = format!(
        "the stored data was last served by Kubernetes 1.{last} or older, and {release} would skip a release"
    );
    let remedy = if last < Release::OLDEST.minor() {
        format!("upgrade the cluster to {} with kube-apiserver first", Release::OLDEST)
    } else {
        format!("give --emulated-version=1.{last} to stay there, and then go up one minor release at a time")
    };
    Err(Error::new(cause, remedy))
}
