//! Volumes whose files the kubelet writes, and the rules that keep paths inside a volume.

use keelson_types::core::v1::{
    ConfigMapProjection, ConfigMapVolumeSource, DownwardAPIVolumeFile, DownwardAPIVolumeSource, KeyToPath,
    ProjectedVolumeSource, SecretVolumeSource,
};
use keelson_types::view::{ListOf, Text, View};

use crate::core::pod::environment::{FILE_FIELDS, validate_field_reference, validate_resource_reference};
use crate::core::pod::tolerance::Tolerated;
use crate::validation::{Errors, Place, Seen, Verdict, must, no_backsteps};

pub(crate) fn descending_path(path: &str) -> Verdict {
    must(!path.starts_with('/'), "must be a relative path")?;
    no_backsteps(path)
}

/// The kubelet keeps names that start with `..` for swapping a volume's files at once.
pub(crate) fn file_path(path: &str) -> Verdict {
    descending_path(path)?;
    must(!path.starts_with(".."), "must not start with '..'")
}

fn file_mode(mode: i64) -> Verdict {
    must((0..=0o777).contains(&mode), "must be a file mode from 0 to octal 0777")
}

pub(super) fn secret(source: SecretVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.secret_name());
    errors.check(source.default_mode(), file_mode);
    validate_keys(source.items(), errors);
}

pub(super) fn config_map(source: ConfigMapVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.name());
    errors.check(source.default_mode(), file_mode);
    validate_keys(source.items(), errors);
}

pub(super) fn downward(source: DownwardAPIVolumeSource<'_>, errors: &mut Errors) {
    errors.check(source.default_mode(), file_mode);
    for file in source.items().iter() {
        errors.relocating(file, source, |errors| validate_downward_file(file, errors));
    }
}

pub(super) fn projected<'a>(volume: ProjectedVolumeSource<'a>, tolerated: &Tolerated, errors: &mut Errors) {
    errors.check(volume.default_mode(), file_mode);
    let mut paths = Seen::default();
    let mut occupy = |path: Text<'a>, errors: &mut Errors| {
        if !path.is_empty() && !paths.insert(path.get()) {
            errors.invalid(volume.showing(path.get()), "conflicting duplicate paths");
        }
    };
    for source in volume.sources().iter() {
        if source.members().count() > 1 {
            errors.forbidden(source, "a projection has only one source");
        }
        let objects: [ConfigMapProjection; 2] = [source.secret().cast(), source.config_map()];
        for object in objects.into_iter().filter_map(View::if_set) {
            errors.present(object.name());
            validate_keys(object.items(), errors);
            object.items().iter().for_each(|file| occupy(file.path(), errors));
        }
        for file in source.downward_api().items().iter() {
            errors.relocating(file, source.downward_api(), |errors| validate_downward_file(file, errors));
            occupy(file.path(), errors);
        }
        if let Some(token) = source.service_account_token().if_set() {
            errors.check(token.expiration_seconds(), |seconds| {
                must(
                    (600..=1 << 32).contains(&seconds),
                    "must be at least 10 minutes, and at most 2^32 seconds",
                )
            });
            errors.relocating(token, volume, |errors| {
                errors.require(token.path(), |path| {
                    if tolerated.escaping_token_paths { Ok(()) } else { file_path(path) }
                });
            });
        }
    }
}

fn validate_keys<'a>(files: ListOf<'a, KeyToPath<'a>>, errors: &mut Errors) {
    for file in files.iter() {
        errors.present(file.key());
        errors.require(file.path(), file_path);
        errors.check(file.mode(), file_mode);
    }
}

fn validate_downward_file(file: DownwardAPIVolumeFile<'_>, errors: &mut Errors) {
    errors.require(file.path(), file_path);
    errors.check(file.mode(), file_mode);
    match (file.field_ref().if_set(), file.resource_field_ref().if_set()) {
        (Some(field), resource) => {
            validate_field_reference(field, FILE_FIELDS, errors);
            if resource.is_some() {
                errors.invalid(file, "an item may not specify both `fieldRef` and `resourceFieldRef`");
            }
        }
        (None, Some(resource)) => validate_resource_reference(resource, true, errors),
        (None, None) => errors.required(file, "an item must specify `fieldRef` or `resourceFieldRef`"),
    }
}
