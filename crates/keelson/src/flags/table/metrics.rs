//! The flags for metrics.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{list, path};

pub(super) const FLAGS: &[Flag] = flags! {
    "allow-metric-labels" "METRIC,LABEL=VALUES", "The values that a metric's label may show. Others show as `unexpected`. Repeat it for more labels.",
        |o, text| o.config.metrics.allow(text)?;
    "allow-metric-labels-manifest" "FILE", "The same, as a YAML map from `METRIC,LABEL` to `VALUES`. It is not read if --allow-metric-labels is given.",
        |o, text| o.config.metrics.manifest = path(text);
    "disabled-metrics" "LIST", "Metrics that are left out, by their full names.",
        |o, text| o.config.metrics.exposure.disabled.extend(list(text)?);
    "show-hidden-metrics-for-version" "RELEASE", "Give the previous release, 1.33, to have three metrics under their retired names too.",
        |o, text| o.config.metrics.show_hidden(text)?;
};
