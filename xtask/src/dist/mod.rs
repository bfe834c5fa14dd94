//! `cargo xtask dist`: the static program, its image, and the patch that has kubeadm run that image.

mod image;
mod program;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};

use image::Image;

use crate::notices;

const PATCH_FILE: &str = "kube-apiserver+json.yaml";
/// It ends with the image's name.
const PATCH: &str = include_str!("../../../packaging/kubeadm/kube-apiserver+json.yaml");

pub(crate) fn command() -> Command {
    let option = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help);
    let path = |name, help| option(name, help).value_parser(value_parser!(PathBuf));
    Command::new("dist").about("Make the static program, its image and a kubeadm patch").args([
        option("profile", "The cargo profile to build with").default_value("release"),
        path("binary", "A static keelson to use, in place of building one").conflicts_with("profile"),
        option("emulated-version", "An older release for the tag and the patch, such as 1.29"),
        option("repository", "The image's name without its tag").default_value("localhost/keelson"),
        path("output", "The folder to write to").default_value("target/dist"),
    ])
}

pub(crate) fn run(arguments: &ArgMatches) -> Result<()> {
    let text = |name| arguments.get_one::<String>(name).map(String::as_str);
    let repository = text("repository").unwrap_or_default();
    ensure!(
        is_repository(repository),
        "--repository={repository:?}: give a host and a path in lower case, and no tag, as in registry.example/keelson"
    );
    let path = match arguments.get_one::<PathBuf>("binary") {
        Some(given) => std::path::absolute(given)?,
        None => program::build(text("profile").unwrap_or_default())?,
    };
    let program = fs::read(&path).with_context(|| format!("cannot read {path:?}"))?;
    let architecture = program::architecture(&program).with_context(|| format!("cannot use {path:?}"))?;
    let emulation = text("emulated-version").map(|release| format!("--emulated-version={release}"));
    // kubeadm reads the cluster's version from the tag, where it takes `_` for the `+` that no tag may hold.
    let tag = program::version(&path, emulation.as_deref())?.replace('+', "_");
    let notices = &notices::of_static_program()?;
    let image =
        Image { repository, tag: &tag, architecture, program: &program, notices, flag: emulation.as_deref() };

    let output = arguments.get_one::<PathBuf>("output").context("give --output")?;
    write(output, &image).with_context(|| format!("cannot write to {output:?}"))?;
    println!("{}", image.name());
    Ok(())
}

fn write(output: &Path, image: &Image<'_>) -> Result<()> {
    fs::create_dir_all(output.join("patches"))?;
    program::install(image.program, &output.join("keelson"))?;
    for (name, text) in image.licences() {
        fs::write(output.join(name), text)?;
    }
    image.write(fs::File::create(output.join("keelson-image.tar"))?)?;
    Ok(fs::write(output.join("patches").join(PATCH_FILE), patch(image))?)
}

fn patch(image: &Image<'_>) -> String {
    let before_name = PATCH.rsplit_once(' ').unwrap_or_default().0;
    let mut patch = format!("{before_name} {}\n", image.name());
    // kubeadm's command replaces the image's own, and so its flag.
    if let Some(flag) = image.flag {
        patch += &format!("- op: add\n  path: /spec/containers/0/command/-\n  value: {flag}\n");
    }
    patch
}

/// Without a host, a kubelet would look the image up under another name than the one it was imported by.
fn is_repository(name: &str) -> bool {
    let is_made_of = |part: &str, marks: &str| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric())
            && part.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || marks.contains(it))
    };
    name.split_once('/').is_some_and(|(host, path)| {
        (host == "localhost" || host.contains(['.', ':']))
            && is_made_of(host, ".-:")
            && path.split('/').all(|part| is_made_of(part, "._-"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_patch_names_this_version() {
        assert!(PATCH.ends_with(concat!("_keelson.", env!("CARGO_PKG_VERSION"), "\n")));
    }

    #[test]
    fn a_repository_has_a_host_and_no_tag() {
        for name in ["localhost/keelson", "registry.example:5000/a/b_c"] {
            assert!(is_repository(name), "{name}");
        }
        for name in
            ["keelson", "team/keelson", "a.example/Keelson", "a.example/k:1", "a.example/", "a.b/k\nx"]
        {
            assert!(!is_repository(name), "{name}");
        }
    }
}
