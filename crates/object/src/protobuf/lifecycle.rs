//! The metadata that governs an object's life, read in place from its stored message.

use super::framing::metadata;
use super::wire::Fields;

const UID: u32 = 5;
const DELETION_TIMESTAMP: u32 = 9;
const OWNER_REFERENCES: u32 = 13;
const FINALIZERS: u32 = 14;

/// It allocates nothing, so it is cheap enough to consult on every write.
#[derive(Clone, Copy)]
pub struct Lifecycle<'a> {
    metadata: &'a [u8],
}

impl<'a> Lifecycle<'a> {
    pub fn of(message: &'a [u8]) -> Self {
        Self { metadata: metadata(message) }
    }

    pub fn uid(self) -> &'a str {
        self.field(UID).flat_map(str::from_utf8).next().unwrap_or_default()
    }

    pub fn is_deleting(self) -> bool {
        self.field(DELETION_TIMESTAMP).next().is_some()
    }

    /// Each is the message of an OwnerReference.
    pub fn owner_references(self) -> impl Iterator<Item = &'a [u8]> {
        self.field(OWNER_REFERENCES)
    }

    pub fn finalizers(self) -> impl Iterator<Item = &'a str> {
        self.field(FINALIZERS).flat_map(str::from_utf8)
    }

    fn field(self, wanted: u32) -> impl Iterator<Item = &'a [u8]> {
        let mut fields = Fields(self.metadata);
        std::iter::from_fn(move || fields.next().ok().flatten())
            .take_while(move |(number, _)| *number <= wanted)
            .filter_map(move |(number, payload)| payload.bytes().ok().filter(|_| number == wanted))
    }
}
