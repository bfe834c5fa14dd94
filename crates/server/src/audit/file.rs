//! The audit log's file: rotated by size, with old ones compressed and pruned in the background.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::{SignedDuration, Timestamp};

use super::AuditConfig;

const DEFAULT_MEGABYTES: u32 = 100;

pub(super) struct RotatingFile {
    file: File,
    size: u64,
    max_size: u64,
    /// A failed write may have left half a line.
    is_torn: bool,
    archive: Arc<Archive>,
    tidying: Option<JoinHandle<()>>,
}

/// The old files of `audit.log`, which have names such as `audit-2027-01-04T15-54-43.123.log.gz`.
struct Archive {
    path: PathBuf,
    max_count: u32,
    max_days: u32,
    compresses: bool,
}

impl RotatingFile {
    pub(super) fn open(path: &Path, config: &AuditConfig) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let file = append_to(&path)?;
        let found = file.metadata()?;
        let megabytes =
            Some(config.log_max_megabytes).filter(|given| *given > 0).unwrap_or(DEFAULT_MEGABYTES);
        // Neither a pipe nor a link such as /dev/stdout may be renamed.
        let max_size =
            if found.is_file() && !path.starts_with("/dev") { u64::from(megabytes) << 20 } else { u64::MAX };
        let archive = Arc::new(Archive {
            path,
            max_count: config.log_max_backups,
            max_days: config.log_max_days,
            compresses: config.log_compresses,
        });
        let mut opened = Self { file, size: found.len(), max_size, is_torn: false, archive, tidying: None };
        opened.tidy();
        Ok(opened)
    }

    /// A line is never split between two files.
    pub(super) fn write(&mut self, line: &[u8]) -> io::Result<()> {
        if self.size > 0
            && self.size.saturating_add(line.len() as u64) > self.max_size
            && let Err(error) = self.rotate()
        {
            // A file that is too long is better than lost events. The next try is one size on.
            tracing::error!(path = ?self.archive.path, %error, "cannot rotate the audit log");
            self.size = 0;
        }
        if self.is_torn {
            self.file.write_all(b"\n")?;
        }
        let written = self.file.write_all(line);
        self.is_torn = written.is_err();
        self.size += line.len() as u64;
        written
    }

    fn rotate(&mut self) -> io::Result<()> {
        let (path, mut time) = (&self.archive.path, Timestamp::now());
        while self.archive.name_at(time).exists() {
            time += SignedDuration::from_millis(1);
        }
        match fs::rename(path, self.archive.name_at(time)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let file = append_to(path)?;
        // Whoever could read the old one, such as a log shipper, can read the new one.
        file.set_permissions(self.file.metadata()?.permissions())?;
        (self.file, self.size, self.is_torn) = (file, 0, false);
        self.tidy();
        Ok(())
    }

    fn tidy(&mut self) {
        let archive = self.archive.clone();
        if archive.max_count == 0 && archive.max_days == 0 && !archive.compresses {
            return;
        }
        let earlier = self.tidying.take();
        let work = move || {
            _ = earlier.map(JoinHandle::join);
            if let Err(error) = archive.tidy() {
                tracing::error!(path = ?archive.path, %error, "cannot tidy the old audit logs");
            }
        };
        self.tidying = thread::Builder::new().name("audit-archive".into()).spawn(work).ok();
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

impl Archive {
    /// What comes before the time in a name, and what after.
    fn affixes(&self) -> (String, String) {
        let extension = self.path.extension().map(|extension| format!(".{}", extension.display()));
        (format!("{}-", self.path.file_stem().unwrap_or_default().display()), extension.unwrap_or_default())
    }

    fn name_at(&self, time: Timestamp) -> PathBuf {
        let ((stem, extension), time) = (self.affixes(), format!("{time:.3}").replace(':', "-"));
        self.path.with_file_name(format!("{stem}{}{extension}", time.trim_end_matches('Z')))
    }

    /// `None` for a file that is not one of these.
    fn time_of(&self, name: &str) -> Option<Timestamp> {
        let (stem, extension) = self.affixes();
        let text = name.strip_suffix(".gz").unwrap_or(name).strip_prefix(&stem)?.strip_suffix(&extension)?;
        let (date, time) = text.split_once('T')?;
        format!("{date}T{}Z", time.replace('-', ":")).parse().ok()
    }

    fn tidy(&self) -> io::Result<()> {
        let mut times = std::collections::BTreeSet::new();
        for entry in fs::read_dir(self.path.parent().unwrap_or(&self.path))? {
            times.extend(entry?.file_name().to_str().and_then(|name| self.time_of(name)));
        }
        let max_age = SignedDuration::from_hours(i64::from(self.max_days) * 24);
        for (newer, time) in (0..).zip(times.into_iter().rev()) {
            let plain = self.name_at(time);
            let compressed = plain.with_added_extension("gz");
            let is_too_old = self.max_days > 0 && Timestamp::now().duration_since(time) > max_age;
            if is_too_old || (self.max_count > 0 && newer >= self.max_count) {
                [plain, compressed].iter().filter(|path| path.exists()).try_for_each(fs::remove_file)?;
            } else if self.compresses && plain.exists() {
                compress(&plain, &compressed)?;
            }
        }
        Ok(())
    }
}

/// The original goes only once the copy is on disk. A copy that was cut short is made again.
fn compress(plain: &Path, compressed: &Path) -> io::Result<()> {
    let mut source = File::open(plain)?;
    let target = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(compressed)?;
    target.set_permissions(source.metadata()?.permissions())?;
    let mut encoder = GzEncoder::new(target, Compression::default());
    io::copy(&mut source, &mut encoder)?;
    encoder.finish()?.sync_all()?;
    fs::remove_file(plain)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn old_files_are_compressed_and_pruned_and_others_are_left() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["audit-2001-01-01T00-00-00.000.log", "audit-notes.log"] {
            fs::write(directory.path().join(name), "").unwrap();
        }
        let config = AuditConfig {
            log_max_backups: 2,
            log_max_days: 1,
            log_compresses: true,
            ..AuditConfig::default()
        };
        let mut file = RotatingFile::open(&directory.path().join("audit.log"), &config).unwrap();
        file.tidying.take().unwrap().join().unwrap();
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);

        file.max_size = 4;
        for line in ["a\n", "b\n", "c\n", "d\n", "longer\n", "e\n"] {
            file.write(line.as_bytes()).unwrap();
        }
        file.tidying.take().unwrap().join().unwrap();
        let mut paths = Vec::from_iter(fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path()));
        paths.sort();
        let read = |path: &PathBuf| match path.extension().unwrap() == "gz" {
            false => fs::read_to_string(path).unwrap(),
            true => {
                let mut text = "gz ".to_owned();
                flate2::read::GzDecoder::new(File::open(path).unwrap()).read_to_string(&mut text).unwrap();
                text
            }
        };
        assert_eq!(Vec::from_iter(paths.iter().map(read)), ["gz c\nd\n", "gz longer\n", "", "e\n"]);
    }
}
