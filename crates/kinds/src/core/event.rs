//! Events, as they are stored. Those written through `events.k8s.io` are held to stricter rules.

use jiff::Timestamp;
use keelson_types::core::v1::{Event, EventMut, EventSeries};
use keelson_types::view::{Text, View};

use crate::Context;
use crate::kind::{Kind, Selectable};
use crate::table::{Printed, age, columns};
use crate::validation::{
    Errors, NameRule, Place, at, dns_subdomain, metadata, must, no_longer_than, qualified_name,
};

pub(crate) struct Events;

impl Kind for Events {
    type Object = EventMut;

    const NAME: NameRule = NameRule::PATH_SEGMENT;
    const QUALIFIED_FINALIZERS: bool = false;

    const FIELDS: &[Selectable<Self>] = &[
        ("involvedObject.apiVersion", |event| event.involved_object().api_version().get().into()),
        ("involvedObject.fieldPath", |event| event.involved_object().field_path().get().into()),
        ("involvedObject.kind", |event| event.involved_object().kind().get().into()),
        ("involvedObject.name", |event| event.involved_object().name().get().into()),
        ("involvedObject.namespace", |event| event.involved_object().namespace().get().into()),
        ("involvedObject.resourceVersion", |event| event.involved_object().resource_version().get().into()),
        ("involvedObject.uid", |event| event.involved_object().uid().get().into()),
        ("reason", |event| event.reason().get().into()),
        ("reportingComponent", |event| event.reporting_component().get().into()),
        ("source", |event| component(event).into()),
        ("type", |event| event.r#type().get().into()),
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        timed("Last Seen", "The time since it last happened.", last_seen),
        text("Type", "Normal or Warning.", |event| event.r#type().to_string()),
        text("Reason", "Why it happened, in a word.", |event| event.reason().to_string()),
        text("Object", "What it is about.", subject),
        text("Subobject", "The part of that object.", |event| event
            .involved_object()
            .field_path()
            .to_string())
        .wide(),
        text("Source", "Who reported it.", source).wide(),
        text("Message", "What happened.", |event| event.message().get().trim().to_owned()),
        timed("First Seen", "The time since it first happened.", first_seen).wide(),
        typed("Count", "string", "How often it has happened.", |event| occurrences(event).into()).wide(),
        NAME.wide(),
    ];

    fn validate(event: Event<'_>, old: Option<Event<'_>>, context: &Context<'_>, errors: &mut Errors) {
        let strict = context.api_version != "v1";
        validate_namespace(event, errors);
        if event.event_time().is_set() {
            validate_report(event, if strict { "reportingController" } else { "reportingComponent" }, errors);
        }
        if !strict {
            return;
        }
        metadata::validate_qualified_finalizers(event.metadata().finalizers(), errors);
        if old.is_none_or(|old| !event.series().same_as(&old.series())) {
            event.series().if_set().into_iter().for_each(|series| validate_series(series, errors));
        }
        match old {
            None => validate_new(event, errors),
            Some(old) => validate_unchanged(event, old, errors),
        }
    }
}

/// An Event about a cluster-wide object goes in a namespace that always exists.
fn validate_namespace(event: Event<'_>, errors: &mut Errors) {
    let (own, subject) = (event.metadata().namespace().get(), event.involved_object().namespace());
    let fits = match (subject.get(), event.event_time().is_set()) {
        ("", true) => matches!(own, "default" | "kube-system"),
        ("", false) => own == "default",
        (subject, timed) => timed || subject == own,
    };
    errors.report(subject, must(fits, "does not match event.namespace"));
}

fn validate_report(event: Event<'_>, controller_field: &str, errors: &mut Errors) {
    let controller = event.reporting_component().get();
    if controller.is_empty() {
        errors.required(at(controller_field), "");
    }
    if let Err(broken) = qualified_name(controller) {
        errors.invalid(at(controller_field).showing(controller), broken);
    }
    for field in [event.reporting_instance(), event.action(), event.reason()] {
        errors.require(field, no_longer_than(128));
    }
    errors.check(event.message(), no_longer_than(1024));
}

fn validate_series(series: EventSeries<'_>, errors: &mut Errors) {
    errors.check(series.count(), |count| must(count >= 2, "should be at least 2"));
    errors.set(series.last_observed_time());
}

fn validate_new(event: Event<'_>, errors: &mut Errors) {
    let meta = event.metadata();
    errors.check_unless_blank(meta.name(), dns_subdomain);
    errors.check_unless_blank(meta.generate_name(), |prefix| NameRule::SUBDOMAIN.prefix(prefix));
    errors.set(event.event_time());
    errors.check(event.r#type(), |kind| {
        must(matches!(kind, "Normal" | "Warning"), "must be Normal or Warning")
    });

    let source = event.source();
    let legacy = [*event.first_timestamp(), *event.last_timestamp(), *event.count()];
    let source = source.members().next().map(|_| *source);
    for field in legacy.into_iter().filter(|field| field.is_set()).chain(source) {
        errors.invalid(&field, "needs to be unset");
    }
}

/// Only the series and the metadata can change.
fn validate_unchanged(event: Event<'_>, old: Event<'_>, errors: &mut Errors) {
    errors.immutable(event.action(), old.action());
    errors.immutable(event.count(), old.count());
    errors.immutable(event.event_time(), old.event_time());
    errors.immutable(event.first_timestamp(), old.first_timestamp());
    errors.immutable(event.involved_object(), old.involved_object());
    errors.immutable(event.last_timestamp(), old.last_timestamp());
    errors.immutable(event.message(), old.message());
    errors.immutable(event.reason(), old.reason());
    errors.immutable(event.related(), old.related());
    errors.immutable(event.reporting_instance(), old.reporting_instance());
    errors.immutable(event.source(), old.source());
    errors.immutable(event.r#type(), old.r#type());
    if !event.reporting_component().same_as(&old.reporting_component()) {
        errors.changed(at("reportingController"));
    }
}

fn either<'a>(first: Text<'a>, second: Text<'a>) -> &'a str {
    first.non_empty().unwrap_or(second.get())
}

fn component(event: Event<'_>) -> &str {
    either(event.source().component(), event.reporting_component())
}

fn source(event: Event<'_>) -> String {
    match either(event.source().host(), event.reporting_instance()) {
        "" => component(event).to_owned(),
        instance => format!("{}, {instance}", component(event)),
    }
}

fn subject(event: Event<'_>) -> String {
    let kind = event.involved_object().kind().get().to_lowercase();
    match event.involved_object().name().non_empty() {
        Some(name) => format!("{kind}/{name}"),
        None => kind,
    }
}

fn first_seen(event: Event<'_>, now: Timestamp) -> String {
    age(event.first_timestamp().if_set().unwrap_or(event.event_time()), now)
}

fn last_seen(event: Event<'_>, now: Timestamp) -> String {
    let last =
        event.series().if_set().map(|series| series.last_observed_time()).or(event.last_timestamp().if_set());
    last.map_or_else(|| first_seen(event, now), |time| age(time, now))
}

fn occurrences(event: Event<'_>) -> i64 {
    event.series().if_set().map_or(event.count().option().unwrap_or(1), |series| series.count().get())
}
