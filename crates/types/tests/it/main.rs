//! Tests of what needs the built-in schemas.

mod decoding;
mod framing;
mod limits;
mod round_trips;
