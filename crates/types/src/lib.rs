//! The built-in API types: their schemas, and typed views of their values.
