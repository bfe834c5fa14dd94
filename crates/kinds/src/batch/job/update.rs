//! What may change in a Job's spec once it exists.

use keelson_types::batch::v1::{Job, JobSpec};
use keelson_types::core::v1::{PodTemplateSpec, PodTemplateSpecMut};
use keelson_types::view::{Editor, View};

use super::spec::is_indexed;
use crate::core::pod::update::clear_node_affinity;
use crate::equivalence::same;
use crate::validation::Errors;
use crate::{Context, Gate};

pub(super) fn validate(spec: JobSpec<'_>, stored: Job<'_>, context: &Context<'_>, errors: &mut Errors) {
    let old = stored.spec();
    errors.immutable(spec.selector(), old.selector());
    errors.immutable(spec.completion_mode(), old.completion_mode());
    errors.immutable(spec.backoff_limit_per_index(), old.backoff_limit_per_index());
    errors.immutable(spec.pod_failure_policy(), old.pod_failure_policy());
    errors.immutable(spec.success_policy(), old.success_policy());
    errors.immutable(spec.managed_by(), old.managed_by());

    let completions = spec.completions();
    if !is_indexed(spec) || !context.is_on(Gate::ElasticIndexedJob) {
        errors.immutable(completions, old.completions());
    } else if completions.is_set()
        && ![old.completions(), spec.parallelism()].iter().any(|it| it.same_as(&completions))
    {
        errors.invalid(completions, "can only be modified in tandem with spec.parallelism");
    }

    // Until it first runs, a queue may decide where.
    let is_queued = old.suspend().get() && !stored.status().start_time().is_set();
    let stays = same::<PodTemplateSpecMut>(spec.template(), old.template())
        || (is_queued && differs_only_in_placement(spec.template(), old.template()));
    if !stays {
        errors.changed(spec.template());
    }
}

fn differs_only_in_placement(template: PodTemplateSpec<'_>, old: PodTemplateSpec<'_>) -> bool {
    let [template, old] = [template.value(), old.value()].map(|template| {
        let mut copy = template.cloned().unwrap_or_default();
        let template = PodTemplateSpecMut::new(&mut copy);
        template.metadata().ensure().labels().clear();
        template.metadata().ensure().annotations().clear();
        let spec = template.spec().ensure();
        spec.node_selector().clear();
        spec.tolerations().clear();
        spec.scheduling_gates().clear();
        clear_node_affinity(spec);
        copy
    });
    same::<PodTemplateSpecMut>(View::new(&template), View::new(&old))
}
