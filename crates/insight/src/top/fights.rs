//! The fields that managers keep taking from each other.

use std::cmp::Reverse;
use std::time::Duration;

use keelson_object::ownership::Takeover;
use keelson_object::{Qualified, Str, Value, value};
use keelson_registry::Request;

use super::{Clock, ObjectName, clipped, number};
use crate::redaction;

const CAPACITY: usize = 512;
const DRAWS: usize = 2;
const MAX_SIDES: usize = 4;
/// Two managers must each have changed the field this often.
const ROUNDS: u64 = 2;
/// Longer than the period in which most controllers look at everything again.
const TRUCE: Duration = Duration::from_secs(15 * 60);

/// Takeovers are rare, so a search will do.
#[derive(Default)]
pub(super) struct Fights(Vec<Contest>);

/// A field that has been taken over at least once.
#[derive(Clone)]
pub(super) struct Contest {
    pub(super) object: ObjectName,
    field: Str,
    first: Duration,
    last: Duration,
    /// The one that changed the field last comes last.
    sides: Vec<Side>,
}

#[derive(Clone)]
struct Side {
    manager: Str,
    /// Empty until a write of its own has been seen.
    user: Str,
    changes: u64,
    value: Setting,
}

#[derive(Clone)]
enum Setting {
    Json(Str),
    Removed,
    Secret,
}

/// A takeover, with no more of it than is kept.
pub(super) struct Change {
    object: ObjectName,
    field: Str,
    by: Side,
    /// Whose field it removed. To add a field takes nothing from anyone, so that is seen only now.
    undoes: Option<Side>,
}

impl Change {
    pub(super) fn new(request: &Request, takeover: &Takeover) -> Self {
        let resource = request.resource.stored();
        let side = |manager: &str, user: &str, value: Option<&Value>| Side {
            manager: clipped(manager).into(),
            user: clipped(user).into(),
            changes: 1,
            value: match value {
                _ if redaction::applies_to(&resource.group, &resource.plural) => Setting::Secret,
                Some(value) => Setting::Json(clipped(&value.to_string()).into()),
                None => Setting::Removed,
            },
        };
        Self {
            object: ObjectName::new([&resource.group, &resource.plural, &request.namespace, &request.name]),
            field: clipped(&takeover.field).into(),
            by: side(&takeover.by, &request.user.name, takeover.new.as_ref()),
            undoes: takeover.new.is_none().then(|| side(&takeover.from, "", Some(&takeover.old))),
        }
    }
}

impl Fights {
    pub(super) fn note(&mut self, Change { object, field, by, undoes }: Change, now: Duration) {
        self.0.retain(|contest| contest.last + TRUCE > now);
        let known = self.0.iter().position(|contest| contest.field == field && contest.object == object);
        let mut contest = match known {
            Some(place) => self.0.swap_remove(place),
            None => {
                self.make_room();
                Contest { object, field, first: now, last: now, sides: Vec::new() }
            }
        };
        let is_counted =
            |undone: &Side| contest.sides.last().is_some_and(|last| last.manager == undone.manager);
        if let Some(undone) = undoes.filter(|undone| !is_counted(undone)) {
            contest.count(undone);
        }
        contest.count(by);
        contest.last = now;
        self.0.push(contest);
    }

    /// Drops the lesser of a few at random, and of fights the one that has paused longest. By age alone,
    /// managers that go round more objects than fit would never be found.
    fn make_room(&mut self) {
        if self.0.len() < CAPACITY {
            return;
        }
        let worth = |contest: &Contest| (contest.is_fight().then_some(contest.last), contest.changes());
        let drawn = std::iter::repeat_with(|| fastrand::usize(..CAPACITY)).take(DRAWS);
        self.0.swap_remove(drawn.min_by_key(|place| worth(&self.0[*place])).unwrap_or_default());
    }

    /// The fiercest first.
    pub(super) fn current(&self, now: Duration) -> Vec<Contest> {
        let fights = self.0.iter().filter(|contest| contest.is_fight() && contest.last + TRUCE > now);
        let mut fights: Vec<_> = fights.cloned().collect();
        fights.sort_by_key(|fight| (Reverse(fight.changes()), fight.first));
        fights
    }
}

impl Contest {
    fn count(&mut self, mut side: Side) {
        if let Some(place) = self.sides.iter().position(|known| known.manager == side.manager) {
            let known = self.sides.remove(place);
            side.changes += known.changes;
            if side.user.is_empty() {
                side.user = known.user;
            }
        } else if self.sides.len() == MAX_SIDES {
            let least = self.sides.iter().enumerate().min_by_key(|(_, known)| known.changes);
            self.sides.remove(least.map_or(0, |(place, _)| place));
        }
        self.sides.push(side);
    }

    fn is_fight(&self) -> bool {
        self.sides.iter().filter(|side| side.changes >= ROUNDS).count() >= 2
    }

    fn changes(&self) -> u64 {
        self.sides.iter().map(|side| side.changes).sum()
    }

    pub(super) fn to_value(&self, clock: Clock) -> Value {
        let mut sides: Vec<_> = self.sides.iter().collect();
        sides.sort_by_key(|&side| &side.manager);
        value!({
            "resource": Qualified::new(&self.object.group, &self.object.resource).to_string(),
            "namespace": &self.object.namespace,
            "name": &self.object.name,
            "field": &self.field,
            "changes": number(self.changes()),
            "first": clock.date(self.first),
            "last": clock.date(self.last),
            "managers": sides.into_iter().map(Side::to_value).collect::<Value>(),
        })
    }
}

impl Side {
    fn to_value(&self) -> Value {
        let mut shown =
            value!({"manager": &self.manager, "user": &self.user, "changes": number(self.changes)});
        let value = match &self.value {
            Setting::Json(text) => Some(text.into()),
            Setting::Removed => Some(Value::Null),
            Setting::Secret => None,
        };
        shown.ensure_map().assign("value", value);
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(name: &str, manager: &str) -> Change {
        Change {
            object: ObjectName::new(["", "configmaps", "default", name]),
            field: ".data.mode".into(),
            by: Side { manager: manager.into(), user: "ann".into(), changes: 1, value: Setting::Removed },
            undoes: None,
        }
    }

    #[test]
    fn a_fight_needs_two_rounds_and_ends_with_a_pause() {
        for (managers, pause, is_fight) in [
            ("a b a b", 1, true),
            ("a b c a b", 800, true),
            ("a b c d e a f g a f", 1, true),
            ("a b a", 1, false),
            ("a a a a b", 1, false),
            ("a b a b a b", 900, false),
        ] {
            let (mut fights, mut now) = (Fights::default(), Duration::ZERO);
            for manager in managers.split(' ') {
                now += Duration::from_secs(pause);
                fights.note(change("web", manager), now);
            }
            assert_eq!(fights.current(now).len(), usize::from(is_fight), "{managers}");
            assert!(fights.0[0].sides.len() <= MAX_SIDES && fights.current(now + TRUCE).is_empty());
        }
    }

    #[test]
    fn a_fight_outlasts_a_flood_and_one_over_many_objects_is_found() {
        fastrand::seed(1);
        let (mut fights, now) = (Fights::default(), Duration::ZERO);
        let later = now + Duration::from_secs(1);
        ["a", "b", "a", "b"].into_iter().for_each(|manager| fights.note(change("web", manager), later));
        for manager in ["c", "d"].repeat(4) {
            (0..3 * CAPACITY).for_each(|number| fights.note(change(&number.to_string(), manager), now));
        }
        let found = fights.current(now);
        assert!(found.len() > 10 && found.iter().any(|fight| fight.object.name == "web"), "{}", found.len());
        assert_eq!(fights.0.len(), CAPACITY);
    }

    #[test]
    fn a_new_fight_is_found_among_many_that_are_over() {
        let mut fights = Fights::default();
        for (number, now) in (0..=2 * CAPACITY).zip((0..).map(Duration::from_millis)) {
            ["a", "b", "a", "b"].into_iter().for_each(|it| fights.note(change(&number.to_string(), it), now));
            assert!(fights.0.last().is_some_and(|it| it.object.name == *number.to_string() && it.is_fight()));
        }
    }
}
