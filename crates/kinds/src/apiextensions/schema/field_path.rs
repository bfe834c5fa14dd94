//! Paths into a schema, as a rule's `fieldPath` and a selectable field give them: `.spec['a.b'].name`.

use keelson_object::FieldPath;

use super::Node;

impl Node {
    /// The path as errors spell it, and the schema that it leads to.
    pub(crate) fn follow(&self, mut path: &str) -> Result<(FieldPath, &Node), &'static str> {
        let (mut spelled, mut node) = (FieldPath::default(), self);
        while !path.is_empty() {
            let name;
            (name, path) = first_name(path)?;
            (spelled, node) = match (node.property(&name), node.values()) {
                (Some(property), _) => (spelled.child(&name), property),
                (None, Some(values)) => (spelled.key(&name), values),
                (None, None) => return Err("does not refer to a valid field"),
            };
        }
        Ok((spelled, node))
    }
}

/// The first name of a path, and what follows it.
fn first_name(path: &str) -> Result<(String, &str), &'static str> {
    if let Some(rest) = path.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
        return if name.is_empty() { Err("expected a name after '.'") } else { Ok((name.to_owned(), rest)) };
    }
    let mut letters = path.strip_prefix("['").ok_or("expected .name or ['name']")?.chars();
    let mut name = String::new();
    loop {
        name.push(match letters.next().ok_or("a quoted name is not closed")? {
            '\'' => {
                return Ok((name, letters.as_str().strip_prefix(']').ok_or("expected ']' after a name")?));
            }
            '\\' => letters.next().and_then(unescape).ok_or("a quoted name has an unknown escape")?,
            letter => letter,
        });
    }
}

fn unescape(letter: char) -> Option<char> {
    "abfnrtv'\\".chars().zip("\x07\x08\x0c\n\r\t\x0b'\\".chars()).find(|it| it.0 == letter).map(|it| it.1)
}
