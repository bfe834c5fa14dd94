//! The flags for the program and its commands.

use keelson_kinds::Release;
use keelson_server::git_version;
use rustls::pki_types::ServerName;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, list, switch};
use crate::flags::{Options, help, manual};

pub(super) const FLAGS: &[Flag] = flags! {
    "dir" "DIR", "Where `up` keeps its data, keys and kubeconfig: .keelson unless this says otherwise.",
        |o, text| o.dir = Some(directory(text)?.ok_or("give a directory")?);
    "tls-san" "LIST", "More host names and addresses for the serving certificate that `up` makes.",
        |o, text| o.config.extra_host_names.extend(host_names(text)?);
    "version" "", "Print the version, or with =raw its parts. With =v1.34.3-SUFFIX, report that at /version.",
        |o, text| version(o, text)?;
    "help" "", "Print this help, also as -h. With =markdown, print it as a page of the manual.",
        |o, text| o.printout = if text == "markdown" { Some(manual()) } else { switch(text)?.then(|| help(o.command)) };
};

fn host_names(text: &str) -> Result<Vec<String>, String> {
    let is_host = |name: &String| ServerName::try_from(name.strip_prefix("*.").unwrap_or(name)).is_ok();
    let names = Some(list(text)?).filter(|names| names.iter().all(is_host));
    names.ok_or_else(|| "give host names or IP addresses, without ports".into())
}

fn version(options: &mut Options, text: &str) -> Result<(), String> {
    let release = |version: &'_ str| version.split(['-', '+']).next().unwrap_or_default().to_owned();
    let ours = release(&git_version(Release::NEWEST));
    if text == "raw" {
        options.version_text = Some(|release| {
            let (minor, version) = (release.minor(), git_version(release));
            format!("version.Info{{Major:\"1\", Minor:\"{minor}\", GitVersion:{version:?}}}\n")
        });
    } else if release(text) == ours {
        options.config.port.version = Some(text.into());
    } else if switch(text).map_err(|_| format!("give true, raw, or {ours} with a suffix"))? {
        options.version_text = Some(|release| format!("Kubernetes {}\n", git_version(release)));
    }
    Ok(())
}
