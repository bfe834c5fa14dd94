//! The built-in API: its resources, and the rules of each kind. It does no I/O.
//!
//! A kind adds only what is particular to it. The verbs reach that through [`Rules`].

mod admission_registration;
mod api_service;
mod apiextensions;
mod apps;
mod autoscaling;
mod batch;
mod catalog;
mod certificates;
mod coordination;
mod core;
mod devices;
mod discovery;
mod equivalence;
mod events;
mod feature;
mod flowcontrol;
pub mod footprint;
mod gates;
mod json_path;
mod kind;
mod networking;
mod policy;
mod rbac;
pub mod references;
mod release;
mod resource;
mod rules;
mod runtime_class;
mod scheduling;
mod shared;
mod storage;
mod table;
mod validation;
mod vocabulary;
mod workload;

pub use self::core::pod::scheduling::affinity_terms;
pub use self::core::pod::{has_finished, is_sidecar};
pub use self::core::service::{
    carry_over_service_allocations, has_health_check, may_have_node_ports, validate_service_addresses,
};
pub use self::core::toleration::check_tolerations;
pub use admission_registration::{AdmissionCompiler, Purpose};
pub use apiextensions::{
    Approval, CustomVersion, api_approval, custom_version, is_protected_group, structural_errors,
};
pub use autoscaling::{scale_columns, scale_row, validate_scale};
pub use catalog::{RuntimeConfig, resources, resources_of};
pub use certificates::documents::has_certificate;
pub use equivalence::equivalent;
pub use flowcontrol::{default_flow_schemas, default_priority_levels};
pub use gates::{Gate, Gates};
pub use release::Release;
pub use resource::{Conversion, Custom, Lazy, Resource, Role, Storage, Subresource, Verb, lazy};
pub use rules::{Behaviour, Column, Context, Excerpt, Policy, Row, Rules};
pub use scheduling::is_system_priority_class;
pub use storage::storage_class::is_default_storage_class;
pub use table::duration;
pub use validation::metadata::{label_and_annotation_errors, validate_metadata};
pub use validation::network::parse_ip;
