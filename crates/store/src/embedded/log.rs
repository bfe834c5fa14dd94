//! One log file: a header, and then a frame for each group of writes.
//!
//! Frames overwrite blocks that the file already has, because a sync that changes no metadata costs
//! little more than half as much. A random salt, new at each reuse, tells them from what was there.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};

use super::Directory;
use super::row::{self, checksum, take_counted};
use super::trouble::unsynced;
use crate::disk::File;
use crate::journal::Record;
use crate::{OpenError, Revision};

const MAGIC: &[u8; 8] = b"keelson\n";

/// The version of the whole directory's format.
const FORMAT: u32 = 1;

/// Frames begin on sector boundaries, so that writing one cannot tear another.
const SECTOR: usize = 512;
const HEADER_BYTES: u64 = 4096;

/// The file grows by this many zeros at a time.
const EXTENT: u64 = 256 << 10;

/// The salt, the length of the body, and its checksum.
const FRAME_HEAD: usize = 8 + 8 + 4;

/// After so many frames, or so long, the next one takes the header along to say how far the log is whole.
/// That bounds what damage can pass off as a torn write. With every frame, it would double the writes.
const MARK_FRAMES: u32 = 32;
const MARK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Log {
    path: PathBuf,
    file: Box<dyn File>,
    header: Header,
    allocated: u64,
    /// Where the frames that have been synced end.
    end: Position,
    /// The frames that may follow before the next mark, and when that is due at the latest.
    next_mark: (u32, Instant),
}

#[derive(Clone, Copy)]
struct Position {
    offset: u64,
    revision: Revision,
}

#[derive(Clone, Copy)]
struct Header {
    /// The revision before the first frame.
    base: Revision,
    salt: u64,
    /// Frames are known to reach this far, so a bad one before it is damage and not a torn write.
    sealed: u64,
    /// The other log continues this one, so it must exist.
    superseded: bool,
}

/// The frames of a log, in memory.
pub(super) struct Contents {
    bytes: Vec<u8>,
    frames: Vec<Range<usize>>,
    pub(super) revision: Revision,
}

impl Log {
    /// Without a `base` it is a spare, which holds nothing until it is restarted.
    pub(super) fn create(
        directory: &Directory,
        name: &str,
        base: Option<Revision>,
    ) -> Result<Self, OpenError> {
        let path = directory.path_of(name);
        let header = Header { superseded: base.is_none(), ..Header::new(base.unwrap_or(Revision(0))) };
        directory.create(name, |file| {
            let mut log = Self::new(&path, file, header, SECTOR as u64);
            log.write_header(header).map_err(OpenError::io(&path))?;
            Ok(log)
        })
    }

    /// Reads only the header. `None` if there is no such file.
    pub(super) fn open(directory: &Directory, name: &str) -> Result<Option<Self>, OpenError> {
        let Some(file) = directory.open(name)? else { return Ok(None) };
        let path = &directory.path_of(name);
        let allocated = file.size().map_err(OpenError::io(path))?;
        let mut sector = vec![0; allocated.min(SECTOR as u64) as usize];
        file.read(0, &mut sector).map_err(OpenError::io(path))?;
        match Header::decode(&sector) {
            Some(Ok(header)) => Ok(Some(Self::new(path, file, header, allocated))),
            Some(Err(found)) => Err(OpenError::NewerFormat { path: path.into(), found, supported: FORMAT }),
            None => Err(OpenError::damaged(path, "its header is not valid")),
        }
    }

    fn new(path: &Path, file: Box<dyn File>, header: Header, allocated: u64) -> Self {
        let start = Position { offset: HEADER_BYTES, revision: header.base };
        Self { path: path.into(), file, header, allocated, end: start, next_mark: (0, Instant::now()) }
    }

    /// Reads the frames, and moves to their end. Only the last may be torn.
    pub(super) fn recover(&mut self) -> Result<Contents, OpenError> {
        let (contents, offset) = self.read()?;
        let frame_at = |offset| frame_body(&contents.bytes, offset, self.header.salt);
        // A frame is written only after the one before it is durable.
        let more_follow =
            (offset..contents.bytes.len()).step_by(SECTOR).any(|later| frame_at(later).is_some());
        if more_follow || (offset as u64) < self.header.sealed {
            return Err(OpenError::damaged(
                &self.path,
                format!("the writes at byte {offset} cannot be read"),
            ));
        }
        self.end = Position { offset: offset as u64, revision: contents.revision };
        Ok(contents)
    }

    /// Makes sure of a last frame that is about to count. A killed process may have left it unsynced, and a
    /// failed sync in the kernel's cache alone, from where only another write brings it to the disk.
    pub(super) fn confirm(&self, contents: &Contents) -> io::Result<()> {
        let last = contents.frames.last().filter(|_| self.header.sealed < self.end.offset);
        let Some(frame) = last.map(|body| body.start - FRAME_HEAD..body.end) else { return Ok(()) };
        self.file.write(frame.start as u64, contents.bytes.get(frame).unwrap_or_default())?;
        self.sync()
    }

    /// The same for the header.
    pub(super) fn confirm_header(&mut self) -> io::Result<()> {
        self.write_header(self.header)
    }

    /// The whole frames from the start, and where they end.
    pub(super) fn read(&self) -> Result<(Contents, usize), OpenError> {
        let mut bytes = vec![0; self.allocated as usize];
        self.file.read(0, &mut bytes).map_err(OpenError::io(&self.path))?;
        let (mut frames, mut offset, mut revision) = (Vec::new(), HEADER_BYTES as usize, self.header.base);
        while let Some(body) = frame_body(&bytes, offset, self.header.salt) {
            let mut rows = rows_in(bytes.get(body.clone()).unwrap_or_default());
            // A checksum does not tell whether a frame is in its place.
            if rows.next().and_then(|(_, value)| row::revision(value)) != Some(revision.next()) {
                break;
            }
            revision.0 += 1 + rows.count() as u64;
            offset = body.end.next_multiple_of(SECTOR);
            frames.push(body);
        }
        Ok((Contents { bytes, frames, revision }, offset))
    }

    /// Makes a frame durable. It may be tried again, unless it was a sync that failed.
    pub(super) fn append(&mut self, records: &[Record<'_>]) -> io::Result<()> {
        let frame = encode_frame(records, self.header.salt);
        let end = self.end.offset + frame.len() as u64;
        if end > self.allocated {
            let wanted = end.next_multiple_of(EXTENT);
            self.file.clear(self.allocated..wanted)?;
            self.allocated = wanted;
        }
        self.mark()?;
        if let Err(error) = self.file.write(self.end.offset, &frame) {
            // What is missing may be there already, by chance, and the frame must not count.
            if self.file.write(self.end.offset, &[0; FRAME_HEAD]).is_ok() {
                self.sync()?;
            }
            return Err(error);
        }
        self.sync()?;
        self.end = Position { offset: end, revision: Revision(self.end.revision.0 + records.len() as u64) };
        Ok(())
    }

    /// It names only frames that are durable already, so it may reach the disk at any time.
    fn mark(&mut self) -> io::Result<()> {
        let ((frames, due), now) = (self.next_mark, Instant::now());
        if frames == 0 || now >= due {
            self.file.write(0, &Header { sealed: self.end.offset, ..self.header }.encode())?;
            self.next_mark = (MARK_FRAMES, now + MARK_INTERVAL);
        }
        self.next_mark.0 -= 1;
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync().map_err(unsynced)
    }

    /// Empties the log, to follow `base`. If it has grown far past `usual_bytes`, the excess is freed.
    pub(super) fn restart(&mut self, base: Revision, usual_bytes: u64) -> io::Result<()> {
        self.write_header(Header::new(base))?;
        self.end = Position { offset: HEADER_BYTES, revision: base };
        let usual = usual_bytes.next_multiple_of(EXTENT) + EXTENT;
        // If that fails, the log is only longer than it need be.
        if self.allocated > 2 * usual && self.file.resize(usual).is_ok() {
            self.allocated = usual;
        }
        Ok(())
    }

    /// Records where the frames end, for a clean close.
    pub(super) fn seal(&mut self) -> io::Result<()> {
        if self.header.sealed == self.end.offset {
            return Ok(());
        }
        self.write_header(Header { sealed: self.end.offset, ..self.header })
    }

    pub(super) fn supersede(&mut self) -> io::Result<()> {
        self.write_header(Header { sealed: self.end.offset, superseded: true, ..self.header })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn base(&self) -> Revision {
        self.header.base
    }

    pub(super) fn revision(&self) -> Revision {
        self.end.revision
    }

    /// The bytes of its frames.
    pub(super) fn len(&self) -> u64 {
        self.end.offset - HEADER_BYTES
    }

    pub(super) fn is_superseded(&self) -> bool {
        self.header.superseded
    }

    fn write_header(&mut self, header: Header) -> io::Result<()> {
        self.file.write(0, &header.encode())?;
        self.sync().map(|()| self.header = header)
    }
}

impl Header {
    fn new(base: Revision) -> Self {
        Self { base, salt: RandomState::new().hash_one(base) | 1, sealed: HEADER_BYTES, superseded: false }
    }

    /// One sector, which a disk writes whole or not at all. Every format keeps the magic, the
    /// version and the checksum where they are.
    fn encode(&self) -> Vec<u8> {
        let mut sector = MAGIC.to_vec();
        sector.put_u32_le(FORMAT);
        [self.base.0, self.salt, self.sealed].into_iter().for_each(|number| sector.put_u64_le(number));
        sector.put_u8(self.superseded.into());
        sector.resize(SECTOR - 4, 0);
        sector.put_u32_le(checksum(&[&sector]));
        sector
    }

    /// The inner error is the number of another format.
    fn decode(sector: &[u8]) -> Option<Result<Self, u32>> {
        let (body, sum) = sector.split_last_chunk()?;
        let mut fields =
            body.strip_prefix(MAGIC).filter(|_| checksum(&[body]) == u32::from_le_bytes(*sum))?;
        let format = fields.try_get_u32_le().ok()?;
        if format != FORMAT {
            return Some(Err(format));
        }
        let mut number = || fields.try_get_u64_le().ok();
        let (base, salt, sealed) = (Revision(number()?), number()?, number()?);
        Some(Ok(Self { base, salt, sealed, superseded: fields.try_get_u8().ok()? != 0 }))
    }
}

impl Contents {
    /// Every key and value, in the order written. Each is one revision.
    pub(super) fn rows(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.groups().flatten()
    }

    /// The rows of each frame.
    pub(super) fn groups(&self) -> impl Iterator<Item = impl Iterator<Item = (&[u8], &[u8])>> {
        self.frames.iter().filter_map(|frame| self.bytes.get(frame.clone())).map(rows_in)
    }
}

fn rows_in(mut body: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || Some((take_counted(&mut body)?, take_counted(&mut body)?)))
}

fn encode_frame(records: &[Record<'_>], salt: u64) -> Vec<u8> {
    let mut body = Vec::with_capacity(SECTOR);
    for record in records {
        let key = row::key(record);
        for part in [&key, &row::value(&key, record)] {
            body.put_u32_le(part.len() as u32);
            body.put_slice(part);
        }
    }
    let length = (FRAME_HEAD + body.len()).next_multiple_of(SECTOR);
    let mut frame = Vec::with_capacity(length);
    frame.put_u64_le(salt);
    frame.put_u64_le(body.len() as u64);
    frame.put_u32_le(checksum(&[&frame, &body]));
    frame.put_slice(&body);
    frame.resize(length, 0);
    frame
}

/// Where the body is, if a whole frame with this salt begins at `offset`.
fn frame_body(log: &[u8], offset: usize, salt: u64) -> Option<Range<usize>> {
    let frame = log.get(offset..)?;
    let mut rest = frame.strip_prefix(&salt.to_le_bytes())?;
    let length = usize::try_from(rest.try_get_u64_le().ok()?).ok()?;
    let sum = rest.try_get_u32_le().ok()?;
    let start = offset + FRAME_HEAD;
    (checksum(&[frame.get(..FRAME_HEAD - 4)?, rest.get(..length)?]) == sum).then(|| start..start + length)
}
