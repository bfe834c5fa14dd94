//! The kinds that have only the shared rules: those of metadata, status and generation.

use keelson_types::meta::v1::PartialObjectMetadataMut;

use crate::kind::{Kind, Paths, SPEC_AND_METADATA};

/// Declares kinds that differ from the default in their constants alone.
macro_rules! outlines {
    ($($(#[$doc:meta])* $name:ident { $($constant:ident: $type:ty = $value:expr),* })+) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Kind for $name {
            type Object = PartialObjectMetadataMut;
            $(const $constant: $type = $value;)*
        }
    )+};
}

outlines! {
    Plain {}
    /// Configures the server itself.
    Configuration { COUNTS_GENERATIONS: bool = true, KEPT_BY_STATUS: Paths = SPEC_AND_METADATA }
}
