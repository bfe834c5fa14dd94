//! The Pod Security Standards. Scanners and test suites match the wording of their findings.

use std::collections::BTreeSet;

use keelson_kinds::Release;
use keelson_kinds::references::containers;
use keelson_types::core::v1::{Container, PodTemplateSpec, Probe, SecurityContext};
use keelson_types::view::{Text, View};

use super::offenders::{Offenders, listed, named, plural, quoted, uses};
use super::policy::{Level, Standard, Version};

const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each with the release from which it is allowed.
const SELINUX_TYPES: [(&str, i64); 5] = [
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];

const SAFE_SYSCTLS: [(&str, i64); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.tcp_wmem", 32),
];

const SAFE_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// The rule's name, and what breaks it.
pub(super) struct Violation {
    pub(super) rule: &'static str,
    pub(super) detail: String,
}

type Check = fn(Subject<'_>) -> Option<Violation>;

/// No version is later than the server's own `release`.
pub(super) fn violations(
    pod: PodTemplateSpec<'_>,
    Standard { level, version }: Standard,
    release: Release,
) -> Vec<Violation> {
    if level == Level::Privileged {
        return Vec::new();
    }
    let subject = Subject { pod, version: version.min(Version::Minor(release.minor().into())) };
    let restricted = |minor| level == Level::Restricted && subject.since(minor);
    let is_linux = !subject.since(25) || pod.spec().os().name() != "windows";
    // Three baseline checks give way to their restricted forms.
    let checks: [(bool, Check); 19] = [
        (true, app_armor),
        (!restricted(22), added_capabilities),
        (true, host_namespaces),
        (!restricted(0), host_paths),
        (true, host_ports),
        (subject.since(34), probed_hosts),
        (true, privileged),
        (true, proc_mount),
        (true, se_linux),
        (!subject.since(19), seccomp_annotations),
        (subject.since(19) && !restricted(19), unconfined_seccomp),
        (true, sysctls),
        (true, host_process),
        (restricted(8) && is_linux, privilege_escalation),
        (restricted(22) && is_linux, kept_capabilities),
        (restricted(0), volume_types),
        (restricted(0), may_be_root),
        (restricted(23), root_user),
        (restricted(19) && is_linux, missing_seccomp),
    ];
    checks.into_iter().filter(|(applies, _)| *applies).filter_map(|(_, check)| check(subject)).collect()
}

#[derive(Clone, Copy)]
struct Subject<'a> {
    pod: PodTemplateSpec<'a>,
    version: Version,
}

impl<'a> Subject<'a> {
    fn since(self, minor: i64) -> bool {
        self.version >= Version::Minor(minor)
    }

    fn allows(self, allowed: &[(&str, i64)], name: &str) -> bool {
        allowed.iter().any(|&(known, minor)| known == name && self.since(minor))
    }

    /// The fields that are checked here have the same names in a Pod's context as in a container's.
    fn own_context(self) -> SecurityContext<'a> {
        self.pod.spec().security_context().cast()
    }

    fn containers(self, mut offends: impl FnMut(Container<'a>, &mut Offenders<'a>) -> bool) -> Offenders<'a> {
        let mut offenders = Offenders::default();
        for container in containers(self.pod.spec()) {
            if offends(container, &mut offenders) {
                offenders.containers.push(container.name().get());
            }
        }
        offenders
    }

    /// Looks at the security contexts of the Pod and of its containers.
    fn contexts(
        self,
        mut offends: impl FnMut(SecurityContext<'a>, &mut Offenders<'a>) -> bool,
    ) -> Offenders<'a> {
        let mut offenders = self.containers(|container, found| offends(container.security_context(), found));
        offenders.pod = offends(self.own_context(), &mut offenders);
        offenders
    }

    /// The containers that neither have a setting nor inherit it.
    fn lacking(self, has: impl Fn(SecurityContext<'a>) -> bool) -> Option<Offenders<'a>> {
        if has(self.own_context()) {
            return None;
        }
        self.containers(|container, _| !has(container.security_context())).if_any()
    }

    fn adding_capabilities(self, allowed: &[&str]) -> Option<String> {
        let adding = self.containers(|container, found| {
            found.note(
                container
                    .security_context()
                    .capabilities()
                    .add()
                    .strings()
                    .filter(|name| !allowed.contains(name)),
            )
        });
        let adding = adding.if_any()?;
        Some(format!(
            "{adding} must not include {} in securityContext.capabilities.add",
            adding.quoted_values()
        ))
    }
}

fn violation(rule: &'static str, detail: String) -> Option<Violation> {
    Some(Violation { rule, detail })
}

/// The type of a seccomp or an AppArmor profile, if it is one that confines nothing.
fn unconfined(profile_type: Text<'_>) -> Option<&str> {
    profile_type.option().filter(|name| !matches!(*name, "RuntimeDefault" | "Localhost"))
}

fn names_confining_profile(annotation: &str) -> bool {
    annotation == "runtime/default" || annotation.starts_with("localhost/")
}

fn app_armor(subject: Subject<'_>) -> Option<Violation> {
    let fields =
        subject.contexts(|context, found| found.note(unconfined(context.app_armor_profile().r#type())));
    let annotations = subject.pod.metadata().annotations().strings().filter(|(key, profile)| {
        key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && !profile.is_empty()
            && !names_confining_profile(profile)
    });
    let annotations: BTreeSet<_> = annotations.map(|(key, profile)| format!("{key}={profile:?}")).collect();
    let setters = match (fields.values.len(), annotations.len()) {
        (0, 0) => return None,
        (_, 0) => fields.to_string(),
        (0, count) => plural("annotation", count),
        (_, count) => format!("{fields} and {}", plural("annotation", count)),
    };
    let profiles: Vec<_> =
        fields.values.iter().map(AsRef::as_ref).chain(annotations.iter().map(String::as_str)).collect();
    let rule = if profiles.len() == 1 { "forbidden AppArmor profile" } else { "forbidden AppArmor profiles" };
    violation(rule, format!("{setters} must not set AppArmor profile type to {}", quoted(profiles)))
}

fn added_capabilities(subject: Subject<'_>) -> Option<Violation> {
    violation("non-default capabilities", subject.adding_capabilities(&DEFAULT_CAPABILITIES)?)
}

fn host_namespaces(subject: Subject<'_>) -> Option<Violation> {
    let spec = subject.pod.spec();
    let all = [
        (spec.host_network(), "hostNetwork=true"),
        (spec.host_pid(), "hostPID=true"),
        (spec.host_ipc(), "hostIPC=true"),
    ];
    let shared = listed(all.into_iter().filter(|(flag, _)| flag.get()).map(|(_, name)| name));
    violation("host namespaces", shared).filter(|found| !found.detail.is_empty())
}

fn host_paths(subject: Subject<'_>) -> Option<Violation> {
    let volumes = subject.pod.spec().volumes().iter().filter(|volume| volume.host_path().is_set());
    let names: Vec<_> = volumes.map(|volume| volume.name().get()).collect();
    names.first()?;
    violation("hostPath volumes", named("volume", &names))
}

fn host_ports(subject: Subject<'_>) -> Option<Violation> {
    let offenders = subject.containers(|container, found| {
        let ports = container.ports().iter().map(|port| port.host_port().get());
        found.note(ports.filter(|port| *port != 0).map(|port| port.to_string()))
    });
    let offenders = offenders.if_any()?;
    violation("hostPort", format!("{} {}", offenders.using("hostPort"), listed(&offenders.values)))
}

fn probed_hosts(subject: Subject<'_>) -> Option<Violation> {
    const RULE: &str = "probe or lifecycle host";
    let offenders = subject.containers(|container, found| {
        let hooks = [container.lifecycle().post_start(), container.lifecycle().pre_stop()]
            .map(View::cast::<Probe<'_>>);
        let probes = [container.liveness_probe(), container.readiness_probe(), container.startup_probe()];
        let hosts = probes
            .into_iter()
            .chain(hooks)
            .flat_map(|probe| [probe.http_get().host(), probe.tcp_socket().host()]);
        found.note(hosts.filter_map(Text::non_empty))
    });
    let mut offenders = offenders.if_any()?;
    offenders.containers.sort_unstable();
    violation(RULE, format!("{} {}", offenders.using(RULE), offenders.quoted_values()))
}

fn privileged(subject: Subject<'_>) -> Option<Violation> {
    let offenders =
        subject.containers(|container, _| container.security_context().privileged().get()).if_any()?;
    violation("privileged", format!("{offenders} must not set securityContext.privileged=true"))
}

fn proc_mount(subject: Subject<'_>) -> Option<Violation> {
    let offenders = subject.containers(|container, found| {
        found.note(container.security_context().proc_mount().option().filter(|mount| *mount != "Default"))
    });
    let offenders = offenders.if_any()?;
    violation(
        "procMount",
        format!("{offenders} must not set securityContext.procMount to {}", offenders.quoted_values()),
    )
}

fn se_linux(subject: Subject<'_>) -> Option<Violation> {
    let (mut any_user, mut any_role) = (false, false);
    let offenders = subject.contexts(|context, found| {
        let options = context.se_linux_options();
        let (user, role) = (!options.user().is_empty(), !options.role().is_empty());
        (any_user, any_role) = (any_user || user, any_role || role);
        found.note(options.r#type().option().filter(|name| !subject.allows(&SELINUX_TYPES, name)))
            || user
            || role
    });
    let offenders = offenders.if_any()?;
    let types = format!("{} {}", plural("type", offenders.values.len()), offenders.quoted_values());
    let faults = [
        (!offenders.values.is_empty(), &*types),
        (any_user, "user may not be set"),
        (any_role, "role may not be set"),
    ];
    let faults: Vec<_> = faults.into_iter().filter_map(|(found, fault)| found.then_some(fault)).collect();
    violation(
        "seLinuxOptions",
        format!("{offenders} set forbidden securityContext.seLinuxOptions: {}", faults.join("; ")),
    )
}

fn seccomp_annotations(subject: Subject<'_>) -> Option<Violation> {
    let of_containers = containers(subject.pod.spec())
        .map(|container| format!("container.seccomp.security.alpha.kubernetes.io/{}", container.name()));
    let forbidden =
        of_containers.chain(["seccomp.security.alpha.kubernetes.io/pod".into()]).filter_map(|key| {
            let profile = subject.pod.metadata().annotations().get(&key)?;
            (profile != "docker/default" && !names_confining_profile(profile))
                .then(|| format!("{key}={profile:?}"))
        });
    let forbidden: BTreeSet<_> = forbidden.collect();
    forbidden.first()?;
    violation(
        "seccompProfile",
        format!("forbidden {} {}", plural("annotation", forbidden.len()), listed(forbidden)),
    )
}

fn unconfined_seccomp(subject: Subject<'_>) -> Option<Violation> {
    let offenders = subject
        .contexts(|context, found| found.note(unconfined(context.seccomp_profile().r#type())))
        .if_any()?;
    let types = offenders.quoted_values();
    violation(
        "seccompProfile",
        format!("{offenders} must not set securityContext.seccompProfile.type to {types}"),
    )
}

fn sysctls(subject: Subject<'_>) -> Option<Violation> {
    let names = subject.pod.spec().security_context().sysctls().iter().map(|sysctl| sysctl.name().get());
    let forbidden = listed(names.filter(|name| !subject.allows(&SAFE_SYSCTLS, name)));
    violation("forbidden sysctls", forbidden).filter(|found| !found.detail.is_empty())
}

fn host_process(subject: Subject<'_>) -> Option<Violation> {
    let offenders = subject.contexts(|context, _| context.windows_options().host_process().get()).if_any()?;
    violation(
        "hostProcess",
        format!("{offenders} must not set securityContext.windowsOptions.hostProcess=true"),
    )
}

fn privilege_escalation(subject: Subject<'_>) -> Option<Violation> {
    let offenders = subject
        .containers(|container, _| {
            container.security_context().allow_privilege_escalation().option() != Some(false)
        })
        .if_any()?;
    let detail = format!("{offenders} must set securityContext.allowPrivilegeEscalation=false");
    violation("allowPrivilegeEscalation != false", detail)
}

fn kept_capabilities(subject: Subject<'_>) -> Option<Violation> {
    let keeping = subject
        .containers(|container, _| !container.security_context().capabilities().drop().contains("ALL"));
    let keeping = keeping
        .if_any()
        .map(|keeping| format!(r#"{keeping} must set securityContext.capabilities.drop=["ALL"]"#));
    let faults = keeping.into_iter().chain(subject.adding_capabilities(&["NET_BIND_SERVICE"]));
    violation("unrestricted capabilities", faults.reduce(|first, second| format!("{first}; {second}"))?)
}

fn volume_types(subject: Subject<'_>) -> Option<Violation> {
    let (mut names, mut types) = (Vec::new(), BTreeSet::new());
    for volume in subject.pod.spec().volumes().iter() {
        let mut sources = volume.members().map(|(member, _)| member).filter(|member| *member != "name");
        if let Some(source) = sources.find(|source| !SAFE_VOLUMES.contains(source)) {
            names.push(volume.name().get());
            types.insert(source);
        }
    }
    types.first()?;
    let (volumes, noun) = (named("volume", &names), plural("restricted volume type", types.len()));
    violation("restricted volume types", format!("{volumes} {} {noun} {}", uses(names.len()), quoted(types)))
}

fn may_be_root(subject: Subject<'_>) -> Option<Violation> {
    let detail =
        match subject.contexts(|context, _| context.run_as_non_root().option() == Some(false)).if_any() {
            Some(offenders) => format!("{offenders} must not set securityContext.runAsNonRoot=false"),
            None => {
                let offenders = subject.lacking(|context| context.run_as_non_root().get())?;
                format!("pod or {offenders} must set securityContext.runAsNonRoot=true")
            }
        };
    violation("runAsNonRoot != true", detail)
}

fn root_user(subject: Subject<'_>) -> Option<Violation> {
    let offenders = subject.contexts(|context, _| context.run_as_user().option() == Some(0)).if_any()?;
    violation("runAsUser=0", format!("{offenders} must not set runAsUser=0"))
}

fn missing_seccomp(subject: Subject<'_>) -> Option<Violation> {
    unconfined_seccomp(subject).or_else(|| {
        let offenders = subject.lacking(|context| context.seccomp_profile().is_set())?;
        let detail =
            format!(r#"pod or {offenders} must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost""#);
        violation("seccompProfile", detail)
    })
}
