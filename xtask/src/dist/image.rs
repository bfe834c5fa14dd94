//! An OCI image archive of one layer. The same program always gives the same bytes.

use std::io::{self, Write};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::notices;

const LICENSE: &str = include_str!("../../../LICENSE");

pub(super) struct Image<'a> {
    pub(super) repository: &'a str,
    pub(super) tag: &'a str,
    pub(super) architecture: &'a str,
    pub(super) program: &'a [u8],
    pub(super) notices: &'a str,
    /// One that the program needs to be what the tag says.
    pub(super) flag: Option<&'a str>,
}

impl Image<'_> {
    pub(super) fn name(&self) -> String {
        format!("{}:{}", self.repository, self.tag)
    }

    /// The name and the text of each.
    pub(super) fn licences(&self) -> [(&str, &str); 2] {
        [("LICENSE", LICENSE), (notices::FILE, self.notices)]
    }

    pub(super) fn write(&self, destination: impl Write) -> io::Result<()> {
        let mut archive = Archive(Builder::new(destination));
        let layer = archive.blob("layer.v1.tar", &self.layer()?)?;
        let config = json!({
            "os": "linux",
            "architecture": self.architecture,
            "config": {
                "Entrypoint": Vec::from_iter(["keelson"].into_iter().chain(self.flag)),
                "Env": ["PATH=/usr/local/bin"],
                "Labels": {
                    "org.opencontainers.image.title": "keelson",
                    "org.opencontainers.image.version": self.tag,
                    "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
                },
            },
            "rootfs": { "type": "layers", "diff_ids": [layer["digest"]] },
        });
        let config = archive.blob("config.v1+json", config.to_string().as_bytes())?;
        let manifest = json!({
            "schemaVersion": 2, "mediaType": media_type("manifest.v1+json"), "config": config, "layers": [layer],
        });
        let mut manifest = archive.blob("manifest.v1+json", manifest.to_string().as_bytes())?;
        manifest["annotations"] = json!({ "io.containerd.image.name": self.name(), "org.opencontainers.image.ref.name": self.name() });
        for (path, content) in [
            ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" })),
            ("index.json", json!({ "schemaVersion": 2, "manifests": [manifest] })),
        ] {
            archive.add(path, EntryType::Regular, 0o644, content.to_string().as_bytes())?;
        }
        archive.0.finish()
    }

    fn layer(&self) -> io::Result<Vec<u8>> {
        let mut layer = Archive(Builder::new(Vec::new()));
        for (path, text) in self.licences() {
            layer.add(path, EntryType::Regular, 0o644, text.as_bytes())?;
        }
        for (path, kind, mode, content) in [
            ("etc/", EntryType::Directory, 0o755, &b""[..]),
            // The two sources of names that a static glibc has built in.
            ("etc/nsswitch.conf", EntryType::Regular, 0o644, b"hosts: files dns\n"),
            ("tmp/", EntryType::Directory, 0o1777, b""),
            ("usr/", EntryType::Directory, 0o755, b""),
            ("usr/local/", EntryType::Directory, 0o755, b""),
            ("usr/local/bin/", EntryType::Directory, 0o755, b""),
            ("usr/local/bin/keelson", EntryType::Regular, 0o755, self.program),
        ] {
            layer.add(path, kind, mode, content)?;
        }
        // The name that kubeadm's manifest runs.
        let mut link = header(EntryType::Symlink, 0o777, 0);
        layer.0.append_link(&mut link, "usr/local/bin/kube-apiserver", "keelson")?;
        layer.0.into_inner()
    }
}

struct Archive<W: Write>(Builder<W>);

impl<W: Write> Archive<W> {
    fn add(&mut self, path: &str, kind: EntryType, mode: u32, content: &[u8]) -> io::Result<()> {
        self.0.append_data(&mut header(kind, mode, content.len()), path, content)
    }

    /// Stores `content` under its digest, and returns its descriptor.
    fn blob(&mut self, kind: &str, content: &[u8]) -> io::Result<Value> {
        let hash = data_encoding::HEXLOWER.encode(digest(&SHA256, content).as_ref());
        self.add(&format!("blobs/sha256/{hash}"), EntryType::Regular, 0o644, content)?;
        Ok(
            json!({ "mediaType": media_type(kind), "digest": format!("sha256:{hash}"), "size": content.len() }),
        )
    }
}

fn media_type(kind: &str) -> String {
    format!("application/vnd.oci.image.{kind}")
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
