//! The verbs over any resource.
