//! ComponentStatuses, which are computed and only read.

use keelson_types::core::v1::{ComponentCondition, ComponentStatus, ComponentStatusMut};
use keelson_types::view::View;

use crate::kind::Kind;
use crate::table::{Printed, columns};

pub(crate) struct ComponentStatuses;

impl Kind for ComponentStatuses {
    type Object = ComponentStatusMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Status", "Whether it is healthy.", |component| {
            let status = match health(component).status().option() {
                Some("True") => "Healthy",
                Some(_) => "Unhealthy",
                None => "Unknown",
            };
            status.to_owned()
        }),
        text("Message", "What its check answered.", |component| health(component).message().to_string()),
        text("Error", "Why its check failed.", |component| health(component).error().to_string()),
    ];
}

fn health(component: ComponentStatus<'_>) -> ComponentCondition<'_> {
    component
        .conditions()
        .iter()
        .find(|condition| condition.r#type() == "Healthy")
        .unwrap_or_else(View::unset)
}
