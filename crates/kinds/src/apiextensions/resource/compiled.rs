//! A schema that is compiled once for all the versions and revisions of definitions that have it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use keelson_object::{Schema, Value, json, value};
use parking_lot::Mutex;

use crate::apiextensions::schema::{Node, without_prose};

/// The schemas in use, by their text.
static IN_USE: Mutex<BTreeMap<Arc<str>, Weak<Compiled>>> = Mutex::new(BTreeMap::new());

pub(super) struct Compiled {
    text: Arc<str>,
    pub(super) root: Node,
    pub(super) layout: Arc<Schema>,
}

impl Compiled {
    pub(super) fn of(schema: Option<&Value>) -> Arc<Self> {
        let schema = schema.map_or_else(|| value!({}), without_prose);
        let text: Arc<str> = json::to_string(&schema).into();
        let known = IN_USE.lock().get(&text).and_then(Weak::upgrade);
        known.unwrap_or_else(|| {
            let root = Node::read(&schema);
            let compiled = Arc::new(Self { text: text.clone(), layout: root.layout().into(), root });
            IN_USE.lock().insert(text, Arc::downgrade(&compiled));
            compiled
        })
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        let mut in_use = IN_USE.lock();
        // An equal schema may have taken the place since the last reference went.
        if in_use.get(&self.text).is_some_and(|known| known.strong_count() == 0) {
            in_use.remove(&self.text);
        }
    }
}
