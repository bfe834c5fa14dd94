//! The object model: values, schemas, codecs, patches and field ownership.
