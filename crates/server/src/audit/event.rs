//! One audit event, as JSON or as a line of the legacy format.

use std::io::Write;

use jiff::Timestamp;
use keelson_object::{Str, Value, json};
use keelson_registry::UserInfo;

use super::AuditFormat;
use super::policy::Stage;
use super::trail::{Found, Trail};
use crate::record::{Record, clipped};

const MAX_AGENT_BYTES: usize = 1024;
/// What [`Cut::Texts`] leaves of the source addresses.
const FEW_SOURCES: usize = 16;

/// How much of an event is left out, to make it fit.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Nothing,
    Objects,
    /// The objects, and the end of each long text. Or a long URL or header would be a way past the audit.
    Texts,
}

impl Cut {
    fn shorten(self, text: &str) -> &str {
        if self == Self::Texts { clipped(text) } else { text }
    }
}

pub(super) struct Event<'a> {
    pub(super) record: &'a Record,
    pub(super) trail: &'a Trail,
    pub(super) found: &'a Found,
    pub(super) stage: Stage,
    pub(super) time: Timestamp,
}

impl Event<'_> {
    /// As much of it as fits in `limit`. `None` if not even the least does.
    pub(super) fn within(&self, limit: usize, format: AuditFormat) -> Option<Vec<u8>> {
        let mut lines = [Cut::Nothing, Cut::Objects, Cut::Texts].into_iter().map(|cut| match format {
            AuditFormat::Json => self.json(cut),
            AuditFormat::Legacy => self.legacy(cut),
        });
        lines.find(|line| line.len() <= limit)
    }

    /// One line, with its end. The fields are in stock's order, on which people's `grep` patterns depend.
    fn json(&self, cut: Cut) -> Vec<u8> {
        let is_truncated = cut != Cut::Nothing;
        let Self { record, trail, found, .. } = *self;
        let objects = [("requestObject", &found.request), ("responseObject", &found.response)];
        let objects = objects
            .into_iter()
            .filter_map(|(key, object)| Some((key, object.as_ref().filter(|_| !is_truncated)?)));
        let mut line =
            Vec::with_capacity(1024 + objects.clone().map(|(_, object)| object.len()).sum::<usize>());
        write_object(&mut line, cut, |event| {
            event.text("kind", "Event");
            event.text("apiVersion", "audit.k8s.io/v1");
            event.text("level", trail.treatment.level.name());
            event.text("auditID", &String::from_utf8_lossy(record.id.as_bytes()));
            event.text("stage", self.stage.name());
            event.text("requestURI", self.uri());
            event.text("verb", &trail.verb);
            event.object("user", |members| record.user.iter().for_each(|user| members.user(user)));
            if let Some(user) = &record.impersonated {
                event.object("impersonatedUser", |members| members.user(user));
            }
            // The last is the one that no client made up.
            let skipped = if cut == Cut::Texts { trail.sources.len().saturating_sub(FEW_SOURCES) } else { 0 };
            _ = serde_json::to_writer(event.key("sourceIPs"), &trail.sources[skipped..]);
            event.optional("userAgent", &self.agent());
            if let Some(subject) = &record.subject {
                event.object("objectRef", |reference| {
                    reference.optional("resource", &subject.resource);
                    reference.optional("namespace", &found.namespace);
                    reference.optional("name", &found.name);
                    reference.optional("uid", &found.uid);
                    reference.optional("apiGroup", &subject.group);
                    reference.optional("apiVersion", &subject.version);
                    reference.optional("resourceVersion", &found.resource_version);
                    reference.optional("subresource", &subject.subresource);
                });
            }
            if let Some(code) = self.code() {
                event.object("responseStatus", |status| {
                    status.key("metadata").extend(b"{}");
                    for field in ["status", "message", "reason", "details"] {
                        let Some(part) = found.status.as_ref().and_then(|whole| whole.get(field)) else {
                            continue;
                        };
                        match part.as_str() {
                            _ if cut != Cut::Texts => json::encode(part, status.key(field)),
                            Some(text) => status.text(field, text),
                            None => {}
                        }
                    }
                    _ = write!(status.key("code"), "{code}");
                });
            }
            objects.for_each(|(key, object)| event.key(key).extend(object));
            _ = write!(event.key("requestReceivedTimestamp"), "\"{:.6}\"", trail.received);
            _ = write!(event.key("stageTimestamp"), "\"{:.6}\"", self.time);
            if is_truncated || !found.annotations.is_empty() {
                event.object("annotations", |annotations| {
                    if is_truncated {
                        annotations.text("audit.k8s.io/truncated", "true");
                    }
                    found.annotations.iter().for_each(|(key, text)| annotations.text(key, text));
                });
            }
        });
        line.push(b'\n');
        line
    }

    fn legacy(&self, cut: Cut) -> Vec<u8> {
        let Self { record, trail, found, .. } = *self;
        let groups =
            |user: &UserInfo| Vec::from_iter(user.groups.iter().map(|group| format!("{group:?}"))).join(",");
        let (user, assumed) = (record.user.as_deref(), record.impersonated.as_deref());
        let fields = [
            ("id", String::from_utf8_lossy(record.id.as_bytes()).into_owned(), ""),
            ("stage", self.stage.name().into(), ""),
            ("ip", trail.sources.first().map(ToString::to_string).unwrap_or_default(), "<unknown>"),
            ("method", trail.verb.to_string(), ""),
            ("user", user.map(|user| user.name.to_string()).unwrap_or_default(), "<none>"),
            ("groups", user.map(groups).unwrap_or_default(), "<none>"),
            ("as", assumed.map(|user| user.name.to_string()).unwrap_or_default(), "<self>"),
            ("asgroups", assumed.map(groups).unwrap_or_default(), "<lookup>"),
            ("user-agent", self.agent(), ""),
            ("namespace", found.namespace.to_string(), "<none>"),
            ("uri", self.uri().into(), ""),
            ("response", self.code().map(|code| code.to_string()).unwrap_or_default(), "<deferred>"),
        ];
        let mut line = format!("{} AUDIT:", trail.received).into_bytes();
        for (name, text, absent) in &fields {
            _ = write!(line, " {name}=");
            write_text(&mut line, if text.is_empty() { absent } else { cut.shorten(text) });
        }
        line.push(b'\n');
        line
    }

    fn uri(&self) -> &str {
        self.record.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    fn agent(&self) -> String {
        let agent = self.record.agent.as_ref().map_or(&[][..], |agent| agent.as_bytes());
        match agent.split_at_checked(MAX_AGENT_BYTES) {
            Some((start, [_, ..])) => format!("{}...TRUNCATED", String::from_utf8_lossy(start)),
            _ => String::from_utf8_lossy(agent).into_owned(),
        }
    }

    /// That of the answer, or the one that stands in for an answer that was never given.
    fn code(&self) -> Option<i64> {
        let stand_in =
            self.found.status.as_ref().and_then(|status| status.get("code")).and_then(Value::as_int);
        stand_in.or(self.record.code.map(|code| code.as_u16().into()))
    }
}

struct Members<'a> {
    out: &'a mut Vec<u8>,
    cut: Cut,
    is_empty: bool,
}

fn write_object(out: &mut Vec<u8>, cut: Cut, fill: impl FnOnce(&mut Members<'_>)) {
    out.push(b'{');
    fill(&mut Members { out, cut, is_empty: true });
    out.push(b'}');
}

fn write_text(out: &mut Vec<u8>, text: &str) {
    _ = serde_json::to_writer(out, text);
}

impl Members<'_> {
    /// The value is to be written next.
    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        write_text(self.out, key);
        self.out.push(b':');
        self.out
    }

    fn text(&mut self, key: &str, text: &str) {
        let text = self.cut.shorten(text);
        write_text(self.key(key), text);
    }

    fn object(&mut self, key: &str, fill: impl FnOnce(&mut Members<'_>)) {
        let cut = self.cut;
        write_object(self.key(key), cut, fill);
    }

    fn optional(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.text(key, text);
        }
    }

    fn texts(&mut self, key: &str, texts: &[Str]) {
        _ = serde_json::to_writer(self.key(key), &Vec::from_iter(texts.iter().map(Str::as_str)));
    }

    fn user(&mut self, user: &UserInfo) {
        self.optional("username", &user.name);
        self.optional("uid", &user.uid);
        if !user.groups.is_empty() {
            self.texts("groups", &user.groups);
        }
        if !user.extra.is_empty() {
            self.object("extra", |extra| user.extra.iter().for_each(|(key, texts)| extra.texts(key, texts)));
        }
    }
}
