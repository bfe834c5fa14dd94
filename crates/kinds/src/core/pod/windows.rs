//! What depends on the Pod's operating system: Windows' accounts and host processes, and what it lacks.

use keelson_types::core::v1::{PodSpec, WindowsSecurityContextOptions};
use keelson_types::view::View;

use super::all_containers;
use super::spec::Setting;
use crate::validation::{Errors, Place, Verdict, dns_subdomain, is_made_of, must};

const MAX_CREDENTIAL_SPEC: usize = 64 * 1024;

/// The fields of a security context, a Pod's or a container's, that mean something on Windows.
const PORTABLE_FIELDS: [&str; 2] = ["runAsNonRoot", "windowsOptions"];

pub(super) fn validate(spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    validate_host_process(spec, setting, errors);
    let Some(os) = spec.os().if_set() else { return };
    let contexts = all_containers(spec).map(|container| container.security_context());
    let contexts = contexts.chain([spec.security_context().cast()]);
    match os.name().get() {
        "linux" => contexts
            .for_each(|context| _ = errors.unset(context.windows_options(), "cannot be set for a linux pod")),
        "windows" => {
            let fields = contexts.flat_map(|context| context.members());
            let fields = fields.filter(|(name, _)| !PORTABLE_FIELDS.contains(name)).map(|(_, field)| field);
            let namespaces =
                [spec.host_ipc(), spec.host_pid(), spec.host_users(), spec.share_process_namespace()];
            for field in fields.chain(namespaces.map(View::cast)) {
                errors.unset(field, "cannot be set for a windows pod");
            }
            let groups = spec.security_context().supplemental_groups();
            if groups.is_empty() {
                errors.not_sent(groups, "cannot be set for a windows pod");
            }
        }
        "" => errors.required(os.name(), ""),
        other => errors.unsupported(os.showing(other), &["linux", "windows"]),
    }
}

/// Either every container runs directly on the host, or none does.
fn validate_host_process(spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    let of_pod = spec.security_context().windows_options().host_process().option();
    let (mut any, mut all) = (false, true);
    for own in
        all_containers(spec).map(|container| container.security_context().windows_options().host_process())
    {
        if own.option().zip(of_pod).is_some_and(|(own, of_pod)| own != of_pod) {
            errors.invalid(own, "must equal the Pod's `hostProcess` if both are set");
        }
        let on_host = own.option().or(of_pod).unwrap_or(false);
        any |= on_host;
        all &= on_host;
    }
    if any && !all {
        errors.invalid(spec, "if any container is a host process, all must be");
    }
    if any && !spec.host_network().get() {
        errors.invalid(spec.host_network(), "must be true if any container is a host process");
    }
    if any && !setting.policy.allow_privileged {
        errors.forbidden(spec, "hostProcess containers are disallowed by cluster policy");
    }
}

pub(super) fn validate_options(options: WindowsSecurityContextOptions<'_>, errors: &mut Errors) {
    errors.check_if_set(options.gmsa_credential_spec_name(), dns_subdomain);
    errors.check_if_set(options.gmsa_credential_spec(), |spec| {
        must((1..=MAX_CREDENTIAL_SPEC).contains(&spec.len()), "must not be empty, or more than 64 KiB")
    });
    errors.check_if_set(options.run_as_user_name(), account);
}

/// `user` or `DOMAIN\user`.
fn account(account: &str) -> Verdict {
    must(!account.contains(|letter: char| letter.is_ascii_control()), "must not contain control characters")?;
    let (domain, user) =
        account.split_once('\\').map_or((None, account), |(domain, user)| (Some(domain), user));
    must(
        domain.is_none_or(|domain| is_netbios_name(domain) || is_dns_name(domain)),
        "the domain must be a NetBIOS name, or a DNS name of at most 255 characters",
    )?;
    must(user.len() <= 104, "the user must be no more than 104 characters")?;
    must(!user.trim_matches(['.', ' ']).is_empty(), "the user must be more than periods and spaces")?;
    must(
        !user.contains(|letter| r#""/\:;|=,+*?<>@[]"#.contains(letter)),
        r#"the user must not contain any of "/\:;|=,+*?<>@[]"#,
    )
}

fn is_netbios_name(name: &str) -> bool {
    (1..=15).contains(&name.chars().count())
        && !name.starts_with('.')
        && !name.contains(|letter| r#"/:*?"<>|"#.contains(letter))
}

fn is_dns_name(name: &str) -> bool {
    name.len() <= 255
        && name.split('.').all(|label| {
            is_made_of(label, |byte| byte == b'-' || byte.is_ascii_alphanumeric())
                && label.len() <= 63
                && label.trim_matches('-') == label
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts() {
        for name in ["user", r"NT AUTHORITY\Local Service", r"a-long.domain.example.com\a.b"] {
            assert_eq!(account(name), Ok(()), "{name}");
        }
        for name in ["", ". .", "a@b", "a\tb", r"\a", r"a\", r"a\b\c", r".a\b", r"longer than fifteen\a"] {
            assert!(account(name).is_err(), "{name}");
        }
    }
}
