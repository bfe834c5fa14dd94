//! What is particular to one built-in kind, written against its typed views.

use jiff::Timestamp;
use keelson_object::{Str, Value};
use keelson_types::view::Editor;

use crate::Context;
use crate::table::Printed;
use crate::validation::{Errors, NameRule, Warnings};

/// How a kind's objects are read, such as `Pod<'a>`.
pub(crate) type ViewOf<'a, K> = <<K as Kind>::Object as Editor>::View<'a>;

/// Paths of map keys, such as `metadata`, `labels`.
pub(crate) type Paths = &'static [&'static [&'static str]];

pub(crate) const SPEC_AND_METADATA: Paths = &[&["spec"], &["metadata"]];

/// A field selector's label, and how its value is read.
pub(crate) type Selectable<K> = (&'static str, for<'a> fn(ViewOf<'a, K>) -> Str);

/// Everything has a default, so a kind states only where it differs. What all kinds share, such as
/// the rules of metadata and the split between spec and status, is in [`crate::shared`].
///
/// `old` is the stored object in an update, and absent in a create.
pub(crate) trait Kind: Sized + 'static {
    /// Such as `PodMut`.
    type Object: Editor;

    const NAME: NameRule = NameRule::SUBDOMAIN;

    /// A finalizer that is not a standard one must have a domain.
    const QUALIFIED_FINALIZERS: bool = true;

    /// `metadata.generation` starts at 1, and rises when [`Self::is_new_generation`].
    const COUNTS_GENERATIONS: bool = false;

    /// The first minor release that counts them.
    const GENERATIONS_SINCE: u8 = 0;

    /// A create keeps the status that it was sent, although there is a `status` subresource.
    const CREATED_WITH_STATUS: bool = false;

    /// So does an update of the main resource.
    const UPDATED_WITH_STATUS: bool = false;

    /// What a write through `status` neither changes nor owns. `metadata` alone stands for the
    /// labels, annotations, finalizers, owners and deletion time.
    const KEPT_BY_STATUS: Paths = &[&["spec"]];

    /// The selectable fields, other than the name and namespace.
    const FIELDS: &'static [Selectable<Self>] = &[];

    /// Other labels for those fields, each with the one that it means.
    const FIELD_ALIASES: &'static [(&'static str, &'static str)] = &[];

    const COLUMNS: &'static [Printed<Self>] = &[Printed::NAME, Printed::CREATED_AT];

    /// The paths that a row reads besides the name and the age, so that a table can decode only those.
    /// Without any, it decodes all.
    const PRINTED: &'static [&'static str] = &[];

    /// Fills in defaults. It is idempotent, and keeps the object in normal form.
    fn default(_object: &mut Self::Object) {}

    /// Runs on writes to the main resource, once the status is reset or put back.
    fn prepare(_object: &mut Self::Object, _old: Option<ViewOf<'_, Self>>, _context: &Context<'_>) {}

    /// Runs on writes to `status`, once [`Self::KEPT_BY_STATUS`] is put back.
    fn prepare_status(_object: &mut Self::Object, _old: ViewOf<'_, Self>, _context: &Context<'_>) {}

    /// Runs on writes to any other part, such as `finalize`. Nothing has been put back.
    fn prepare_part(_object: &mut Self::Object, _old: ViewOf<'_, Self>, _context: &Context<'_>) {}

    /// `None` leaves it to the spec: a new generation is one whose spec means something else.
    fn is_new_generation(_object: ViewOf<'_, Self>, _old: ViewOf<'_, Self>) -> Option<bool> {
        None
    }

    /// Checks creates and updates of the main resource. Metadata is checked already.
    fn validate(
        _object: ViewOf<'_, Self>,
        _old: Option<ViewOf<'_, Self>>,
        _context: &Context<'_>,
        _errors: &mut Errors,
    ) {
    }

    fn validate_status(
        _object: ViewOf<'_, Self>,
        _old: ViewOf<'_, Self>,
        _context: &Context<'_>,
        _errors: &mut Errors,
    ) {
    }

    fn validate_part(
        _object: ViewOf<'_, Self>,
        _old: ViewOf<'_, Self>,
        _context: &Context<'_>,
        _errors: &mut Errors,
    ) {
    }

    /// Warns about writes to the main resource.
    fn warn(_object: ViewOf<'_, Self>, _old: Option<ViewOf<'_, Self>>, _warnings: &mut Warnings) {}

    fn warn_status(_object: ViewOf<'_, Self>, _warnings: &mut Warnings) {}

    /// What a write through `subresource` never owns. `None` leaves it to the usual rule: the status
    /// for the main resource and the other parts, and [`Self::KEPT_BY_STATUS`] for `status`.
    fn unowned_fields(_subresource: &str) -> Option<Paths> {
        None
    }

    /// The seconds for which a deleted object lingers. `None` if the kind has no graceful deletion.
    fn grace_period(_object: ViewOf<'_, Self>, _requested: Option<i64>) -> Option<i64> {
        None
    }

    /// The `spec.replicas`, `status.replicas` and selector that the `scale` subresource shows.
    fn scale(_object: ViewOf<'_, Self>) -> Option<(i64, i64, String)> {
        None
    }

    /// The conditions of the object's row in a table.
    fn row_conditions(_object: ViewOf<'_, Self>, _now: Timestamp) -> Vec<Value> {
        Vec::new()
    }
}
