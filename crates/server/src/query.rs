//! The parameters in a URL's query.

use std::borrow::Cow;

#[derive(Default)]
pub(crate) struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Query<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).collect())
    }

    /// The first value: that is the one that counts where a parameter is not a list.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.pairs().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

impl keelson_registry::Query for Query<'_> {
    fn all(&self, key: &str) -> Vec<&str> {
        self.pairs().filter(|(name, _)| *name == key).map(|(_, value)| value).collect()
    }

    fn get(&self, key: &str) -> Option<&str> {
        Query::get(self, key)
    }
}
