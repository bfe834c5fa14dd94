//! The keywords that a schema can have.

macro_rules! keywords {
    ($($name:ident $spelling:literal),+ $(,)?) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Keyword {
            $($name),+
        }

        impl Keyword {
            pub(crate) fn parse(spelling: &str) -> Option<Self> {
                match spelling {
                    $($spelling => Some(Self::$name),)+
                    _ => None,
                }
            }

            pub(crate) fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $spelling),+
                }
            }
        }
    };
}

keywords! {
    Type "type", Nullable "nullable", Default "default",
    Description "description", Title "title", Example "example", ExternalDocs "externalDocs",
    Properties "properties", AdditionalProperties "additionalProperties", Items "items", Required "required",
    Format "format", Enum "enum", Pattern "pattern", MultipleOf "multipleOf", UniqueItems "uniqueItems",
    Minimum "minimum", ExclusiveMinimum "exclusiveMinimum", Maximum "maximum", ExclusiveMaximum "exclusiveMaximum",
    MinLength "minLength", MaxLength "maxLength", MinItems "minItems", MaxItems "maxItems",
    MinProperties "minProperties", MaxProperties "maxProperties",
    AllOf "allOf", AnyOf "anyOf", OneOf "oneOf", Not "not",
    PreserveUnknownFields "x-kubernetes-preserve-unknown-fields", EmbeddedResource "x-kubernetes-embedded-resource",
    IntOrString "x-kubernetes-int-or-string", ListType "x-kubernetes-list-type",
    ListMapKeys "x-kubernetes-list-map-keys", MapType "x-kubernetes-map-type", Validations "x-kubernetes-validations",
    Id "id", Dialect "$schema", Ref "$ref", PatternProperties "patternProperties", Dependencies "dependencies",
    AdditionalItems "additionalItems", Definitions "definitions",
}

/// A set of keywords.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Keywords(u64);

impl Keywords {
    pub(crate) const fn of(mut keywords: &[Keyword]) -> Self {
        let mut set = Self(0);
        while let [first, rest @ ..] = keywords {
            set = set.with(*first);
            keywords = rest;
        }
        set
    }

    pub(crate) const fn with(self, keyword: Keyword) -> Self {
        Self(self.0 | 1 << keyword as u32)
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn contains(self, keyword: Keyword) -> bool {
        self.with(keyword) == self
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn is_within(self, other: Self) -> bool {
        self.union(other) == other
    }
}
