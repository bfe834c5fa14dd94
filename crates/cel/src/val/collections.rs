//! Lists and maps: those that an object holds, and those that an expression builds.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use keelson_object::{self as object, Str, Value};

use super::{Key, Outcome, Val};
use crate::error::failure;
use crate::types::Kind;
use crate::{EvalError, ListType, Type, visits};

type Declared = Arc<(Type, ListType)>;
/// An entry: its key's identity, its key, and its value.
type Keyed = (Key, Val, Val);

#[derive(Clone, Debug)]
pub(crate) struct List {
    items: Items,
    declared: Option<Declared>,
}

#[derive(Clone, Debug)]
enum Items {
    Stored(object::List),
    Built(Arc<(Vec<Val>, Bulk)>),
}

#[derive(Clone, Debug)]
pub(crate) enum Map {
    Stored(object::Map, Kind),
    /// Sorted by key.
    Built(Arc<(Vec<Keyed>, Bulk)>),
}

/// About how much memory a value would take if it shared nothing, and how deep it is. Cost does not bound
/// either: joining two lists costs one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bulk {
    bytes: usize,
    depth: usize,
}

impl Bulk {
    const MAX_BYTES: usize = 64 << 20;
    const MAX_DEPTH: usize = 256;

    /// Counts one more member of a list or map.
    pub(crate) fn add(&mut self, member: &Val) -> Result<(), EvalError> {
        *self = self.with(member);
        if self.depth > Self::MAX_DEPTH {
            return Err(failure!("the expression builds a value more than {} levels deep", Self::MAX_DEPTH));
        }
        Self::allow(self.bytes)
    }

    /// Fails if a result of this many bytes is too large to build.
    pub(crate) fn allow(bytes: usize) -> Result<(), EvalError> {
        if bytes > Self::MAX_BYTES {
            return Err(failure!("the expression builds a value of more than {} MiB", Self::MAX_BYTES >> 20));
        }
        Ok(())
    }

    fn with(self, member: &Val) -> Self {
        let inner = match member {
            Val::Str(text) => Self { bytes: text.len(), depth: 0 },
            Val::Bytes(bytes) => Self { bytes: bytes.len(), depth: 0 },
            Val::List(List { items: Items::Built(built), .. }) => built.1,
            Val::Map(Map::Built(built)) => built.1,
            Val::Optional(Some(inner)) => Self::default().with(inner),
            _ => Self::default(),
        };
        let bytes = self.bytes.saturating_add(inner.bytes).saturating_add(size_of::<Val>());
        Self { bytes, depth: self.depth.max(inner.depth + 1) }
    }
}

impl List {
    pub(super) fn stored(items: &object::List, declared: Option<&Declared>) -> Self {
        Self { items: Items::Stored(items.clone()), declared: declared.cloned() }
    }

    pub(super) fn built(items: Vec<Val>, declared: Option<Declared>) -> Self {
        let bulk = items.iter().fold(Bulk::default(), Bulk::with);
        Self { items: Items::Built(Arc::new((items, bulk))), declared }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.items {
            Items::Stored(items) => items.len(),
            Items::Built(built) => built.0.len(),
        }
    }

    pub(crate) fn at(&self, place: usize) -> Outcome {
        let item = match (&self.items, &self.declared) {
            (Items::Stored(items), Some(declared)) => {
                items.get(place).map(|it| Val::read(it, &declared.0.kind))
            }
            (Items::Stored(items), None) => items.get(place).map(|it| Val::read(it, &Kind::Dyn)),
            (Items::Built(built), _) => built.0.get(place).cloned().map(Ok),
        };
        item.unwrap_or_else(|| Err(failure!("index out of bounds: {place}")))
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = Outcome> + ExactSizeIterator {
        (0..self.len()).map(|place| self.at(place))
    }

    pub(crate) fn contains(&self, wanted: &Val) -> Result<bool, EvalError> {
        for item in self.iter() {
            if item?.equals(wanted)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Order does not matter if this list, the left one, is a set or a map.
    pub(super) fn equals(&self, other: &List) -> Result<bool, EvalError> {
        if self.len() != other.len() {
            return Ok(false);
        }
        let places = self.places()?;
        for (place, theirs) in other.iter().enumerate() {
            let theirs = theirs?;
            let place = match &places {
                Some(places) => places.get(&self.identity(&theirs)).copied(),
                None => Some(place),
            };
            if !place.map_or(Ok(false), |place| self.at(place)?.equals(&theirs))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// If this list is a set or a map, an item of the other replaces its namesake here.
    pub(crate) fn concatenate(&self, other: &List) -> Outcome {
        Bulk::allow((self.len() + other.len()).saturating_mul(size_of::<Val>()))?;
        visits::count(self.len() + other.len())?;
        let mut items = self.iter().collect::<Result<Vec<_>, _>>()?;
        let mut places = self.places()?;
        for item in other.iter() {
            let item = item?;
            match places.as_mut().map(|places| places.entry(self.identity(&item))) {
                Some(Entry::Occupied(place)) => items[*place.get()] = item,
                Some(Entry::Vacant(place)) => {
                    place.insert(items.len());
                    items.push(item);
                }
                None => items.push(item),
            }
        }
        Ok(Val::List(Self::built(items, self.declared.clone())))
    }

    /// Where each item is, by its identity, if items have one.
    fn places(&self) -> Result<Option<BTreeMap<Key, usize>>, EvalError> {
        if self.declared.as_ref().is_none_or(|declared| matches!(declared.1, ListType::Atomic)) {
            return Ok(None);
        }
        self.iter()
            .zip(0..)
            .map(|(item, place)| Ok((self.identity(&item?), place)))
            .collect::<Result<_, _>>()
            .map(Some)
    }

    fn identity(&self, item: &Val) -> Key {
        match (self.declared.as_deref(), item) {
            (Some((_, ListType::Map(keys))), Val::Map(map)) => Key::of_parts(
                keys.iter().map(|key| map.member(key).ok().flatten().map_or(Key::Null, |it| Key::of(&it))),
            ),
            _ => Key::of(item),
        }
    }
}

impl Map {
    pub(super) fn stored(map: &object::Map, declared: &Kind) -> Self {
        Self::Stored(map.clone(), declared.clone())
    }

    pub(super) fn built(entries: Vec<(Val, Val)>) -> Self {
        let bulk = entries.iter().fold(Bulk::default(), |bulk, (key, value)| bulk.with(key).with(value));
        let mut sorted: Vec<_> =
            entries.into_iter().rev().map(|(key, value)| (Key::of(&key), key, value)).collect();
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        sorted.dedup_by(|a, b| a.0 == b.0);
        Self::Built(Arc::new((sorted, bulk)))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Stored(map, _) => map.len(),
            Self::Built(built) => built.0.len(),
        }
    }

    pub(crate) fn get(&self, key: &Val) -> Result<Option<Val>, EvalError> {
        match (self, key) {
            (Self::Built(built), _) => {
                let key = Key::of(key);
                let place = built.0.binary_search_by(|entry| entry.0.cmp(&key)).ok();
                Ok(place.and_then(|place| built.0.get(place)).map(|entry| entry.2.clone()))
            }
            (Self::Stored(..), Val::Str(name)) => self.field(name),
            (Self::Stored(..), _) => Ok(None),
        }
    }

    /// An object shows only its declared fields, under their escaped names, and hides those that are null.
    pub(super) fn field(&self, escaped: &Str) -> Result<Option<Val>, EvalError> {
        let Self::Stored(map, Kind::Object(fields)) = self else { return self.member(escaped) };
        let found = fields.select(escaped).and_then(|(name, declared)| Some((map.get(&name)?, declared)));
        found.filter(|(value, _)| !value.is_null()).map(|(value, it)| Val::read(value, &it.kind)).transpose()
    }

    /// By the name that JSON has for it, declared or not.
    fn member(&self, name: &Str) -> Result<Option<Val>, EvalError> {
        match self {
            Self::Stored(map, declared) => {
                map.get(name).map(|value| read_member(name, value, declared)).transpose()
            }
            Self::Built(_) => self.get(&Val::Str(name.clone())),
        }
    }

    pub(crate) fn key_at(&self, place: usize) -> Outcome {
        let key = match self {
            Self::Stored(map, _) => map.entries().get(place).map(|(key, _)| Val::Str(key.clone())),
            Self::Built(built) => built.0.get(place).map(|entry| entry.1.clone()),
        };
        key.ok_or(EvalError::NoSuchOverload)
    }

    pub(crate) fn at(&self, place: usize) -> Result<(Val, Val), EvalError> {
        let value = match self {
            Self::Stored(map, declared) => {
                map.entries().get(place).map(|(k, value)| read_member(k, value, declared))
            }
            Self::Built(built) => built.0.get(place).map(|entry| Ok(entry.2.clone())),
        };
        Ok((self.key_at(place)?, value.ok_or(EvalError::NoSuchOverload)??))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Result<(Val, Val), EvalError>> {
        (0..self.len()).map(|place| self.at(place))
    }

    /// Fields that are not declared count too.
    pub(super) fn equals(&self, other: &Map) -> Result<bool, EvalError> {
        if let (Self::Stored(ours, _), Self::Stored(theirs, _)) = (self, other)
            && ours.shares(theirs)
        {
            return Ok(true);
        }
        if self.len() != other.len() {
            return Ok(false);
        }
        // Both are sorted by key.
        for (ours, theirs) in self.iter().zip(other.iter()) {
            let (ours, theirs) = (ours?, theirs?);
            if !(ours.0.equals(&theirs.0)? && ours.1.equals(&theirs.1)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn read_member(name: &str, value: &Value, holder: &Kind) -> Outcome {
    let declared = match holder {
        Kind::Map(map) => Some(&map[1]),
        Kind::Object(fields) => fields.get(name),
        _ => None,
    };
    match declared {
        Some(declared) => Val::read(value, &declared.kind),
        None => Val::read(value, &Kind::Dyn),
    }
}
