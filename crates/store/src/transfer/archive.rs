//! The file format of a backup, which is written and read as a stream. `docs/backup.md` describes it.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};

use aws_lc_rs::digest::{Context, SHA256, SHA256_OUTPUT_LEN};

use super::TransferError;
use crate::Revision;
use crate::embedded::row;
use crate::journal::Record;

const MAGIC: &[u8; 15] = b"keelson backup\n";
const FORMAT: u32 = 1;

const OBJECT: u8 = b'o';
const FILE: u8 = b'f';
const END: u8 = b'.';

const BUFFER_BYTES: usize = 64 << 10;
/// Far past any object, so that a damaged length cannot take all memory.
const MAX_PART_BYTES: usize = 64 << 20;

pub(super) enum Item<'a> {
    Object(Record<'a>),
    File { name: &'a str, contents: &'a [u8] },
}

pub(super) struct Writer<'a> {
    out: BufWriter<&'a mut dyn Write>,
    digest: Context,
}

impl<'a> Writer<'a> {
    pub(super) fn begin(out: &'a mut dyn Write) -> Result<Self, TransferError> {
        let mut writer =
            Self { out: BufWriter::with_capacity(BUFFER_BYTES, out), digest: Context::new(&SHA256) };
        writer.put(&[MAGIC, &FORMAT.to_le_bytes()]).map(|()| writer)
    }

    pub(super) fn add(&mut self, item: &Item<'_>) -> Result<(), TransferError> {
        match item {
            Item::Object(record) => {
                let key = row::key(record);
                self.put_pair(OBJECT, &key, &row::value(&key, record))
            }
            Item::File { name, contents } => self.put_pair(FILE, name.as_bytes(), contents),
        }
    }

    pub(super) fn finish(mut self, revision: Revision) -> Result<(), TransferError> {
        self.put(&[&[END], &revision.0.to_le_bytes()])?;
        let written = self.out.write_all(self.digest.finish().as_ref());
        written.and_then(|()| self.out.flush()).map_err(TransferError::Write)
    }

    fn put_pair(&mut self, tag: u8, name: &[u8], value: &[u8]) -> Result<(), TransferError> {
        if name.len().max(value.len()) > MAX_PART_BYTES {
            let name = name.escape_ascii();
            return Err(TransferError::Write(io::Error::other(format!(
                "{name} has over {MAX_PART_BYTES} bytes"
            ))));
        }
        let length = |part: &[u8]| (part.len() as u32).to_le_bytes();
        self.put(&[&[tag], &length(name), name, &length(value), value])
    }

    fn put(&mut self, parts: &[&[u8]]) -> Result<(), TransferError> {
        parts.iter().try_for_each(|part| {
            self.digest.update(part);
            self.out.write_all(part).map_err(TransferError::Write)
        })
    }
}

/// Shows each item, and returns the backup's revision. Only a success says that the items were sound.
pub(super) fn read(
    input: &mut dyn Read,
    visit: &mut dyn FnMut(Item<'_>) -> Result<(), TransferError>,
) -> Result<Revision, TransferError> {
    use TransferError::Damaged;

    let mut reader =
        Reader { input: BufReader::with_capacity(BUFFER_BYTES, input), digest: Context::new(&SHA256) };
    if reader.array()? != *MAGIC {
        return Err(Damaged("it does not begin as a keelson backup does"));
    }
    match u32::from_le_bytes(reader.array()?) {
        FORMAT => {}
        format => return Err(TransferError::NewerFormat(format)),
    }
    let (mut name, mut value, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    while let [tag] = reader.array()?
        && tag != END
    {
        reader.part(&mut name)?;
        reader.part(&mut value)?;
        let item = match tag {
            OBJECT => {
                row::decode(&name, &value, &mut scratch).filter(|it| it.bytes.is_some()).map(Item::Object)
            }
            FILE => str::from_utf8(&name).ok().map(|name| Item::File { name, contents: &value }),
            _ => None,
        };
        visit(item.ok_or(Damaged("one of its items cannot be read"))?)?;
    }
    let revision = Revision(u64::from_le_bytes(reader.array()?));
    if reader.digest.clone().finish().as_ref() != reader.array::<SHA256_OUTPUT_LEN>()? {
        return Err(Damaged("it does not match its checksum"));
    }
    match reader.input.read(&mut [0]).map_err(TransferError::Read)? {
        0 => Ok(revision),
        _ => Err(Damaged("something follows its end")),
    }
}

struct Reader<'a> {
    input: BufReader<&'a mut dyn Read>,
    digest: Context,
}

impl Reader<'_> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], TransferError> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn part(&mut self, bytes: &mut Vec<u8>) -> Result<(), TransferError> {
        let length = u32::from_le_bytes(self.array()?) as usize;
        if length > MAX_PART_BYTES {
            return Err(TransferError::Damaged("one of its items has an impossible length"));
        }
        bytes.resize(length, 0);
        self.fill(bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), TransferError> {
        self.input.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => TransferError::Damaged("it ends too soon"),
            _ => TransferError::Read(error),
        })?;
        self.digest.update(bytes);
        Ok(())
    }
}
