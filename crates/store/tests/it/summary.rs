//! When a restart may skip the codec, and what it stores in order to.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use keelson_store::{
    Attributes, Backend, Cipher, Codec, Loaded, Opened, Options, Place, Revision, Seal, Sealing, Store,
    Unopened,
};
use tempfile::tempdir;

use crate::fixture::{key, put};

/// Labels what it loads, so that it shows.
struct Under(Option<u64>);

impl Codec for Under {
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        let attributes = Attributes::new([("tier", "loaded")], [("node", "anew")]);
        Ok(Loaded { bytes: self.stamp(collection, stored, revision), attributes })
    }

    fn stamp(&self, _: &str, bytes: &[u8], revision: Revision) -> Bytes {
        [revision.to_string().as_bytes(), b":", bytes].concat().into()
    }

    fn rules(&self, _: &str) -> Option<u64> {
        self.0
    }
}

struct Inverting;

impl Cipher for Inverting {
    fn current_seal(&self, _: &str) -> Seal {
        Seal(1)
    }

    fn seal(&self, _: Place<'_>, plain: &[u8]) -> Result<Option<(Vec<u8>, Seal)>, String> {
        Ok(Some((plain.iter().map(|byte| !byte).collect(), Seal(1))))
    }

    fn open<'a>(&self, _: Place<'_>, stored: &'a [u8]) -> Result<Opened<'a>, Unopened> {
        Ok(Opened { plain: stored.iter().map(|byte| !byte).collect(), seal: Seal(1) })
    }
}

fn open(directory: &Path, rules: Option<u64>, options: &Options) -> Store {
    Store::open(Backend::Embedded(directory.into()), Arc::new(Under(rules)), options.clone()).unwrap()
}

async fn write(store: Store) {
    for path in ["n/a", "n/b"] {
        store.commit(put(&store.collection("pods"), path, "payroll north")).await.unwrap();
    }
}

fn read(store: Store) -> String {
    let entry = store.collection("pods").get(&key("n/a")).unwrap();
    assert_eq!(*entry.bytes.whole(), *b"2:payroll north");
    format!("{} {}", entry.attributes.label("tier").unwrap(), entry.field("node"))
}

#[tokio::test]
async fn only_what_other_rules_wrote_is_loaded() {
    let cases = [
        (Some(1), Some(1), "payroll north"),
        (Some(1), Some(2), "loaded anew"),
        (Some(1), None, "loaded anew"),
        (None, Some(1), "loaded anew"),
        (None, None, "loaded anew"),
    ];
    // From the checkpoint, and from the log.
    for options in [Options { log_bytes: 1, ..Options::default() }, Options::default()] {
        for (before, after, expected) in cases {
            let directory = tempdir().unwrap();
            write(open(directory.path(), before, &options)).await;
            assert_eq!(read(open(directory.path(), after, &options)), expected, "{before:?} {after:?}");
        }
    }
}

#[tokio::test]
async fn the_labels_of_an_encrypted_object_do_not_reach_the_disk() {
    let directory = tempdir().unwrap();
    let options = Options { sealing: Sealing::new(Some(Arc::new(Inverting)), ""), ..Options::default() };
    write(open(directory.path(), Some(1), &options)).await;
    let log = std::fs::read(directory.path().join("log.0")).unwrap();
    let log = String::from_utf8_lossy(&log);
    assert!(log.contains("pods") && !log.contains("payroll") && !log.contains("north"));
    assert_eq!(read(open(directory.path(), Some(1), &options)), "loaded anew");
}
