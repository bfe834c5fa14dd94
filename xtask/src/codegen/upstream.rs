//! Which of upstream's packages are read, and where they come from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::go;

/// Minor and patch versions, newest first.
pub(super) const RELEASES: &[(u8, u8)] = &[(34, 3), (33, 0), (32, 0), (31, 0), (30, 0), (29, 0), (28, 0)];

/// Each Go module, the directory in it that holds API packages, and those that go into the table.
const MODULES: &[(&str, &str, &[&str])] = &[
    ("apimachinery", "pkg/apis/", &["meta/v1"]),
    ("apiextensions-apiserver", "pkg/apis/", &["apiextensions/v1"]),
    ("kube-aggregator", "pkg/apis/", &["apiregistration/v1"]),
    (
        "api",
        "",
        &[
            "admission/v1",
            "admission/v1beta1",
            "admissionregistration/v1",
            "admissionregistration/v1beta1",
            "apidiscovery/v2",
            "apps/v1",
            "authentication/v1",
            "authentication/v1beta1",
            "authorization/v1",
            "autoscaling/v1",
            "autoscaling/v2",
            "batch/v1",
            "certificates/v1",
            "coordination/v1",
            "coordination/v1beta1",
            "core/v1",
            "discovery/v1",
            "discovery/v1beta1",
            "events/v1",
            "flowcontrol/v1",
            "flowcontrol/v1beta2",
            "flowcontrol/v1beta3",
            "networking/v1",
            "networking/v1beta1",
            "node/v1",
            "policy/v1",
            "rbac/v1",
            "resource/v1",
            "resource/v1beta1",
            "resource/v1beta2",
            "scheduling/v1",
            "storage/v1",
            "storage/v1beta1",
        ],
    ),
];

/// Packages that still declare kinds which no release since 1.28 serves, each with the kinds to take.
const IN_PART: &[(&str, &[&str])] = &[
    (
        "admissionregistration/v1beta1",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
        ],
    ),
    ("authentication/v1beta1", &["SelfSubjectReview"]),
    ("coordination/v1beta1", &["LeaseCandidate"]),
    ("networking/v1beta1", &["IPAddress", "ServiceCIDR"]),
    ("storage/v1beta1", &["VolumeAttributesClass"]),
];

/// Whether a kind or an enumeration goes into the table even if nothing refers to it.
pub(super) fn is_wanted(package: &str, type_name: &str) -> bool {
    let kind = type_name.strip_suffix("List").unwrap_or(type_name);
    IN_PART.iter().all(|(name, kinds)| *name != package || kinds.contains(&kind))
}

/// Directories whose groups have no options or watch events of their own.
const UNREGISTERED: &[&str] = &["apidiscovery", "meta", "testapigroup"];

pub(super) struct Package {
    pub(super) api_version: String,
    /// What OpenAPI puts before a type's name, such as `io.k8s.api.core.v1`.
    pub(super) openapi_prefix: String,
    pub(super) source: go::Source,
    /// The field numbers of each protobuf message, in the order of declaration.
    pub(super) messages: BTreeMap<String, Vec<u32>>,
}

/// The packages that a release has, by names such as `core/v1`.
pub(super) fn load(minor: u8, patch: u8) -> Result<BTreeMap<&'static str, Package>> {
    let mut packages = BTreeMap::new();
    for &(module, parent, names) in MODULES {
        let root = download(module, minor, patch)?.join(parent);
        for &name in names {
            let directory = root.join(name);
            if !directory.exists() {
                continue;
            }
            let source = read_source(&directory)?;
            let package = Package {
                api_version: api_version(&source, name.rsplit('/').next().unwrap_or_default())?,
                openapi_prefix: format!("io.k8s.{module}.{parent}{name}").replace('/', "."),
                source,
                messages: messages(&fs::read_to_string(directory.join("generated.proto"))?),
            };
            packages.insert(name, package);
        }
    }
    Ok(packages)
}

/// Every group and version that stock registers in the newest release, served or not.
pub(super) fn api_versions() -> Result<Vec<String>> {
    let (minor, patch) = RELEASES[0];
    let mut found = Vec::new();
    for &(module, parent, _) in MODULES {
        for group in fs::read_dir(download(module, minor, patch)?.join(parent))? {
            let group = group?;
            if !group.path().is_dir() || UNREGISTERED.iter().any(|name| group.file_name() == *name) {
                continue;
            }
            for version in fs::read_dir(group.path())? {
                let version = version?;
                if version.path().join("generated.proto").exists() {
                    let source = read_source(&version.path())?;
                    found.push(api_version(&source, &version.file_name().to_string_lossy())?);
                }
            }
        }
    }
    found.sort();
    Ok(found)
}

fn api_version(source: &go::Source, version: &str) -> Result<String> {
    Ok(match source.constant("GroupName").context("a package names no group")? {
        "" => version.to_owned(),
        group => format!("{group}/{version}"),
    })
}

fn download(module: &str, minor: u8, patch: u8) -> Result<PathBuf> {
    let module = format!("k8s.io/{module}@v0.{minor}.{patch}");
    let output = Command::new("go").args(["mod", "download", "-json", &module]).output();
    let output = output.context("running `go`, which must be installed")?;
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match answer["Dir"].as_str() {
        Some(directory) => Ok(directory.into()),
        None => {
            bail!("downloading {module}: {} {}", answer["Error"], String::from_utf8_lossy(&output.stderr))
        }
    }
}

fn read_source(directory: &Path) -> Result<go::Source> {
    let mut source = go::Source::default();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".go") && !name.ends_with("_test.go") && !name.contains("generated") {
            source.add_file(&fs::read_to_string(&path)?);
        }
    }
    Ok(source)
}

fn messages(proto: &str) -> BTreeMap<String, Vec<u32>> {
    let mut messages = BTreeMap::new();
    let mut lines = proto.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("message ").and_then(|rest| rest.strip_suffix(" {")) {
            let body = lines.by_ref().take_while(|line| *line != "}");
            let numbers = body.filter_map(|line| line.rsplit_once(" = ")?.1.strip_suffix(';')?.parse().ok());
            messages.insert(name.to_owned(), numbers.collect());
        }
    }
    messages
}
