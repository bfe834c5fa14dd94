//! Collecting the rules that an object breaks.

use std::collections::HashSet;
use std::hash::Hash;

use keelson_object::{FieldError, FieldErrorKind as Reason, FieldPath, Status};
use keelson_types::view::{ListOf, MapOf, Node, Text, View};

use super::place::{At, Content, Place};
use crate::table::{self, join};

/// The methods that test something say whether it held, so that a dependent rule can be skipped.
#[derive(Default)]
pub(crate) struct Errors {
    /// As many as are reported, and one to show that there are more.
    found: Vec<FieldError>,
    dropped: usize,
    sent_empty: Vec<FieldPath>,
}

impl Errors {
    pub(crate) fn knowing(sent_empty: &[FieldPath]) -> Self {
        Self { sent_empty: sent_empty.to_vec(), ..Self::default() }
    }

    /// Whether the list or map was sent as `[]` or `{}`, which the object itself does not show.
    pub(crate) fn was_sent_empty<'a>(&self, field: impl View<'a>) -> bool {
        !self.sent_empty.is_empty() && self.sent_empty.contains(&Node::path(&field))
    }

    /// The list or map must not be there, not even empty.
    pub(crate) fn not_sent<'a>(&mut self, field: impl View<'a>, why: &str) -> bool {
        self.unless(!field.is_set() && !self.was_sent_empty(field), Reason::Forbidden, field, why)
    }

    /// The field must pass `rule`. If it is unset, its zero value must.
    pub(crate) fn check<'a, V: Content<'a>, E: Into<String>>(
        &mut self,
        field: V,
        rule: impl FnOnce(V::Read) -> Result<(), E>,
    ) -> bool {
        self.report(field, rule(field.read()))
    }

    /// The field must pass `rule` if it is set, even to zero.
    pub(crate) fn check_if_set<'a, V: Content<'a>, E: Into<String>>(
        &mut self,
        field: V,
        rule: impl FnOnce(V::Read) -> Result<(), E>,
    ) -> bool {
        !field.is_set() || self.check(field, rule)
    }

    /// The field must pass `rule` unless it is unset, empty or 0.
    pub(crate) fn check_unless_blank<'a, V: Content<'a>, E: Into<String>>(
        &mut self,
        field: V,
        rule: impl FnOnce(V::Read) -> Result<(), E>,
    ) -> bool {
        field.is_blank() || self.check(field, rule)
    }

    /// Each item must pass `rule`.
    pub(crate) fn check_each<'a, V: Content<'a>, E: Into<String>>(
        &mut self,
        list: ListOf<'a, V>,
        rule: impl Fn(V::Read) -> Result<(), E>,
    ) {
        for item in list.iter() {
            self.check(item, &rule);
        }
    }

    /// The field must be present, and pass `rule`.
    pub(crate) fn require<'a, V: Content<'a>, E: Into<String>>(
        &mut self,
        field: V,
        rule: impl FnOnce(V::Read) -> Result<(), E>,
    ) -> bool {
        self.present(field) && self.check(field, rule)
    }

    /// The field must not be unset, empty or 0.
    pub(crate) fn present<'a>(&mut self, field: impl Content<'a>) -> bool {
        self.unless(!field.is_blank(), Reason::Required, field, "")
    }

    /// The field must be set, if only to zero.
    pub(crate) fn set<'a>(&mut self, field: impl View<'a>) -> bool {
        self.unless(field.is_set(), Reason::Required, field, "")
    }

    /// The field must be unset. `why` says when, as in "may not be set when ...".
    pub(crate) fn unset<'a>(&mut self, field: impl View<'a>, why: &str) -> bool {
        self.unless(!field.is_set(), Reason::Forbidden, field, why)
    }

    /// Reports the verdict of a rule about something other than the field's own value, such as a key.
    pub(crate) fn report<E: Into<String>>(&mut self, field: impl Place, verdict: Result<(), E>) -> bool {
        verdict.map_err(|broken| self.invalid(field, broken)).is_ok()
    }

    /// Like [`Self::report`], for a text that has no path of its own: a key, or an item of a set.
    pub(crate) fn check_within<E: Into<String>>(
        &mut self,
        field: impl Place,
        text: &str,
        rule: impl FnOnce(&str) -> Result<(), E>,
    ) -> bool {
        rule(text).map_err(|broken| self.invalid(field.showing(text), broken)).is_ok()
    }

    /// The text, which is empty if unset, must be among `choices`.
    pub(crate) fn one_of(&mut self, field: Text<'_>, choices: &[&str]) -> bool {
        let known = choices.contains(&field.get());
        if !known {
            self.unsupported(field.showing(field.get()), choices);
        }
        known
    }

    pub(crate) fn one_of_if_set(&mut self, field: Text<'_>, choices: &[&str]) -> bool {
        !field.is_set() || self.one_of(field, choices)
    }

    pub(crate) fn require_one_of(&mut self, field: Text<'_>, choices: &[&str]) -> bool {
        self.present(field) && self.one_of(field, choices)
    }

    pub(crate) fn max_bytes(&mut self, field: Text<'_>, limit: usize) -> bool {
        let fits = field.get().len() <= limit;
        if !fits {
            self.too_long(field, limit);
        }
        fits
    }

    /// Keys and values count together.
    pub(crate) fn max_total_bytes<'a>(&mut self, map: MapOf<'a, Text<'a>>, limit: usize) {
        if map.strings().map(|(key, value)| key.len() + value.len()).sum::<usize>() > limit {
            self.too_long(map, limit);
        }
    }

    pub(crate) fn max_items<'a, V: View<'a>>(&mut self, list: ListOf<'a, V>, limit: usize) -> bool {
        let fits = list.len() <= limit;
        if !fits {
            self.too_many(list, list.len(), limit);
        }
        fits
    }

    /// The field must be as it was. For a struct that holds quantities, see [`crate::equivalence`].
    pub(crate) fn immutable<'a, 'b>(&mut self, field: impl View<'a>, old: impl View<'b>) -> bool {
        let unchanged = field.same_as(&old);
        if !unchanged {
            self.changed(field);
        }
        unchanged
    }

    /// Like [`Self::immutable`], for the fields where a change is forbidden, not invalid.
    pub(crate) fn frozen<'a, 'b>(&mut self, field: impl View<'a>, old: impl View<'b>) -> bool {
        self.unless(field.same_as(&old), Reason::Forbidden, field, "may not be changed in an update")
    }

    /// `key` must not have been seen before.
    pub(crate) fn unique<T: Hash + Eq>(&mut self, seen: &mut Seen<T>, key: T, field: impl Place) -> bool {
        self.unless(seen.insert(key), Reason::Duplicate, field, "")
    }

    /// No two of the fields may hold the same text.
    pub(crate) fn distinct<'a>(&mut self, fields: impl IntoIterator<Item = Text<'a>>) {
        let mut seen = Seen::default();
        for field in fields {
            self.unique(&mut seen, field.get(), field);
        }
    }

    /// Exactly one of the struct's `members` must be set: none is missing from `parent`, and each
    /// after the first is forbidden. Gives the position of the first.
    pub(crate) fn exactly_one(
        &mut self,
        parent: impl Place,
        members: &[Node<'_>],
        what: &str,
    ) -> Option<usize> {
        let mut set = members.iter().enumerate().filter(|(_, member)| member.is_set());
        let first = set.next().map(|(position, _)| position);
        if first.is_none() {
            self.required(parent, format!("must specify a {what}"));
        }
        set.for_each(|(_, extra)| self.forbidden(extra, format!("may not specify more than one {what}")));
        first
    }

    pub(crate) fn required(&mut self, field: impl Place, detail: impl Into<String>) {
        self.add(Reason::Required, field.locate(), detail.into());
    }

    pub(crate) fn invalid(&mut self, field: impl Place, detail: impl Into<String>) {
        self.add(Reason::Invalid, field.locate(), detail.into());
    }

    pub(crate) fn forbidden(&mut self, field: impl Place, detail: impl Into<String>) {
        self.add(Reason::Forbidden, field.locate(), detail.into());
    }

    pub(crate) fn changed(&mut self, field: impl Place) {
        self.invalid(field, "field is immutable");
    }

    pub(crate) fn duplicate(&mut self, field: impl Place) {
        self.add(Reason::Duplicate, field.locate(), String::new());
    }

    pub(crate) fn not_found(&mut self, field: impl Place) {
        self.add(Reason::NotFound, field.locate(), String::new());
    }

    pub(crate) fn internal(&mut self, field: impl Place, detail: &str) {
        self.add(Reason::Internal, field.redacted(), detail.to_owned());
    }

    pub(crate) fn unsupported(&mut self, field: impl Place, choices: &[&str]) {
        let choices = join(choices.iter().map(|choice| format!("{choice:?}")), ", ");
        self.add(Reason::NotSupported, field.locate(), format!("supported values: {choices}"));
    }

    pub(crate) fn too_long(&mut self, field: impl Place, limit: usize) {
        self.add(Reason::TooLong, field.locate(), format!("may not be more than {limit} bytes"));
    }

    pub(crate) fn too_many(&mut self, field: impl Place, count: usize, limit: usize) {
        let field = field.showing(table::count(count));
        self.add(Reason::TooMany, field, format!("must have at most {limit} items"));
    }

    /// The number of errors so far.
    pub(crate) fn len(&self) -> usize {
        self.found.len() + self.dropped
    }

    /// Runs `rules` apart from all others, to learn what they alone say.
    pub(crate) fn of(rules: impl FnOnce(&mut Self)) -> Vec<FieldError> {
        let mut errors = Self::default();
        rules(&mut errors);
        errors.found
    }

    pub(crate) fn extend(&mut self, errors: impl IntoIterator<Item = FieldError>) {
        for error in errors {
            if self.found.len() > Status::MAX_CAUSES {
                self.dropped += 1;
            } else {
                self.found.push(error);
            }
        }
    }

    pub(crate) fn take(&mut self) -> Vec<FieldError> {
        self.dropped = 0;
        std::mem::take(&mut self.found)
    }

    fn unless(&mut self, holds: bool, reason: Reason, field: impl Place, detail: &str) -> bool {
        if !holds {
            self.add(reason, field.locate(), detail.to_owned());
        }
        holds
    }

    #[cold]
    fn add(&mut self, kind: Reason, At { path, value }: At, detail: String) {
        let shows_value = !matches!(kind, Reason::Required | Reason::Forbidden | Reason::TooLong);
        self.extend([FieldError { kind, path, value: value.filter(|_| shows_value), detail }]);
    }
}

/// The keys that have been met so far. Most lists are short, and for those nothing is hashed or allocated.
pub(crate) struct Seen<T> {
    first: [Option<T>; 8],
    others: HashSet<T>,
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self { first: [const { None }; 8], others: HashSet::new() }
    }
}

impl<T: Hash + Eq> Seen<T> {
    /// Whether the key is new.
    pub(crate) fn insert(&mut self, key: T) -> bool {
        match self.first.iter_mut().find(|slot| slot.as_ref().is_none_or(|known| *known == key)) {
            Some(slot) => slot.replace(key).is_none(),
            None => self.others.insert(key),
        }
    }

    pub(crate) fn contains(&self, key: &T) -> bool {
        self.first.iter().flatten().any(|known| known == key) || self.others.contains(key)
    }
}

impl<T: Hash + Eq> FromIterator<T> for Seen<T> {
    fn from_iter<I: IntoIterator<Item = T>>(keys: I) -> Self {
        let mut seen = Self::default();
        keys.into_iter().for_each(|key| _ = seen.insert(key));
        seen
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;
    use keelson_types::core::v1::{Service, ServiceSpec};

    use super::*;
    use crate::validation::{dns_label, positive};

    #[track_caller]
    fn check(rules: impl FnOnce(ServiceSpec<'_>, &mut Errors), expected: &[(&str, Reason)]) {
        let service = value!({"spec": {"type": "Odd", "ports": [{"name": "a", "port": 0}, {"name": "a"}]}});
        let found = Errors::of(|errors| rules(Service::new(&service).spec(), errors));
        assert_eq!(found.iter().map(|error| (error.path.as_str(), error.kind)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn unset_and_zero() {
        let [zero, unset] =
            [("spec.ports[0].port", Reason::Invalid), ("spec.ports[1].port", Reason::Invalid)];
        let each = |rule: fn(&mut Errors, keelson_types::view::Int<'_>) -> bool| {
            move |spec: ServiceSpec<'_>, errors: &mut Errors| {
                spec.ports().iter().for_each(|port| _ = rule(errors, port.port()))
            }
        };
        check(each(|errors, port| errors.check(port, positive)), &[zero, unset]);
        check(each(|errors, port| errors.check_if_set(port, positive)), &[zero]);
        check(each(|errors, port| errors.check_unless_blank(port, positive)), &[]);
        check(each(|errors, port| errors.set(port)), &[(unset.0, Reason::Required)]);
    }

    #[test]
    fn errors_beyond_those_reported_are_only_counted() {
        let mut errors = Errors::default();
        (0..5000).for_each(|_| errors.required(At::from(FieldPath::new("a")), ""));
        assert_eq!((errors.len(), errors.take().len(), errors.len()), (5000, 1001, 0));
    }

    #[test]
    fn reasons_and_paths() {
        check(
            |spec, errors| _ = errors.require(spec.external_name(), dns_label),
            &[("spec.externalName", Reason::Required)],
        );
        check(
            |spec, errors| _ = errors.one_of(spec.r#type(), &["Even"]),
            &[("spec.type", Reason::NotSupported)],
        );
        check(|spec, errors| _ = errors.max_items(spec.ports(), 1), &[("spec.ports", Reason::TooMany)]);
        check(
            |spec, errors| errors.distinct(spec.ports().iter().map(|port| port.name())),
            &[("spec.ports[1].name", Reason::Duplicate)],
        );
    }
}
