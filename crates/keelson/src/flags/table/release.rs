//! The flags for the release to emulate, its feature gates and its API versions.

use keelson_kinds::Release;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{list, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "emulated-version" "RELEASE" = "1.34", "The release of Kubernetes to be, from 1.28 on.",
        |o, text| o.config.release.emulated = emulated(text)?;
    "emulation-forward-compatible" "", "Also serves the later versions of the emulated release's resources.",
        |o, text| o.config.release.apis.later_versions = switch(text)?;
    "feature-gates" "LIST", "NAME=true or NAME=false, for gates that the release knows. Repeatable.",
        |o, text| o.config.release.gates.extend(gates(text)?);
    "runtime-config-emulation-forward-compatible" "",
        "Lets --runtime-config name versions that came after the emulated release.",
        |o, text| o.config.release.apis.later_settings = switch(text)?;
    "runtime-config" "LIST",
        "GROUP/VERSION[/RESOURCE], api/ga, api/beta or api/all, each =true or =false. Repeatable.",
        |o, text| o.config.release.apis.settings.extend(apis(text)?);
    "cloud-provider" "NAME", "Only `external` is accepted, when emulating up to 1.32.",
        unused |o, text| o.config.release.removed_flags.push(external(text).map(|()| ("cloud-provider", 32))?);
    "cloud-config" "FILE", "It is accepted when emulating up to 1.32, where only in-tree providers read it.",
        unused |o, _| o.config.release.removed_flags.push(("cloud-config", 32));
    "cloud-provider-gce-l7lb-src-cidrs" "LIST", "It is accepted when emulating up to 1.30.",
        unused |o, _| o.config.release.removed_flags.push(("cloud-provider-gce-l7lb-src-cidrs", 30));
    "cloud-provider-gce-lb-src-cidrs" "LIST", "It is accepted when emulating up to 1.30.",
        unused |o, _| o.config.release.removed_flags.push(("cloud-provider-gce-lb-src-cidrs", 30));
};

fn emulated(text: &str) -> Result<Release, String> {
    match list(text)?.as_slice() {
        [] => Ok(Release::NEWEST),
        [one] => of_kube(one, '=')?.parse(),
        _ => Err("give one release".into()),
    }
}

fn gates(text: &str) -> Result<Vec<(String, bool)>, String> {
    let setting = |item| {
        let (name, on) = of_kube(item, ':')?.split_once('=').ok_or("give NAME=true or NAME=false")?;
        Ok((name.trim().to_owned(), switch(on.trim())?))
    };
    items(text).map(setting).collect()
}

/// A key alone means true.
fn apis(text: &str) -> Result<Vec<(String, bool)>, String> {
    let setting = |item: &str| {
        let (key, on) = item.split_once('=').unwrap_or((item, ""));
        Ok((key.trim().to_owned(), on.trim().is_empty() || switch(on.trim())?))
    };
    items(text).map(setting).collect()
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// An item may begin with its component, of which an API server has one.
fn of_kube(item: &str, separator: char) -> Result<&str, String> {
    match item.split_once(separator) {
        None => Ok(item.trim()),
        Some((component, rest)) if component.trim() == "kube" => Ok(rest.trim()),
        Some(_) => Err("the only component is kube".into()),
    }
}

fn external(provider: &str) -> Result<(), String> {
    match provider {
        "" | "external" => Ok(()),
        _ => Err("keelson has no in-tree cloud provider, so give `external`".into()),
    }
}
