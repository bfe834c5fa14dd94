//! Reads an `EncryptionConfiguration`. No error quotes a secret.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use keelson_config::Setting;

use crate::algorithms::Secret;
use crate::kms::Kms;
use crate::measures::Measures;
use crate::provider::Provider;
use crate::rules::{ANY, ResourceName, Rules};

const TYPES: [(&str, &str); 2] =
    [("apiserver.config.k8s.io/v1", "EncryptionConfiguration"), ("v1", "EncryptionConfig")];
const PROVIDERS: [&str; 5] = ["identity", "aescbc", "aesgcm", "secretbox", "kms"];
const KMS_TIMEOUT: Duration = Duration::from_secs(3);

/// The server's own records, which are always stored plain.
const NOT_RESOURCES: [&str; 3] = ["apiserveripinfo", "serviceipallocations", "servicenodeportallocations"];

/// Go does not mind unused bits at the end.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

type MakeSecret = fn(&[u8]) -> Option<Secret>;

pub(crate) fn read(file: &Setting<'_>, measures: &Measures) -> Result<Rules, String> {
    let [entries] = file.document(&TYPES, ["resources"])?;
    let mut rules = Rules::default();
    for entry in some(&entries)? {
        let [resources, listed] = entry.members(["resources", "providers"])?;
        let mut providers = Vec::new();
        for item in some(&listed)? {
            for provider in read_provider(&item, measures)? {
                rules
                    .add_key_service(&provider)
                    .map_err(|why| item.member("kms").member("name").error(why))?;
                providers.push(Arc::new(provider));
            }
        }
        let mut named: Vec<ResourceName<'_>> = Vec::new();
        for resource in some(&resources)? {
            let text = resource.required()?;
            let name = ResourceName::parse(text);
            if let Some(why) = objection(text, name) {
                return Err(resource.error(why));
            }
            if named.iter().any(|other| other.covers(name) || name.covers(*other)) {
                return Err(resource.error("repeats or overlaps another in its list"));
            }
            named.push(name);
            rules.add(text, &providers).map_err(|why| resource.error(why))?;
        }
    }
    Ok(rules)
}

fn some<'a>(list: &Setting<'a>) -> Result<Vec<Setting<'a>>, String> {
    Some(list.items()?).filter(|items| !items.is_empty()).ok_or_else(|| list.error("must not be empty"))
}

fn objection(text: &str, name: ResourceName<'_>) -> Option<&'static str> {
    Some(match name.group {
        _ if text.chars().any(char::is_uppercase) => "must be in lower case",
        _ if text == ANY => "must be `*.` for the core group, or `*.*` for every group",
        _ if NOT_RESOURCES.contains(&text) => "is a record of the server's own, and cannot be encrypted",
        "events.k8s.io" => "is stored as `events`: name that",
        "extensions" => "is in a group that no longer exists",
        ANY if name.plural != ANY => "cannot name one resource in every group",
        _ => return None,
    })
}

/// One for each key.
fn read_provider(item: &Setting<'_>, measures: &Measures) -> Result<Vec<Provider>, String> {
    let mut given = PROVIDERS.into_iter().zip(item.members(PROVIDERS)?).filter(|(_, body)| body.is_set());
    let (Some((kind, body)), None) = (given.next(), given.next()) else {
        return Err(item.error(format_args!("must have exactly one of {}", PROVIDERS.join(", "))));
    };
    let (make, sizes): (MakeSecret, _) = match kind {
        "identity" => return body.members([]).map(|[]| vec![Provider::IDENTITY]),
        "kms" => return Ok(vec![Provider::kms(read_kms(&body, measures)?)]),
        "aescbc" => (Secret::cbc, "16, 24 or 32"),
        "aesgcm" => (Secret::gcm, "16, 24 or 32"),
        _ => (Secret::secretbox, "32"),
    };
    let [keys] = body.members(["keys"])?;
    let read_key = |key: &Setting<'_>| {
        let [name, secret] = key.members(["name", "secret"])?;
        let bytes = BASE64.decode(secret.required()?.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| secret.error("must be in base64"))?;
        let wrong_size = || secret.error(format_args!("has {} bytes, and must have {sizes}", bytes.len()));
        Ok(Provider::key(kind, name.required()?, &bytes, make(&bytes).ok_or_else(wrong_size)?))
    };
    some(&keys)?.iter().map(read_key).collect()
}

fn read_kms(body: &Setting<'_>, measures: &Measures) -> Result<Kms, String> {
    let [version, name, endpoint, timeout, cache_size] =
        body.members(["apiVersion", "name", "endpoint", "timeout", "cachesize"])?;
    if version.text()? != "v2" {
        return Err(version.error("must be v2: KMS v1, which is the default, is not supported"));
    }
    if cache_size.is_set() {
        return Err(cache_size.error("belongs to KMS v1"));
    }
    if name.required()?.contains(':') {
        return Err(name.error("must not have a colon"));
    }
    let socket = endpoint.required()?.strip_prefix("unix:").map(|url| url.strip_prefix("//").unwrap_or(url));
    let socket = socket.filter(|path| path.starts_with('/'));
    let socket = socket.ok_or_else(|| endpoint.error("must be unix:///PATH or unix:///@NAME"))?;
    let socket = socket.strip_prefix('/').filter(|name| name.starts_with('@')).unwrap_or(socket);
    match timeout.duration()?.unwrap_or(KMS_TIMEOUT) {
        Duration::ZERO => Err(timeout.error("must be more than zero")),
        timeout => Ok(Kms::new(name.text()?, socket, timeout, measures.clone())),
    }
}
