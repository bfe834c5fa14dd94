//! Seccomp and AppArmor profiles, which were annotations before they were fields.

use std::collections::HashMap;

use keelson_object::{Value, value};
use keelson_types::core::v1::{
    AppArmorProfile, AppArmorProfileType, Container, Pod, PodMut, PodSpec, SeccompProfile, SeccompProfileType,
};
use keelson_types::view::{Editor, View};

use super::annotations::Annotations;
use super::defaults::edit_containers;
use super::volumes::descending_path;
use super::{all_containers, is_windows};
use crate::Context;
use crate::validation::{Errors, Verdict, Warnings, must};

pub(super) const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
/// These two are followed by the name of a container.
pub(super) const CONTAINER_SECCOMP: &str = "container.seccomp.security.alpha.kubernetes.io/";
pub(super) const CONTAINER_APPARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";

const APPARMOR_ADVICE: &str = r#"deprecated since v1.30; use the "appArmorProfile" field instead"#;
const LOCALHOST: &str = "Localhost";
const PATH_MAX: usize = 4095;

/// What an annotation says, in the fields' terms.
#[derive(Clone, Copy)]
struct Annotated<'a> {
    r#type: &'static str,
    localhost_profile: Option<&'a str>,
}

impl<'a> Annotated<'a> {
    fn apparmor(text: &'a str) -> Option<Self> {
        let localhost_profile = text.strip_prefix("localhost/");
        let r#type = match text {
            "runtime/default" => "RuntimeDefault",
            "unconfined" => "Unconfined",
            _ => localhost_profile.and(Some(LOCALHOST))?,
        };
        Some(Self { r#type, localhost_profile })
    }

    fn seccomp(text: &'a str) -> Option<Self> {
        Self::apparmor(if text == "docker/default" { "runtime/default" } else { text })
    }

    fn to_field(self) -> Value {
        match self.localhost_profile {
            Some(profile) => value!({"type": self.r#type, "localhostProfile": profile}),
            None => value!({"type": self.r#type}),
        }
    }
}

pub(super) fn seccomp_annotation(text: &str) -> Verdict {
    let annotated = Annotated::seccomp(text).ok_or("must be a valid seccomp profile")?;
    annotated.localhost_profile.map_or(Ok(()), descending_path)
}

pub(super) fn apparmor_annotation(text: &str) -> Verdict {
    must(
        text.is_empty() || Annotated::apparmor(text).is_some(),
        "must be 'runtime/default', 'unconfined' or 'localhost/' and the name of a profile",
    )
}

pub(super) fn validate_seccomp(profile: SeccompProfile<'_>, errors: &mut Errors) {
    errors.require_one_of(profile.r#type(), SeccompProfileType::VALUES);
    let file = profile.localhost_profile();
    if profile.r#type() == LOCALHOST {
        _ = errors.set(file) && errors.check(file, descending_path);
    } else if file.is_set() {
        errors.invalid(file, "can only be set when `type` is 'Localhost'");
    }
}

pub(super) fn validate_apparmor(profile: AppArmorProfile<'_>, errors: &mut Errors) {
    let name = profile.localhost_profile();
    if profile.r#type() == LOCALHOST {
        errors.require(name, |name| must(name.trim() == name, "must not be padded with whitespace"));
        errors.max_bytes(name, PATH_MAX);
    } else if errors.require_one_of(profile.r#type(), AppArmorProfileType::VALUES) && name.is_set() {
        errors.invalid(name, "can only be set when `type` is 'Localhost'");
    }
}

/// Where a profile is given both ways, they must say the same.
pub(super) fn validate_agreement(annotations: Annotations<'_>, spec: PodSpec<'_>, errors: &mut Errors) {
    let of_pod = spec.security_context();
    if let Some(text) = annotations.get(POD_SECCOMP) {
        validate_match(of_pod.seccomp_profile(), Annotated::seccomp(text), errors);
    }
    let (seccomp, apparmor) =
        (by_container(annotations, CONTAINER_SECCOMP), by_container(annotations, CONTAINER_APPARMOR));
    // One that is too long is refused anyway, and is not compared once for each container.
    let inherited =
        Some(of_pod.app_armor_profile()).filter(|it| it.localhost_profile().get().len() <= PATH_MAX);
    for container in all_containers(spec) {
        let (name, context) = (container.name().get(), container.security_context());
        if let Some(text) = seccomp.get(name) {
            validate_match(context.seccomp_profile(), Annotated::seccomp(text), errors);
        }
        if let Some(text) = apparmor.get(name).filter(|_| !is_windows(spec)) {
            let own = context.app_armor_profile();
            let effective = own.if_set().or(inherited).unwrap_or(own);
            errors.relocating(effective, own, |errors| {
                validate_match(effective.cast(), Annotated::apparmor(text), errors)
            });
        }
    }
}

fn validate_match(field: SeccompProfile<'_>, annotated: Option<Annotated<'_>>, errors: &mut Errors) {
    const RULE: &str = "must match the profile in the annotation";
    match annotated.filter(|annotated| field.r#type() == annotated.r#type) {
        None if SeccompProfileType::VALUES.contains(&field.r#type().get()) => {
            errors.forbidden(field.r#type(), RULE)
        }
        Some(Annotated { localhost_profile: name @ Some(_), .. })
            if name != field.localhost_profile().option() =>
        {
            errors.forbidden(field.localhost_profile(), RULE);
        }
        _ => {}
    }
}

/// Kubelets read only the field, so a container that has just the annotation gets the field too.
pub(super) fn adopt_apparmor_annotations(pod: &mut PodMut, context: &Context<'_>) {
    let annotations = pod.view().metadata().annotations();
    if !annotations.keys().any(|key| key.starts_with(CONTAINER_APPARMOR)) || is_windows(pod.view().spec()) {
        return;
    }
    let sent = pod.as_ref().clone();
    let fields = uninherited_apparmor(Pod::new(&sent).metadata().annotations(), Pod::new(&sent).spec());
    edit_containers(pod.spec().ensure(), |container| {
        let Some((name, field)) = fields.get_key_value(container.view().name().get()) else { return };
        if container.view().security_context().app_armor_profile().is_set() {
            return;
        }
        (context.warn)(format!("metadata.annotations[{CONTAINER_APPARMOR}{name}]: {APPARMOR_ADVICE}"));
        if let Some(field) = field {
            container.security_context().ensure().app_armor_profile().set(field);
        }
    });
}

/// Up to 1.33 a kubelet may be old enough to read only the annotations.
pub(super) fn annotate_apparmor(pod: &mut PodMut) {
    let (annotations, spec) = (pod.view().metadata().annotations(), pod.view().spec());
    let annotation = |container: Container<'_>| {
        let own = container.security_context().app_armor_profile().if_set();
        let profile = own.unwrap_or(spec.security_context().app_armor_profile());
        let text = match profile.r#type().get() {
            "RuntimeDefault" => "runtime/default".to_owned(),
            "Unconfined" => "unconfined".to_owned(),
            // One that is too long is refused, and is not copied for each container first.
            LOCALHOST => format!(
                "localhost/{}",
                profile.localhost_profile().option().filter(|it| it.len() <= PATH_MAX)?
            ),
            _ => return None,
        };
        let key = format!("{CONTAINER_APPARMOR}{}", container.name());
        (!annotations.contains_key(&key)).then_some((key, text))
    };
    let missing: Vec<_> = all_containers(spec).filter(|_| !is_windows(spec)).filter_map(annotation).collect();
    for (key, text) in missing {
        pod.metadata().ensure().annotations().insert(key, text);
    }
}

/// The containers whose annotation says something other than the Pod's profile, each with the
/// field that would say the same, if a valid one can.
fn uninherited_apparmor<'a>(
    annotations: Annotations<'a>,
    spec: PodSpec<'_>,
) -> HashMap<&'a str, Option<Value>> {
    let of_pod = spec.security_context().app_armor_profile().value();
    let is_valid =
        |field: &Value| Errors::of(|errors| validate_apparmor(View::new(field), errors)).is_empty();
    by_container(annotations, CONTAINER_APPARMOR)
        .into_iter()
        .map(|(name, text)| (name, Annotated::apparmor(text).map(Annotated::to_field).filter(is_valid)))
        .filter(|(_, field)| field.is_none() || field.as_ref() != of_pod)
        .collect()
}

/// Warns of seccomp annotations that no field backs, as they do nothing.
pub(super) fn warn_seccomp(annotations: Annotations<'_>, spec: PodSpec<'_>, warnings: &mut Warnings) {
    const ADVICE: &str = r#"non-functional in v1.27+; use the "seccompProfile" field instead"#;
    if annotations.contains_key(POD_SECCOMP) && !spec.security_context().seccomp_profile().is_set() {
        warnings.at(annotations.at(POD_SECCOMP), ADVICE);
    }
    let annotated = by_container(annotations, CONTAINER_SECCOMP);
    for container in all_containers(spec).filter(|container| annotated.contains_key(container.name().get())) {
        if !container.security_context().seccomp_profile().is_set() {
            warnings.at(annotations.at(&format!("{CONTAINER_SECCOMP}{}", container.name())), ADVICE);
        }
    }
}

/// For templates. A Pod is warned as its annotations are adopted.
pub(super) fn warn_apparmor(annotations: Annotations<'_>, spec: PodSpec<'_>, warnings: &mut Warnings) {
    let annotated = uninherited_apparmor(annotations, spec);
    for container in all_containers(spec).filter(|container| annotated.contains_key(container.name().get())) {
        if !container.security_context().app_armor_profile().is_set() {
            warnings
                .at(annotations.at(&format!("{CONTAINER_APPARMOR}{}", container.name())), APPARMOR_ADVICE);
        }
    }
}

fn by_container<'a>(annotations: Annotations<'a>, prefix: &str) -> HashMap<&'a str, &'a str> {
    annotations.strings().filter_map(|(key, text)| Some((key.strip_prefix(prefix)?, text))).collect()
}
