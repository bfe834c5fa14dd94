//! Reads the table, whose format `table/README.md` describes.

use crate::Result;

pub(crate) struct Table<'a> {
    pub(crate) packages: Vec<Package<'a>>,
}

pub(crate) struct Package<'a> {
    /// Such as `core/v1`.
    name: &'a str,
    pub(crate) directory: &'a str,
    pub(crate) version: &'a str,
    pub(crate) api_version: &'a str,
    pub(crate) types: Vec<Item<'a>>,
}

/// A named type.
pub(crate) struct Item<'a> {
    pub(crate) id: Id<'a>,
    pub(crate) openapi_name: String,
    pub(crate) shape: Shape<'a>,
    pub(crate) words: Words<'a>,
    pub(crate) lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Id<'a> {
    pub(crate) package: &'a str,
    pub(crate) name: &'a str,
}

pub(crate) enum Shape<'a> {
    Struct { is_kind: bool },
    Either,
    Raw,
    Wrapper(Type<'a>),
    Enum(Vec<&'a str>),
}

/// A field, or with an empty name an embedded struct.
#[derive(Clone)]
pub(crate) struct Line<'a> {
    pub(crate) name: &'a str,
    pub(crate) content: Type<'a>,
    pub(crate) nullable: bool,
    pub(crate) number: Option<u32>,
    pub(crate) words: Words<'a>,
}

#[derive(Clone)]
pub(crate) enum Type<'a> {
    Primitive(&'static Primitive),
    List(Box<Self>),
    Map(Box<Self>),
    Named(Id<'a>),
}

pub(crate) struct Primitive {
    pub(crate) word: &'static str,
    /// Its variant of `Schema`.
    pub(crate) schema: &'static str,
    pub(crate) view: &'static str,
    /// The zero value as JSON, where OpenAPI declares it as a default.
    zero: Option<&'static str>,
}

const STRING: Primitive = Primitive { word: "string", schema: "String", view: "Text", zero: Some("\"\"") };

static PRIMITIVES: &[Primitive] = &[
    STRING,
    Primitive { word: "bool", schema: "Bool", view: "Flag", zero: Some("false") },
    Primitive { word: "int32", schema: "Int32", view: "Int", zero: Some("0") },
    Primitive { word: "int64", schema: "Int64", view: "Int", zero: Some("0") },
    Primitive { word: "float", schema: "Float", view: "Float", zero: Some("0") },
    Primitive { word: "bytes", schema: "Bytes", view: "Binary", zero: None },
    Primitive { word: "quantity", schema: "Quantity", view: "Amount", zero: None },
    Primitive { word: "intOrString", schema: "IntOrString", view: "IntOrText", zero: None },
    Primitive { word: "time", schema: "Time", view: "Time", zero: None },
    Primitive { word: "microTime", schema: "MicroTime", view: "Time", zero: None },
    Primitive { word: "raw", schema: "Raw", view: "Json", zero: None },
    Primitive { word: "any", schema: "Any", view: "Json", zero: None },
];

/// The flags and `key=value` pairs that end a line.
#[derive(Clone, Default)]
pub(crate) struct Words<'a>(Vec<&'a str>);

impl<'a> Table<'a> {
    /// Keeps what the current release has.
    pub(crate) fn parse(files: &'a [String]) -> Result<Self> {
        Ok(Self { packages: files.iter().map(|text| Package::parse(text)).collect::<Result<_>>()? })
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = &Item<'a>> {
        self.packages.iter().flat_map(|package| &package.types)
    }

    pub(crate) fn item(&self, id: Id) -> Result<&Item<'a>> {
        let package = self.packages.iter().find(|package| package.name == id.package);
        let item = package.and_then(|package| package.types.iter().find(|item| item.id.name == id.name));
        Ok(item.ok_or_else(|| format!("the table lacks {}.{}", id.package, id.name))?)
    }

    /// The fields that JSON shows, sorted by name.
    pub(crate) fn fields(&self, item: &Item<'a>) -> Result<Vec<Line<'a>>> {
        let mut fields = self.fields_as_declared(item)?;
        fields.sort_by_key(|field| field.name);
        Ok(fields)
    }

    fn fields_as_declared(&self, item: &Item<'a>) -> Result<Vec<Line<'a>>> {
        let mut fields = Vec::new();
        for line in &item.lines {
            match line.embedded() {
                Some(id) => fields.extend(self.fields_as_declared(self.item(id)?)?),
                None => fields.push(line.clone()),
            }
        }
        Ok(fields)
    }

    pub(crate) fn field_names(&self) -> Vec<&'a str> {
        let mut names: Vec<_> = self.items().flat_map(|item| &item.lines).map(|line| line.name).collect();
        names.retain(|name| !name.is_empty());
        names.sort_unstable();
        names.dedup();
        names
    }

    /// A scalar's zero value, as JSON.
    pub(crate) fn zero(&self, content: &Type) -> Result<Option<&'static str>> {
        Ok(match content {
            Type::Primitive(primitive) => primitive.zero,
            Type::Named(id) if matches!(self.item(*id)?.shape, Shape::Enum(_)) => STRING.zero,
            _ => None,
        })
    }

    /// The default that OpenAPI declares for a scalar field, as JSON.
    pub(crate) fn default(&self, field: &Line<'a>) -> Result<Option<&'a str>> {
        let always_written = !field.nullable && field.omit() == "Never";
        Ok(field.words.get("default").or(self.zero(&field.content)?.filter(|_| always_written)))
    }
}

impl<'a> Package<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
        let header = Words(lines.next().unwrap_or_default().split(' ').collect());
        let (&["package", name, ..], Some(api_version), Some(prefix)) =
            (header.0.as_slice(), header.get("apiVersion"), header.get("openapi"))
        else {
            return Err("a file of the table lacks its package line".into());
        };
        let (directory, version) = name.split_once('/').ok_or("a package lacks its version")?;

        let mut types = Vec::new();
        while let Some(head) = lines.next() {
            let mut item = Item::parse(head, name, prefix)?;
            while let Some(line) = lines.next_if(|line| line.starts_with(' ')) {
                item.lines.push(Line::parse(line, name)?);
            }
            item.lines.retain(|line| line.words.is_current());
            if item.words.is_current() {
                types.push(item);
            }
        }
        Ok(Self { name, directory, version, api_version, types })
    }
}

impl<'a> Item<'a> {
    fn parse(head: &'a str, package: &'a str, openapi_prefix: &str) -> Result<Self> {
        let words: Vec<_> = head.split(' ').collect();
        let (name, shape) = match *words.as_slice() {
            [keyword @ ("kind" | "struct"), name, ..] => (name, Shape::Struct { is_kind: keyword == "kind" }),
            ["either", name, ..] => (name, Shape::Either),
            ["raw", name, ..] => (name, Shape::Raw),
            ["wrapper", name, list, ..] => (name, Shape::Wrapper(Type::parse(list, package))),
            ["enum", name, ..] => (name, Shape::Enum(head.split('"').skip(1).step_by(2).collect())),
            _ => return Err(format!("cannot read `{head}`").into()),
        };
        let mut item = Self {
            id: Id { package, name },
            openapi_name: format!("{openapi_prefix}.{name}"),
            shape,
            words: Words(words),
            lines: Vec::new(),
        };
        item.words.0.drain(..2);
        if item.is_kind() {
            item.lines.push(Line::parse("apiVersion string - omitempty", package)?);
            item.lines.push(Line::parse("kind string - omitempty", package)?);
        }
        Ok(item)
    }

    pub(crate) fn is_kind(&self) -> bool {
        matches!(self.shape, Shape::Struct { is_kind: true })
    }

    /// Whether this is a kind such as `PodList`.
    pub(crate) fn is_list(&self) -> bool {
        self.is_kind() && self.lines.iter().any(|line| line.name == "items")
    }
}

impl<'a> Line<'a> {
    fn parse(text: &'a str, package: &'a str) -> Result<Self> {
        let mut words = text.split_whitespace();
        let mut next = || words.next().ok_or_else(|| format!("`{text}` is cut short"));
        let first = next()?;
        let (name, content) = match first.strip_prefix("...") {
            Some(embedded) => ("", embedded),
            None => (first, next()?),
        };
        Ok(Self {
            name,
            content: Type::parse(content, package),
            nullable: content.starts_with('*'),
            number: next()?.parse().ok(),
            words: Words(words.collect()),
        })
    }

    pub(crate) fn embedded(&self) -> Option<Id<'a>> {
        if let (Type::Named(id), "") = (&self.content, self.name) { Some(*id) } else { None }
    }

    /// Its variant of `Omit`.
    pub(crate) fn omit(&self) -> &'static str {
        match (self.words.has("omitzero"), self.words.has("omitempty")) {
            (true, _) => "Zero",
            (_, true) => "Empty",
            _ => "Never",
        }
    }
}

impl<'a> Type<'a> {
    fn parse(text: &'a str, package: &'a str) -> Self {
        let text = text.trim_start_matches('*');
        if let Some(items) = text.strip_prefix("[]") {
            Self::List(Box::new(Self::parse(items, package)))
        } else if let Some(values) = text.strip_prefix("{}") {
            Self::Map(Box::new(Self::parse(values, package)))
        } else if let Some(primitive) = PRIMITIVES.iter().find(|primitive| primitive.word == text) {
            Self::Primitive(primitive)
        } else {
            let (package, name) = text.split_once('.').unwrap_or((package, text));
            Self::Named(Id { package, name })
        }
    }
}

impl<'a> Words<'a> {
    pub(crate) fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    /// Whether the newest release has it.
    fn is_current(&self) -> bool {
        self.get("until").is_none()
    }
}
