//! Reads files, and notes what each was like, so that a change is seen.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use keelson_object::{Value, yaml};

use crate::{ConfigError, Setting};

/// The files that one value was made from. For files that are read only once, use a default one.
#[derive(Debug, Default)]
pub struct Files {
    stamps: Vec<(PathBuf, Stamp)>,
    held: HeldFiles,
}

/// Text that is read in place of the files at those paths, and never changes. It is for keys that no disk is to see.
#[derive(Clone, Default)]
pub struct HeldFiles(Arc<HashMap<PathBuf, String>>);

impl From<HashMap<PathBuf, String>> for HeldFiles {
    fn from(files: HashMap<PathBuf, String>) -> Self {
        Self(Arc::new(files))
    }
}

impl fmt::Debug for HeldFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl HeldFiles {
    /// Reads these, and any other path from the disk.
    pub fn reader(&self) -> Files {
        Files { stamps: Vec::new(), held: self.clone() }
    }
}

impl Files {
    /// Without any byte-order mark.
    pub fn bytes(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        if let Some(text) = self.held.0.get(path) {
            return Ok(text.clone().into());
        }
        // Stamped first: a write in between then counts as a change.
        self.stamps.push((path.into(), Stamp::of(path)));
        let mut bytes = fs::read(path)?;
        if let Some(rest) = bytes.strip_prefix("\u{feff}".as_bytes()) {
            bytes.drain(..bytes.len() - rest.len());
        }
        Ok(bytes)
    }

    /// As [`Self::bytes`], for the file that a flag names.
    pub fn read(&mut self, flag: &str, path: &Path) -> Result<Vec<u8>, ConfigError> {
        self.bytes(path).map_err(|error| {
            let cause = format_args!("cannot read {path:?}: {error}");
            ConfigError::new(flag, cause, "check the path and its permissions")
        })
    }

    /// For a format other than YAML. `expected` says what the file should hold.
    pub fn parse<T>(
        &mut self,
        flag: &str,
        path: &Path,
        expected: &str,
        parse: impl FnOnce(&[u8]) -> Result<T, String>,
    ) -> Result<T, ConfigError> {
        parse(&self.read(flag, path)?).map_err(|cause| {
            ConfigError::new(flag, format_args!("{path:?}: {cause}"), &format!("give a file with {expected}"))
        })
    }

    /// Any YAML or JSON. Of a repeated field, the last counts.
    pub fn value(&mut self, flag: &str, path: &Path) -> Result<Value, ConfigError> {
        yaml::parse(&self.read(flag, path)?).map_err(|error| ConfigError::in_file(flag, path, error))
    }

    /// Shows `build` a YAML or JSON file that is not empty, and that repeats no field.
    pub fn document<T>(
        &mut self,
        flag: &str,
        path: &Path,
        build: impl FnOnce(Setting<'_>) -> Result<T, String>,
    ) -> Result<T, ConfigError> {
        let parsed = yaml::parse_with_findings(&self.read(flag, path)?).map_err(|error| error.to_string());
        let built = parsed.and_then(|file| {
            if file.value.is_null() {
                return Err("it is empty".into());
            }
            // First, so that a repeated field is named only if it is known, and so is no stray secret.
            let built = build(Setting::root(flag, &file.value))?;
            file.findings.first().map_or(Ok(built), |repeated| Err(repeated.to_string()))
        });
        built.map_err(|why| ConfigError::in_file(flag, path, why))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.stamps.iter().map(|(path, _)| path.as_path())
    }

    pub(crate) fn have_changed(&self) -> bool {
        self.stamps.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }

    /// A pipe, as in `--token-auth-file=<(...)`, gives its content only once.
    pub(crate) fn can_be_read_again(&self) -> bool {
        self.stamps.iter().all(|(_, stamp)| *stamp != Stamp::NotAFile)
    }

    pub(crate) fn restamp(&mut self) {
        self.stamps.iter_mut().for_each(|(path, stamp)| *stamp = Stamp::of(path));
    }

    /// Gives what has been noted, and starts again.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, self.held.reader())
    }

    /// Adds the files of `other` that are not among these.
    pub(crate) fn include(&mut self, mut other: Self) {
        other.stamps.retain(|(path, _)| self.paths().all(|known| known != path));
        self.stamps.append(&mut other.stamps);
    }
}

/// Of what a path leads to, so it changes too when a symlink anywhere on the way is swapped.
#[derive(Debug, PartialEq)]
enum Stamp {
    Missing,
    NotAFile,
    File { device: u64, inode: u64, size: u64, changed: (i64, i64) },
}

impl Stamp {
    fn of(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(file) if file.is_file() => Self::File {
                device: file.dev(),
                inode: file.ino(),
                size: file.size(),
                // Unlike the time of modification, `cp -p` cannot set this back.
                changed: (file.ctime(), file.ctime_nsec()),
            },
            Ok(_) => Self::NotAFile,
            Err(_) => Self::Missing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(text: &str) -> Result<u8, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let read = Files::default().document("policy", file.path(), |file| {
            let [rules] = file.document(&[("a/v1", "Policy")], ["rules"])?;
            let [level] = rules.items()?[0].members(["level"])?;
            level.one_of(&[("None", 0), ("All", 1)])
        });
        read.map_err(|error| error.to_string().replace(&format!("{:?}", file.path()), "FILE"))
    }

    #[test]
    fn a_file_from_any_editor_reads_as_a_clean_one() {
        let yaml = "\u{feff}\r\n# A comment\r\napiVersion: a/v1\r\n\r\nkind: Policy\r\nrules:\r\n- level: All\r\n\r\n";
        let json = "\u{feff}\r\n{\"apiVersion\": \"a/v1\",\r\n\"kind\": \"Policy\", \"rules\": [{\"level\": \"All\"}]}\r\n";
        assert_eq!([level(yaml), level(json)], [Ok(1), Ok(1)]);
    }

    #[test]
    fn a_mistake_names_the_file_the_field_and_the_cause() {
        let rules = |rules| format!("{{apiVersion: a/v1, kind: Policy, rules: {rules}}}");
        for (text, why) in [
            ("\n".into(), "it is empty"),
            ("kind: Policy".into(), "the configuration must have apiVersion a/v1 and kind Policy"),
            (rules("1"), "rules must be a list"),
            (rules("[{levle: All}]"), "rules[0].levle is an unknown field: the fields are level"),
            (rules("[{level:KEY}]"), "rules[0] has an unknown field without a value: the fields are level"),
            (rules("[{KEY, KEY}]"), "rules[0] has an unknown field without a value: the fields are level"),
            (rules("[{level: all}]"), "rules[0].level must be one of None, All"),
            (rules("[{level: All, level: None}]"), "duplicate field \"rules[0].level\""),
        ] {
            assert_eq!(level(&text), Err(format!("--policy: FILE: {why}; correct the file")));
        }
    }
}
