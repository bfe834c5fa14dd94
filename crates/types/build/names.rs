//! Rust's names for the API's.

use crate::table::Id;

const KEYWORDS: &[&str] = &["continue", "enum", "match", "ref", "type"];

/// Words whose capitals do not start another word.
const WHOLE_WORDS: &[(&str, &str)] = &[("APIV3", "ApiV3"), ("IPv", "Ipv"), ("QoS", "Qos")];

pub(crate) fn method(field: &str) -> String {
    let name = snake_case(field);
    if KEYWORDS.contains(&name.as_str()) { format!("r#{name}") } else { name }
}

/// The name of a type's static schema.
pub(crate) fn constant(type_name: &str) -> String {
    snake_case(type_name).to_uppercase()
}

/// The path to `name` in the module of a type.
pub(crate) fn beside(id: Id, name: &str) -> String {
    format!("crate::{}::{name}", id.package.replace('/', "::"))
}

fn snake_case(name: &str) -> String {
    let name = name.trim_start_matches('$').replace('-', "_");
    let name = WHOLE_WORDS.iter().fold(name, |name, (word, plain)| name.replace(word, plain));
    let mut snake = String::new();
    for (index, letter) in name.char_indices() {
        if letter.is_uppercase() && index > 0 {
            let after_capital = name[..index].ends_with(char::is_uppercase);
            let rest = &name[index + 1..];
            let tail = rest.split(|next: char| !next.is_lowercase()).next().unwrap_or_default();
            // An acronym's last capital starts the next word, unless all that follows is a plural's s.
            if !after_capital || !matches!(tail, "" | "s") {
                snake.push('_');
            }
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
