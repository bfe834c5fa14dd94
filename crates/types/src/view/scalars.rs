//! Views of the leaves. `get` gives the value or its zero; `option` tells unset from zero.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use keelson_object::{Quantity, Value};

use super::view;

view! { Text }
view! { Int }
view! { Float }
view! { Flag }
view! { IntOrText }
view! { Time }
view! {
    /// A quantity, such as `500m` or `1Gi`.
    Amount
}
view! {
    /// Bytes, which the tree holds in base64.
    Binary
}

impl<'a> Text<'a> {
    #[inline]
    pub fn option(self) -> Option<&'a str> {
        self.value?.as_str()
    }

    #[inline]
    pub fn get(self) -> &'a str {
        self.option().unwrap_or_default()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.get().is_empty()
    }

    pub fn non_empty(self) -> Option<&'a str> {
        self.option().filter(|text| !text.is_empty())
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.get() == *other
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get())
    }
}

impl Int<'_> {
    #[inline]
    pub fn option(self) -> Option<i64> {
        self.value?.as_int()
    }

    #[inline]
    pub fn get(self) -> i64 {
        self.option().unwrap_or_default()
    }
}

impl Float<'_> {
    pub fn option(self) -> Option<f64> {
        match *self.value? {
            Value::Int(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        }
    }
}

impl Flag<'_> {
    #[inline]
    pub fn option(self) -> Option<bool> {
        self.value?.as_bool()
    }

    #[inline]
    pub fn get(self) -> bool {
        self.option().unwrap_or_default()
    }
}

impl<'a> IntOrText<'a> {
    pub fn as_int(self) -> Option<i64> {
        self.value?.as_int()
    }

    pub fn as_text(self) -> Option<&'a str> {
        self.value?.as_str()
    }
}

impl<'a> Amount<'a> {
    pub fn option(self) -> Option<Quantity> {
        Quantity::parse(self.value?.as_str()?).ok()
    }

    pub fn get(self) -> Quantity {
        self.option().unwrap_or_else(|| Quantity::from(0))
    }

    pub fn text(self) -> &'a str {
        self.value.and_then(Value::as_str).unwrap_or_default()
    }
}

impl Time<'_> {
    pub fn option(self) -> Option<Timestamp> {
        self.value?.as_str()?.parse().ok()
    }
}

impl<'a> Binary<'a> {
    pub fn decode(self) -> Vec<u8> {
        BASE64_STANDARD.decode(self.encoded()).unwrap_or_default()
    }

    /// The number of bytes, found without decoding them.
    pub fn len(self) -> usize {
        self.encoded().trim_end_matches('=').len() * 3 / 4
    }

    pub fn is_empty(self) -> bool {
        self.encoded().is_empty()
    }

    fn encoded(self) -> &'a str {
        self.value.and_then(Value::as_str).unwrap_or_default()
    }
}
