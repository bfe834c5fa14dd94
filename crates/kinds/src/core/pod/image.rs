//! What a container image's name implies: when the image is pulled.

const MAX_PATH: usize = 255;
/// What a name without a registry or a slash is short for, and counts towards its length.
const OFFICIAL_PREFIX: &str = "library/";

/// `Always` for a well-formed reference to the moving tag `latest`, whether it is written or implied.
pub(super) fn default_pull_policy(image: &str) -> &'static str {
    if names_latest(image) { "Always" } else { "IfNotPresent" }
}

fn names_latest(image: &str) -> bool {
    let (tagged, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let name = match tagged.strip_suffix(":latest") {
        Some(name) => name,
        None if digest.is_some() || is_hex(image, 64) => return false,
        None => tagged,
    };
    is_name(name) && digest.is_none_or(is_digest)
}

/// `[registry/]path`. Any other tag than `latest` fails here, for its colon.
fn is_name(name: &str) -> bool {
    let (registry, path) = match name.split_once('/') {
        Some((first, path)) if looks_like_registry(first) && is_registry(first) => (first, path),
        _ => ("docker.io", name),
    };
    let is_official = matches!(registry, "docker.io" | "index.docker.io") && !path.contains('/');
    let implied = if is_official { OFFICIAL_PREFIX.len() } else { 0 };
    path.len() + implied <= MAX_PATH && path.split('/').all(is_path_component)
}

fn looks_like_registry(text: &str) -> bool {
    text == "localhost" || text.bytes().any(|byte| matches!(byte, b'.' | b':' | b'A'..=b'Z'))
}

fn is_registry(registry: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let host = registry.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(registry, |(host, _)| host);
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => {
            !address.is_empty() && address.bytes().all(|byte| byte == b':' || byte.is_ascii_hexdigit())
        }
        None => host.split('.').all(|label| {
            let inside = label.trim_matches('-');
            inside == label
                && !label.is_empty()
                && label.bytes().all(|b| b == b'-' || b.is_ascii_alphanumeric())
        }),
    }
}

/// Runs of lowercase letters and digits, joined by `.`, `_`, `__` or dashes.
fn is_path_component(component: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.bytes().all(|byte| byte == b'-');
    component.starts_with(is_plain)
        && component.ends_with(is_plain)
        && component.split(is_plain).all(is_joint)
}

fn is_digest(digest: &str) -> bool {
    match digest.split_once(':') {
        Some(("sha256", hash)) => is_hex(hash, 64),
        Some(("sha384", hash)) => is_hex(hash, 96),
        Some(("sha512", hash)) => is_hex(hash, 128),
        _ => false,
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(policy: &str, images: &[&str]) {
        images.iter().for_each(|image| assert_eq!(default_pull_policy(image), policy, "{image:?}"));
    }

    #[test]
    fn pull_policy() {
        let hash = "a".repeat(64);
        check("Always", &["a", "a:latest", "a.io:5000/b/c", "Host/a", "[::1]:80/a", "a--b__c.d", "a_b.c/d"]);
        check("Always", &[&format!("a:latest@sha256:{hash}"), &"z".repeat(247)]);
        check("IfNotPresent", &["", "a:1", "a.io:5000/b:2", "A", "a b", "a/", "a..b", "a___b", "a:latest@b"]);
        check("IfNotPresent", &[&format!("a@sha256:{hash}"), &hash, &"z".repeat(248)]);
    }
}
