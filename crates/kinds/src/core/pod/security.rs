//! The security contexts of a Pod and its containers, and the namespaces that they share with the host.

use keelson_types::core::v1::{
    PodFSGroupChangePolicy, PodSpec, ProcMountType, SecurityContext, SupplementalGroupsPolicy,
};
use keelson_types::view::View;

use super::dns::is_lowercase_word;
use super::spec::Setting;
use super::{all_containers, profiles, windows};
use crate::Gate;
use crate::validation::{Below, Errors, Place, Seen, Verdict, must, unix_id};

/// The parameters under `kernel.` that belong to the IPC namespace.
const IPC_PARAMETERS: [&str; 10] =
    ["msg", "msgmax", "msgmnb", "msgmni", "sem", "shm", "shm_rmid_forced", "shmall", "shmmax", "shmmni"];

pub(super) fn validate(spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    let context = spec.security_context();
    validate_shared_fields(context.cast(), errors);
    errors.check_if_set(context.fs_group(), unix_id);
    errors.check_each(context.supplemental_groups(), unix_id);
    errors.one_of_if_set(context.fs_group_change_policy(), PodFSGroupChangePolicy::VALUES);
    errors.one_of_if_set(context.supplemental_groups_policy(), SupplementalGroupsPolicy::VALUES);
    let may_mount =
        setting.policy.gates.is_on(Gate::SELinuxMount) || setting.tolerated.any_selinux_change_policy;
    let relabelling: &[&str] = match may_mount {
        true => &["MountOption", "Recursive"],
        false => &["Recursive"],
    };
    errors.one_of_if_set(context.se_linux_change_policy(), relabelling);

    let mut names = Seen::default();
    for name in context.sysctls().iter().map(|sysctl| sysctl.name()) {
        if errors.require(name, sysctl_name) {
            errors.unique(&mut names, name.get(), name);
        }
        if !setting.tolerated.host_sysctls {
            errors.check(name, |name| sysctl_spares_host(name, spec));
        }
    }

    validate_host_namespaces(spec, setting, errors);
    for context in all_containers(spec).filter_map(|container| container.security_context().if_set()) {
        validate_container(context, spec, setting, errors);
    }
}

pub(super) fn has_user_namespace(spec: PodSpec<'_>) -> bool {
    spec.host_users().option() == Some(false)
}

/// What a Pod's context and a container's both have.
fn validate_shared_fields(context: SecurityContext<'_>, errors: &mut Errors) {
    errors.check_if_set(context.run_as_user(), unix_id);
    errors.check_if_set(context.run_as_group(), unix_id);
    if let Some(profile) = context.seccomp_profile().if_set() {
        profiles::validate_seccomp(profile, errors);
    }
    if let Some(profile) = context.app_armor_profile().if_set() {
        profiles::validate_apparmor(profile, errors);
    }
    if let Some(options) = context.windows_options().if_set() {
        windows::validate_options(options, errors);
    }
}

fn validate_container(
    context: SecurityContext<'_>,
    spec: PodSpec<'_>,
    setting: &Setting<'_>,
    errors: &mut Errors,
) {
    validate_shared_fields(context, errors);
    let privileged = context.privileged().get();
    if privileged && !setting.policy.allow_privileged {
        errors.forbidden(context.privileged(), "disallowed by cluster policy: --allow-privileged is off");
    }
    errors.one_of_if_set(context.proc_mount(), ProcMountType::VALUES);
    if context.proc_mount() == "Unmasked" && !has_user_namespace(spec) {
        errors.invalid(context.proc_mount(), "requires `hostUsers` to be false");
    }
    if context.allow_privilege_escalation().option() == Some(false)
        && (privileged || context.capabilities().add().contains("CAP_SYS_ADMIN"))
    {
        errors.invalid(
            context,
            "`allowPrivilegeEscalation` cannot be false with `privileged` or CAP_SYS_ADMIN",
        );
    }
}

fn validate_host_namespaces(spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    const WHY: &str = "may not be used when `hostUsers` is false";
    if spec.share_process_namespace().get() && spec.host_pid().get() {
        let field = spec.security_context().with_child("shareProcessNamespace");
        errors.invalid(field.showing(true), "may not be true when `hostPID` is");
    }
    if !has_user_namespace(spec) {
        return;
    }
    for (shared, name) in
        [(spec.host_network(), "hostNetwork"), (spec.host_pid(), "HostPID"), (spec.host_ipc(), "HostIPC")]
    {
        if shared.get() {
            errors.forbidden(Below(spec, name), WHY);
        }
    }
    if !setting.tolerated.devices_in_user_namespace {
        all_containers(spec).for_each(|container| _ = errors.unset(container.volume_devices(), WHY));
    }
}

fn sysctl_name(name: &str) -> Verdict {
    must(
        name.len() <= 253 && name.split(['.', '/']).all(is_lowercase_word),
        "must be at most 253 characters: words of a-z, 0-9, '-' and '_', joined by '.' or '/'",
    )
}

/// In a namespace that the Pod shares with the host, a sysctl would change the host's.
pub(super) fn sysctl_spares_host(name: &str, spec: PodSpec<'_>) -> Verdict {
    let separator = name.chars().find(|letter| matches!(letter, '.' | '/')).unwrap_or('.');
    let (is_network, is_ipc) = match name.split_once(separator) {
        Some(("net", _)) => (true, false),
        Some(("kernel", parameter)) => (false, IPC_PARAMETERS.contains(&parameter)),
        Some(("fs", rest)) => (false, rest.split_once(separator).is_some_and(|(group, _)| group == "mqueue")),
        _ => (false, false),
    };
    must(!(is_network && spec.host_network().get()), "may not be specified when `hostNetwork` is true")?;
    must(!(is_ipc && spec.host_ipc().get()), "may not be specified when `hostIPC` is true")
}
