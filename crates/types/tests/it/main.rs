//! Tests of what needs the built-in schemas.
#![cfg(test)]

mod decoding;
mod framing;
mod limits;
