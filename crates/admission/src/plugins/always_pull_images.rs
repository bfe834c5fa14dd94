//! Has every image pulled, so that a Pod cannot run one that another tenant's credentials left on the node.

use std::collections::HashSet;

use async_trait::async_trait;
use keelson_kinds::references::containers;
use keelson_object::Value;
use keelson_registry::Attempt;
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::view::{Editor, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, require, writes};

const ALWAYS: &str = "Always";

struct AlwaysPullImages;

pub(super) fn build(_: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(AlwaysPullImages)
}

#[async_trait]
impl Plugin for AlwaysPullImages {
    fn handles(&self, _: Phase, attempt: &Attempt<'_>) -> bool {
        writes(attempt, "", "pods")
    }

    async fn mutate(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        if has_new_image(attempt, pod) {
            let spec = PodMut::new(pod).spec().ensure();
            spec.init_containers().each().for_each(|container| container.image_pull_policy().set(ALWAYS));
            spec.containers().each().for_each(|container| container.image_pull_policy().set(ALWAYS));
            spec.ephemeral_containers()
                .each()
                .for_each(|container| container.image_pull_policy().set(ALWAYS));
            spec.volumes()
                .each()
                .filter_map(|volume| volume.image().get())
                .for_each(|image| image.pull_policy().set(ALWAYS));
        }
        Ok(())
    }

    /// A later plugin may have added a container.
    async fn validate(&self, attempt: &Attempt<'_>, pod: &Value) -> Verdict {
        if has_new_image(attempt, pod) {
            let spec = Pod::new(pod).spec();
            let of_volumes =
                spec.volumes().iter().filter_map(|volume| Some(volume.image().if_set()?.pull_policy()));
            for policy in containers(spec).map(|container| container.image_pull_policy()).chain(of_volumes) {
                require!(policy == ALWAYS, "{} must be {ALWAYS}", policy.path());
            }
        }
        Ok(())
    }
}

/// The policy cannot be changed, so a Pod that is older than the plugin must be left as it is.
fn has_new_image(attempt: &Attempt<'_>, pod: &Value) -> bool {
    let images = |pod| containers(Pod::new(pod).spec()).map(|container| container.image().get());
    let old: HashSet<_> = attempt.old.into_iter().flat_map(images).collect();
    images(pod).any(|image| !old.contains(image))
}
