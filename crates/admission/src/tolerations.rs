//! Which tolerations make others redundant, found in linear time.

use std::collections::{HashMap, HashSet};

use keelson_object::Value;
use keelson_types::core::v1::{Pod, PodMut, Toleration};
use keelson_types::view::{Editor, View};

/// Adds tolerations to a Pod, and drops those, its own included, that tolerate less than another.
pub(crate) fn merge_into(pod: &mut Value, more: &[Value]) {
    let all = Pod::new(pod).spec().tolerations().items().iter().chain(more);
    let (index, mut seen) = (Tolerations::new(all.clone()), HashSet::new());
    let needed = all.filter(|toleration| {
        let (taints, duration) = read(toleration);
        index.covering(taints, duration).all(|other| other == (taints, duration))
            && seen.insert((taints, duration))
    });
    let needed: Vec<_> = needed.cloned().collect();
    if !needed.is_empty() {
        PodMut::new(pod).spec().ensure().tolerations().set(needed);
    }
}

pub(crate) struct Tolerations<'a> {
    all: HashSet<(Taints<'a>, Duration)>,
    /// For each set of taints, the longest that they are tolerated.
    longest: HashMap<Taints<'a>, Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Taints<'a> {
    key: &'a str,
    operator: &'a str,
    value: &'a str,
    effect: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Duration {
    Seconds(i64),
    ForEver,
}

impl<'a> Tolerations<'a> {
    pub(crate) fn new(tolerations: impl IntoIterator<Item = &'a Value>) -> Self {
        let (all, mut longest) = (tolerations.into_iter().map(read).collect::<HashSet<_>>(), HashMap::new());
        for &(taints, duration) in &all {
            longest.entry(taints).and_modify(|most| *most = duration.max(*most)).or_insert(duration);
        }
        Self { all, longest }
    }

    /// Whether one of these tolerates all that `toleration` does.
    pub(crate) fn cover(&self, toleration: &'a Value) -> bool {
        let (taints, duration) = read(toleration);
        self.all.contains(&(taints, duration)) || self.covering(taints, duration).next().is_some()
    }

    fn covering(
        &self,
        taints: Taints<'a>,
        duration: Duration,
    ) -> impl Iterator<Item = (Taints<'a>, Duration)> {
        let any_value = Taints { operator: "Exists", value: "", ..taints };
        // On stock, one that leaves `Equal` unsaid is covered only by an `Exists`, or by its double.
        let same_value = [taints, Taints { operator: "", ..taints }]
            .into_iter()
            .filter(move |_| taints.operator == "Equal");
        let wider = same_value
            .chain([any_value, Taints { key: "", ..any_value }])
            .flat_map(|taints| [taints, Taints { effect: "", ..taints }]);
        wider
            .filter_map(|taints| Some((taints, *self.longest.get(&taints)?)))
            .filter(move |(_, most)| *most >= duration)
    }
}

fn read(toleration: &Value) -> (Taints<'_>, Duration) {
    let toleration = Toleration::new(toleration);
    let [key, operator, value, effect] =
        [toleration.key(), toleration.operator(), toleration.value(), toleration.effect()]
            .map(|text| text.get());
    let duration = toleration.toleration_seconds().option().map_or(Duration::ForEver, Duration::Seconds);
    (Taints { key, operator, value, effect }, duration)
}
