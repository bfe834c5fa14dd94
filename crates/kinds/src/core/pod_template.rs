//! PodTemplates: a template stored on its own.

use keelson_types::core::v1::{PodTemplate, PodTemplateMut, PodTemplateSpec};

use super::pod::template;
use crate::Context;
use crate::kind::{Kind, ViewOf};
use crate::table::{Printed, columns, label_list};
use crate::validation::{Errors, Warnings};
use crate::workload::{self, Workload};

pub(crate) struct PodTemplates;

impl Kind for PodTemplates {
    type Object = PodTemplateMut;

    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        CONTAINERS,
        IMAGES,
        text("Pod Labels", "The labels that its Pods get.", |object| label_list(
            object.template().metadata().labels()
        )),
    ];

    fn default(object: &mut PodTemplateMut) {
        template::default(object.template().ensure());
    }

    fn prepare(object: &mut PodTemplateMut, old: Option<PodTemplate<'_>>, context: &Context<'_>) {
        template::prepare(object.template().ensure(), Self::stored_template(old), context);
    }

    fn validate(
        object: PodTemplate<'_>,
        old: Option<PodTemplate<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        template::validate(object.template(), Self::stored_template(old), context, errors);
    }

    fn warn(object: PodTemplate<'_>, old: Option<PodTemplate<'_>>, warnings: &mut Warnings) {
        if workload::is_news(object.metadata(), old.map(PodTemplate::metadata)) {
            template::warn(object.template(), warnings);
        }
    }
}

impl Workload for PodTemplates {
    fn template(object: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        object.template()
    }
}
