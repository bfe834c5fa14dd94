//! Media types, and the choice among those in an `Accept` header.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Json,
    Yaml,
    Protobuf,
}

impl Format {
    /// In the order in which a wildcard picks them.
    pub(crate) const ALL: &[Self] = &[Self::Json, Self::Yaml, Self::Protobuf];

    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Yaml => "application/yaml",
            Self::Protobuf => "application/vnd.kubernetes.protobuf",
        }
    }

    pub(crate) fn list<'a>(formats: impl IntoIterator<Item = &'a Self>) -> String {
        formats.into_iter().map(|format| format.media_type()).collect::<Vec<_>>().join(", ")
    }
}

/// A media type, or a range such as `*/*`, with its parameters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clause<'a> {
    pub(crate) media_type: &'a str,
    parameters: &'a str,
}

impl<'a> Clause<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let (media_type, parameters) = text.split_once(';').unwrap_or((text, ""));
        Self { media_type: media_type.trim_ascii(), parameters }
    }

    pub(crate) fn param(&self, key: &str) -> Option<&'a str> {
        if self.parameters.is_empty() {
            return None;
        }
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.trim_ascii() == key).map(|(_, value)| value.trim_ascii())
    }

    pub(crate) fn matches(&self, media_type: &str) -> bool {
        match self.media_type.strip_suffix('*') {
            Some("" | "*/") => true,
            Some(family) => family.ends_with('/') && media_type.starts_with(family),
            None => self.media_type == media_type,
        }
    }

    fn weight(&self) -> f32 {
        self.param("q").map_or(1.0, |weight| weight.parse().unwrap_or(0.0))
    }

    fn wildcards(&self) -> usize {
        self.media_type.bytes().filter(|byte| *byte == b'*').count()
    }
}

pub(crate) type Clauses<'a> = SmallVec<[Clause<'a>; 4]>;

/// The clauses of an `Accept` header, the most wanted first. An empty header accepts anything.
pub(crate) fn by_preference(header: &str) -> Clauses<'_> {
    const MAX_CLAUSES: usize = 64;
    let header = if header.is_empty() { "*/*" } else { header };
    let mut clauses: Clauses<'_> = header.split(',').take(MAX_CLAUSES).map(Clause::parse).collect();
    clauses.sort_by(|a, b| b.weight().total_cmp(&a.weight()).then(a.wildcards().cmp(&b.wildcards())));
    clauses
}

/// What an object is shown as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Whole,
    Table,
    Metadata,
    MetadataList,
}

/// How a client wants its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wanted {
    pub(crate) format: Format,
    pub(crate) shape: Shape,
    /// The `apiVersion` of a table or of partial metadata.
    pub(crate) meta_version: &'static str,
    pub(crate) pretty: bool,
}

pub(crate) const META_V1: &str = "meta.k8s.io/v1";

impl Wanted {
    pub(crate) const JSON: Self =
        Self { format: Format::Json, shape: Shape::Whole, meta_version: META_V1, pretty: false };

    /// The client's first choice among those that the server can write and `is_offered` allows.
    pub(crate) fn negotiate(accept: &str, is_offered: impl Fn(Self) -> bool) -> Option<Self> {
        by_preference(accept).iter().find_map(|clause| {
            let mut formats = Format::ALL.iter().filter(|format| clause.matches(format.media_type()));
            formats.find_map(|format| Self::from_clause(clause, *format).filter(|wanted| is_offered(*wanted)))
        })
    }

    fn from_clause(clause: &Clause<'_>, format: Format) -> Option<Self> {
        let (shape, meta_version) = match (clause.param("as"), clause.param("g"), clause.param("v")) {
            (None, None, None) => (Shape::Whole, META_V1),
            (Some(kind), Some("meta.k8s.io"), Some(version)) => {
                let shape = match kind {
                    "Table" if format != Format::Protobuf => Shape::Table,
                    "PartialObjectMetadata" => Shape::Metadata,
                    "PartialObjectMetadataList" => Shape::MetadataList,
                    _ => return None,
                };
                match version {
                    "v1" => (shape, META_V1),
                    // That list's protobuf differs from every other's, and no client asks for it.
                    "v1beta1" if (shape, format) == (Shape::MetadataList, Format::Protobuf) => return None,
                    "v1beta1" => (shape, "meta.k8s.io/v1beta1"),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let can_stream = match clause.param("stream") {
            None | Some("") => true,
            Some(stream) => stream == "watch" && format != Format::Yaml,
        };
        can_stream.then(|| Self { format, shape, meta_version, pretty: clause.param("pretty") == Some("1") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(accept: &str, expected: Option<(Format, Shape)>) {
        assert_eq!(Wanted::negotiate(accept, |_| true).map(|wanted| (wanted.format, wanted.shape)), expected);
    }

    #[test]
    fn the_heaviest_and_most_specific_clause_wins() {
        check("", Some((Format::Json, Shape::Whole)));
        check("text/html, application/*", Some((Format::Json, Shape::Whole)));
        check("*/*, application/vnd.kubernetes.protobuf", Some((Format::Protobuf, Shape::Whole)));
        check("application/json;q=0.5, application/yaml", Some((Format::Yaml, Shape::Whole)));
        check("text/html, text/*", None);
    }

    #[test]
    fn a_shape_that_cannot_be_made_falls_to_the_next_clause() {
        let table = "as=Table; g=meta.k8s.io; v=v1";
        check(
            &format!("application/vnd.kubernetes.protobuf;{table}, application/json;{table}"),
            Some((Format::Json, Shape::Table)),
        );
        check(
            "application/json;as=Table;g=meta.k8s.io;v=v9,application/yaml",
            Some((Format::Yaml, Shape::Whole)),
        );
        check("application/json;as=Table", None);
        check("application/yaml;stream=watch", None);
    }
}
