//! `$ns`, and `${NAME.PATH}` for a part of a saved answer.

use anyhow::{Context, Result, ensure};
use keelson_object::{Map, Value};

use crate::{case, change};

pub(crate) struct Variables {
    pub(crate) namespace: String,
    pub(crate) saved: Value,
}

impl Variables {
    pub(crate) fn expand(&self, value: &Value) -> Result<Value> {
        match value {
            Value::List(items) => items.iter().map(|item| self.expand(item)).collect(),
            Value::Map(map) => {
                let entry =
                    |(key, value)| Ok((case::text(&self.expand(&Value::from(key))?), self.expand(value)?));
                Ok(map.iter().map(entry).collect::<Result<Map>>()?.into())
            }
            _ => value.as_str().map_or_else(|| Ok(value.clone()), |text| self.expand_text(text)),
        }
    }

    /// A string that is one variable and nothing else takes that variable's type.
    fn expand_text(&self, text: &str) -> Result<Value> {
        let text = text.replace("$ns", &self.namespace);
        let (mut expanded, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) = after.split_once('}').context("${ is not closed")?;
            let value = self.look_up(name)?;
            if name.len() + "${}".len() == text.len() {
                return Ok(value);
            }
            expanded.extend([before, &case::text(&value)]);
            rest = after;
        }
        Ok((expanded + rest).into())
    }

    /// `${64*a}` is a long string.
    fn look_up(&self, name: &str) -> Result<Value> {
        if let Some((count, text)) = name.split_once('*')
            && let Ok(count) = count.parse()
        {
            return Ok(text.repeat(count).into());
        }
        let value = change::pick(&self.saved, name);
        ensure!(!value.is_null(), "no saved answer has {name}");
        Ok(value)
    }
}
