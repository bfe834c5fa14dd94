//! The OpenAPI definitions of the built-in types, which the binary holds compressed.

use std::collections::HashMap;
use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;

/// A line for each type: its name and its JSON in each [`Dialect`], with tabs between them.
static COMPRESSED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/definitions.deflate"));

/// A major version of OpenAPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    V2,
    V3,
}

impl Dialect {
    /// What comes before a definition's name in a `$ref`.
    pub fn reference_prefix(self) -> &'static str {
        match self {
            Self::V2 => "#/definitions/",
            Self::V3 => "#/components/schemas/",
        }
    }
}

/// The definitions in one dialect, unpacked. They take a megabyte, so drop them after use.
pub struct Definitions(HashMap<String, String>);

impl Definitions {
    /// Bytes that change whenever a definition does.
    pub fn packed() -> &'static [u8] {
        COMPRESSED
    }

    pub fn unpack(dialect: Dialect) -> io::Result<Self> {
        let mut text = String::new();
        DeflateDecoder::new(COMPRESSED).read_to_string(&mut text)?;
        let definition = |line: &str| {
            let mut columns = line.split('\t');
            Some((columns.next()?.to_owned(), columns.nth(dialect as usize)?.to_owned()))
        };
        Ok(Self(text.lines().filter_map(definition).collect()))
    }

    /// The JSON of a type such as `io.k8s.api.core.v1.Pod`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut String> {
        self.0.get_mut(name)
    }
}
