//! Where a strategic merge patch leaves the items of a merged list.

use std::collections::BTreeMap;

use crate::value::Ordered;
use crate::{Status, Value};

/// What tells a list's items apart: one of their members or, without a name, the item itself.
#[derive(Clone, Copy)]
pub(super) struct MergeKey(pub(super) Option<&'static str>);

/// The first position of each key in a list.
pub(super) type Positions<'a> = BTreeMap<Ordered<&'a Value>, usize>;

impl MergeKey {
    pub(super) fn of(self, item: &Value) -> Result<Ordered<&Value>, Status> {
        let key = match (self.0, item) {
            (Some(name), _) => {
                item.get(name).ok_or_else(|| format!("a list item lacks its merge key {name:?}"))
            }
            (None, Value::Map(_)) => Err("a list of objects without a merge key can only be replaced".into()),
            (None, _) => Ok(item),
        };
        key.map(Ordered).map_err(Status::bad_request)
    }

    pub(super) fn positions<'a>(
        self,
        items: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Positions<'a>, Status> {
        let mut positions = Positions::new();
        for (position, item) in items.into_iter().enumerate() {
            positions.entry(self.of(item)?).or_insert(position);
        }
        Ok(positions)
    }

    /// Puts the items that the patch names in its order. Each of the others stays ahead of the first named
    /// item that it used to precede, and so falls behind new items that the patch puts before that one.
    pub(super) fn arrange(
        self,
        items: &[Value],
        wanted: &Positions,
        before: &Positions,
    ) -> Result<Value, Status> {
        let (mut named, mut others) = (Vec::new(), Vec::new());
        for item in items {
            let key = self.of(item)?;
            let was = before.get(&key).copied();
            match wanted.get(&key) {
                Some(position) => named.push((*position, was, item)),
                None => others.push((was.unwrap_or(usize::MAX), item)),
            }
        }
        named.sort_by_key(|(position, ..)| *position);
        others.sort_by_key(|(was, _)| *was);

        let mut others = others.into_iter().peekable();
        let mut arranged = crate::List::with_capacity(items.len());
        for (_, was, item) in named {
            while let Some((_, other)) = others.next_if(|(other_was, _)| Some(*other_was) < was) {
                arranged.push(other.clone());
            }
            arranged.push(item.clone());
        }
        arranged.extend(others.map(|(_, other)| other.clone()));
        Ok(arranged.into())
    }
}
