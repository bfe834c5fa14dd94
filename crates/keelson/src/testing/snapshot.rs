//! A prepared server's objects, from which copies start.

use std::fs::File;
use std::path::{Path, PathBuf};

use keelson_kinds::Gates;
use keelson_registry::{Backend, Objects, codec_for};
use keelson_store::{Backup, Image};

use crate::{Config, Error, TestServer, TestServerBuilder, release};

/// The objects and settings that a [`TestServer`] had at one moment.
///
/// It is plain data: it outlives its server, and belongs to no runtime. Copies share only bytes that never
/// change, and each has credentials of its own.
///
/// ```
/// use std::sync::LazyLock;
/// use keelson::{Snapshot, TestServer};
///
/// static PREPARED: LazyLock<Snapshot> = LazyLock::new(|| {
///     let shop = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
///     TestServer::builder().apply_yaml(shop).start().unwrap().snapshot()
/// });
///
/// // In each test:
/// let server = PREPARED.start()?;
/// # Ok::<(), keelson::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot {
    image: Image,
    gates: Gates,
    settings: TestServerBuilder,
}

/// Where a server's first objects come from.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// With the release and the gates of the server that it was taken of.
    Image(Image, Gates),
    File(PathBuf),
}

impl Snapshot {
    pub(super) fn of(objects: &Objects, settings: TestServerBuilder) -> Self {
        Self { image: Image::of(objects.store()), gates: *objects.gates(), settings }
    }

    /// Starts a copy.
    pub fn start(&self) -> Result<TestServer, Error> {
        self.builder().start()
    }

    /// For a copy with further manifests or flags.
    pub fn builder(&self) -> TestServerBuilder {
        let mut builder = self.settings.clone();
        builder.origin = Some(Origin::Image(self.image.clone(), self.gates));
        builder
    }

    /// Writes the objects, and not the settings, as a backup that [`TestServerBuilder::snapshot_file`] can
    /// start from. The file appears whole or not at all, and only its owner can read it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let cannot_write = |error| Error::file("write", path, &error);
        let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(".")).map_err(cannot_write)?;
        let written = Backup::of_image(self.image.clone()).write(&[], &mut draft);
        written.map_err(|error| Error::verbatim(format_args!("{path:?}: {error}")))?;
        draft.persist(path).map(drop).map_err(|refusal| cannot_write(refusal.error))
    }
}

impl Origin {
    /// The objects as a server with these settings serves them.
    pub(super) fn image(&self, config: &Config) -> Result<Image, Error> {
        let codec = || Ok::<_, Error>(codec_for(&release::catalog(config)?, &Backend::Memory));
        match self {
            Self::Image(image, gates) if *gates == config.gates => Ok(image.clone()),
            // Defaults and stored versions differ between releases.
            Self::Image(image, _) => {
                let mut backup = Vec::new();
                Backup::of_image(image.clone()).write(&[], &mut backup).map_err(Error::verbatim)?;
                Image::read(&*backup, codec()?).map_err(Error::verbatim)
            }
            Self::File(path) => {
                let file = File::open(path).map_err(|error| Error::file("read", path, &error))?;
                Image::read(file, codec()?)
                    .map_err(|error| Error::verbatim(format_args!("{path:?}: {error}")))
            }
        }
    }
}
