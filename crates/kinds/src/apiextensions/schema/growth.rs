//! How much defaults would add to a value, which is known before any is filled in.
//!
//! Each item of a list gets the defaults of its own parts. So they multiply: by the length of a list in an
//! object, and again at each level where a default is itself a list.

use keelson_object::{Value, json};

use super::{Keyword, Node};

/// In bytes of JSON. It is the most that a request may hold, and twice what can be stored.
const MAX_GROWTH: usize = 3 << 20;

pub(crate) const OVERSIZED_DEFAULTS: &str = "filling in the schema's defaults would add more than 3 MiB";

impl Node {
    pub(crate) fn has_room_for_defaults(&self, value: &Value) -> bool {
        self.room_after_defaults(value, MAX_GROWTH).is_some()
    }

    pub(crate) fn has_oversized_default(&self) -> bool {
        self.default_bytes as usize > MAX_GROWTH
    }

    /// The size of its default, with the defaults within that. Its parts must have been measured.
    pub(super) fn measure_default(&self) -> u32 {
        let Some(default) = self.default.as_ref().filter(|default| !default.is_null()) else { return 0 };
        let room = MAX_GROWTH.checked_sub(json::to_vec(default).len());
        let left = room.and_then(|room| self.room_after_defaults(default, room));
        left.map_or(u32::MAX, |left| (MAX_GROWTH - left) as u32)
    }

    /// `None` as soon as `room` runs out.
    fn room_after_defaults(&self, value: &Value, room: usize) -> Option<usize> {
        if !self.keywords_within.contains(Keyword::Default) {
            return Some(room);
        }
        match (value, &self.items) {
            (Value::Map(members), _) => {
                let defaulted = self.defaulted.iter().filter_map(|at| self.properties.get(*at));
                let room = defaulted.filter(|(name, _)| !members.contains_key(name)).try_fold(
                    room,
                    |room, (name, property)| {
                        room.checked_sub(name.len() + r#""":"#.len())?
                            .checked_sub(property.default_bytes as usize)
                    },
                )?;
                members
                    .iter()
                    .filter(|(_, member)| matches!(member, Value::Map(_) | Value::List(_) | Value::Null))
                    .try_fold(room, |room, (name, member)| {
                        self.member(name).map_or(Some(room), |it| it.room_after_defaults(member, room))
                    })
            }
            (Value::List(items), Some(schema)) => {
                items.iter().try_fold(room, |room, item| schema.room_after_defaults(item, room))
            }
            (Value::Null, _) if !self.has(Keyword::Nullable) => room.checked_sub(self.default_bytes as usize),
            _ => Some(room),
        }
    }
}
