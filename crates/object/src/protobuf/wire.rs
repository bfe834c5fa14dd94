//! Reading and writing single protobuf fields.

use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};

use crate::decoding::DecodeError;
use crate::time::{Precision, UnixTime};

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const BYTES: u64 = 2;
const FIXED32: u64 = 5;

/// The bytes are not protobuf, or not the message expected.
#[derive(Clone, Copy, Debug)]
pub(super) struct Malformed;

impl From<Malformed> for DecodeError {
    #[cold]
    fn from(_: Malformed) -> Self {
        Self::new("invalid protobuf: a field is cut short or has the wrong wire type")
    }
}

/// A field's content, as far as its wire type tells.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32,
    Bytes(&'a [u8]),
}

impl<'a> Payload<'a> {
    #[inline]
    pub(super) fn varint(self) -> Result<u64, Malformed> {
        if let Self::Varint(number) = self { Ok(number) } else { Err(Malformed) }
    }

    #[inline]
    pub(super) fn bytes(self) -> Result<&'a [u8], Malformed> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Malformed) }
    }
}

/// The fields of a message that have not been read yet.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field's number and content.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<(u32, Payload<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let number = u32::try_from(key >> 3).ok().filter(|number| *number != 0).ok_or(Malformed)?;
        let payload = match key & 7 {
            BYTES => Payload::Bytes(self.bytes()?),
            VARINT => Payload::Varint(self.varint()?),
            FIXED64 => Payload::Fixed64(u64::from_le_bytes(self.take(8)?.try_into().map_err(|_| Malformed)?)),
            FIXED32 => self.take(4).map(|_| Payload::Fixed32)?,
            _ => return Err(Malformed),
        };
        Ok(Some((number, payload)))
    }

    /// The next field, if it has this number.
    #[inline(always)]
    pub(super) fn next_numbered(&mut self, number: u32) -> Result<Option<Payload<'a>>, Malformed> {
        let mut ahead = *self;
        if ahead.0.is_empty() || ahead.varint()? >> 3 != u64::from(number) {
            return Ok(None);
        }
        Ok(self.next()?.map(|(_, payload)| payload))
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u64, Malformed> {
        match *self.0 {
            [byte @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                Ok(byte.into())
            }
            [low, high @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                Ok(u64::from(low & 0x7F) | u64::from(high) << 7)
            }
            _ => {
                let (number, rest) = long_varint(self.0)?;
                self.0 = rest;
                Ok(number)
            }
        }
    }

    #[inline]
    pub(super) fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = usize::try_from(self.varint()?).map_err(|_| Malformed)?;
        self.take(length)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }
}

#[inline(never)]
fn long_varint(mut bytes: &[u8]) -> Result<(u64, &[u8]), Malformed> {
    decode_varint(&mut bytes).map(|number| (number, bytes)).map_err(|_| Malformed)
}

/// The last of each of the fields 1 to `N` of a small message.
#[inline(always)]
pub(super) fn first_fields<const N: usize>(message: &[u8]) -> Result<[Option<Payload<'_>>; N], Malformed> {
    let mut found = [None; N];
    let mut fields = Fields(message);
    while let Some((number, payload)) = fields.next()? {
        if let Some(slot) = found.get_mut(number as usize - 1) {
            *slot = Some(payload);
        }
    }
    Ok(found)
}

#[inline]
pub(super) fn bytes_or_empty(payload: Option<Payload<'_>>) -> Result<&[u8], Malformed> {
    payload.map_or(Ok(&[]), Payload::bytes)
}

#[inline]
fn varint_or_zero(payload: Option<Payload<'_>>) -> Result<u64, Malformed> {
    payload.map_or(Ok(0), Payload::varint)
}

/// The text of a quantity or of raw JSON, which is field 1 of its message.
#[inline]
pub(super) fn wrapped_text(message: &[u8]) -> Result<Option<&[u8]>, Malformed> {
    let [text] = first_fields(message)?;
    text.map(Payload::bytes).transpose()
}

pub(super) enum IntOrString<'a> {
    Int(i32),
    String(&'a [u8]),
}

pub(super) fn int_or_string(message: &[u8]) -> Result<IntOrString<'_>, Malformed> {
    let [which, number, text] = first_fields(message)?;
    match varint_or_zero(which)? {
        0 => Ok(IntOrString::Int(varint_or_zero(number)? as i32)),
        1 => bytes_or_empty(text).map(IntOrString::String),
        _ => Err(Malformed),
    }
}

/// `None` for a time that JSON cannot express.
pub(super) fn time(message: &[u8], precision: Precision) -> Result<Option<UnixTime>, Malformed> {
    if message.is_empty() {
        return Ok(Some(UnixTime::UNSET));
    }
    let [seconds, nanos] = first_fields(message)?;
    let nanos = if precision == Precision::Second { 0 } else { varint_or_zero(nanos)? as i32 / 1000 * 1000 };
    Ok(UnixTime::new(varint_or_zero(seconds)? as i64, nanos))
}

#[inline]
fn put_varint(number: u64, out: &mut Vec<u8>) {
    if number < 0x80 { out.push(number as u8) } else { encode_varint(number, out) }
}

#[inline]
fn put_key(number: u32, wire_type: u64, out: &mut Vec<u8>) {
    put_varint(u64::from(number) << 3 | wire_type, out);
}

#[inline]
pub(super) fn put_int(number: u32, value: i64, out: &mut Vec<u8>) {
    put_key(number, VARINT, out);
    put_varint(value as u64, out);
}

pub(super) fn put_float(number: u32, value: f64, out: &mut Vec<u8>) {
    put_key(number, FIXED64, out);
    out.extend_from_slice(&value.to_le_bytes());
}

/// Begins a field whose `length` bytes follow.
#[inline]
pub(super) fn put_head(number: u32, length: usize, out: &mut Vec<u8>) {
    put_key(number, BYTES, out);
    put_varint(length as u64, out);
}

#[inline]
pub(super) fn put_bytes(number: u32, bytes: &[u8], out: &mut Vec<u8>) {
    put_head(number, bytes.len(), out);
    if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

/// Writes a field of unknown length. Most are short, so one byte is kept for the length, and a long
/// content is moved afterwards. That costs less than measuring everything first.
#[inline]
pub(super) fn put_nested(number: u32, out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    put_head(number, 0, out);
    let start = out.len();
    content(out);
    match out.len() - start {
        length @ ..0x80 => out[start - 1] = length as u8,
        length => widen_length(start, length, out),
    }
}

fn widen_length(start: usize, length: usize, out: &mut Vec<u8>) {
    let extra = encoded_len_varint(length as u64) - 1;
    out.resize(out.len() + extra, 0);
    out.copy_within(start..start + length, start + extra);
    encode_varint(length as u64, &mut &mut out[start - 1..]);
}

/// The size of a field of `length` bytes whose number is below 16.
pub(super) fn field_len(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}
